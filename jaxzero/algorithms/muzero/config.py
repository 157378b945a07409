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
    """The prioritised replay buffer."""

    capacity: Count = 2**17
    """The size of the replay buffer in positions, over all lanes. Final positions count too."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnConfig(UpdateConfig):
    """The gradient updates, and the targets that they learn."""

    batch: Count = 256
    """The batch size: sequences of positions per update, over all devices."""
    value_weight: NonNegative = 1.0
    """The weight of the value loss, relative to the policy loss."""
    unroll: Unroll = 5
    """Unroll steps: the moves that the model makes from each sampled position."""
    return_steps: Steps = 10
    """The n of the n-step return: a value target has this many rewards, and then a value."""
    bootstrap: Literal["search", "network"] = "search"
    """The value that a return bootstraps from: the stored search's, or the present network's."""
    reanalyse_share: Share = 0.0
    """The share of each batch that is searched again for fresh targets (Reanalyse)."""
    consistency_weight: NonNegative = 0.0
    """The weight of EfficientZero's loss, which draws unrolled latents towards the real ones."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bootstrap == "network" and not self.return_steps:
            raise SettingError(
                "return_steps", "at 0 the network would be its own target; make it 1 or more"
            )

    @property
    def sequence_slots(self) -> int:
        """The number of positions that one example's targets read."""
        return self.unroll + self.return_steps + 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class MuZeroConfig(BootstrappingConfig):
    """The settings of MuZero. `jaxzero train muzero --help` describes each one."""

    discount: Share = 1.0
    """The discount factor (gamma) per move, in the targets and in the search."""
    network: WorldModelConfig = WorldModelConfig()
    search: SearchConfig = SearchConfig(simulations=8, prior_temperature=2.0)
    """The search of self-play and reanalysis."""
    play: SearchConfig = SearchConfig(simulations=32)
    """The search of the trained agent, which adds no noise."""
    self_play: ActingConfig = ActingConfig()
    replay: ReplayConfig = ReplayConfig()
    learn: LearnConfig = LearnConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
