"""MuZero's settings."""

import dataclasses
from typing import Annotated, Literal

from jaxzero.algorithms.config import (
    ActingConfig,
    BootstrappingConfig,
    OptimizerConfig,
    PriorityConfig,
    Steps,
    UpdateConfig,
)
from jaxzero.algorithms.muzero.networks import WorldModelConfig
from jaxzero.config.base import Bounds, Count, NonNegative, SettingError, Share
from jaxzero.search.config import SearchConfig

Unroll = Annotated[int, Bounds(1, 100, "a whole number from 1 to 100")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayConfig(PriorityConfig):
    capacity: Count = 2**17
    """Positions kept, over all lanes. A game's last one counts too."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnConfig(UpdateConfig):
    batch: Count = 256
    """Runs of positions per update, over all devices."""
    value_weight: NonNegative = 1.0
    """Of the value loss, against the policy loss."""
    unroll: Unroll = 5
    """Moves that the model makes from each sampled position."""
    return_steps: Steps = 10
    """A value target is this many moves' rewards, and then a value."""
    bootstrap: Literal["search", "network"] = "search"
    """That value: the search's, as it was stored, or the network's as it is now."""
    reanalyse_share: Share = 0.0
    """Of each batch: the runs that are searched again, for fresh targets."""
    consistency_weight: NonNegative = 0.0
    """Of the loss that draws each unrolled latent towards that of the real observation."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bootstrap == "network" and not self.return_steps:
            raise SettingError(
                "return_steps", "at 0 the network would be its own target; make it 1 or more"
            )

    @property
    def run_length(self) -> int:
        """The positions that one example's targets read."""
        return self.unroll + self.return_steps + 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class MuZeroConfig(BootstrappingConfig):
    discount: Share = 1.0
    """Per move, on rewards and in the search."""
    network: WorldModelConfig = WorldModelConfig()
    search: SearchConfig = SearchConfig(simulations=8, prior_temperature=2.0)
    """The search of self-play and reanalysis."""
    play: SearchConfig = SearchConfig(simulations=32)
    """The search of the trained agent, which adds no noise."""
    self_play: ActingConfig = ActingConfig()
    replay: ReplayConfig = ReplayConfig()
    learn: LearnConfig = LearnConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
