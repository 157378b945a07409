"""Deep CFR's settings."""

import dataclasses
from typing import Annotated, Literal

from jaxzero.algorithms.config import OptimizerConfig, RunConfig
from jaxzero.algorithms.deep_cfr.networks import RegretNetworkConfig
from jaxzero.config.base import Bounds, Config, Count, NonNegative, Positive, Share, Whole

Power = Annotated[float, Bounds(0, 3, "a number from 0 to 3")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TraversalConfig(Config):
    sampling: Literal["external", "outcome"] = "external"
    """The traverser tries every move of their own, or just one."""
    count: Count = 1024
    """Traversals in an iteration, over all devices."""
    frontier: Count = 1024
    """External: positions in one network call, over all devices."""
    nodes: Count = 64
    """External: room for this many positions a traversal, on average."""
    random_share: Share = 0.5
    """Outcome: the chance of a uniformly random move."""
    importance: bool = True
    """Outcome: only the traverser explores, and weights undo that. Without, both do, unweighted."""
    trace_decay: Share = 1.0
    """Outcome: lambda. Below 1, later moves' returns give way to the baseline's values."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RegretConfig(Config):
    rule: Literal["matching", "hedge"] = "matching"
    """Play in proportion to the positive regrets, or by their softmax."""
    hedge_scale: Positive = 10.0
    """Multiplies them in that softmax."""
    discounted: bool = False
    """Fit just this iteration's advantages, added to the network's own discounted regrets."""
    discount_power: Power = 2.0
    """After n of a player's iterations, the discount is n^power / (n^power + 1)."""
    max_discount: Share = 1.0
    """But it is no more than this."""
    reward_scale: Positive = 1.0
    """Multiplies the rewards that are learnt."""
    value_weight: NonNegative = 0.1
    """Of the value's loss, against the regrets'. The value is outcome sampling's baseline."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class FitConfig(Config):
    network: RegretNetworkConfig = RegretNetworkConfig()
    per_seat: bool = True
    """A network for each player. One for both needs observations that tell the seats apart."""
    capacity: Count = 2**20
    """Samples in each player's reservoir."""
    weight_power: Power = 1.0
    """A sample weighs this power of its iteration's number; 1 is Linear CFR."""
    batch: Count = 512
    """Samples per update, over all devices."""
    updates: Whole = 400
    """In an iteration."""
    restart: bool = False
    """Start each iteration's fit from new weights."""
    anneal: bool = False
    """Take the learning rate down to 0 within each iteration's fit, in a straight line."""
    optimizer: OptimizerConfig = OptimizerConfig(
        name="adamw", learning_rate=3e-3, weight_decay=0, decay_start=0, final_rate=0.01
    )

    @property
    def seats(self) -> int:
        return 2 if self.per_seat else 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlayConfig(Config):
    policy: Literal["average", "current"] = "average"
    """The agent's: the strategy network's, or that of the latest regrets."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeepCFRConfig(RunConfig):
    play: PlayConfig = PlayConfig()
    shards: Count = 8
    """The reservoirs are in this many parts, which the devices share."""
    traversal: TraversalConfig = TraversalConfig()
    regrets: RegretConfig = RegretConfig()
    advantage: FitConfig = FitConfig(
        restart=True, anneal=True, optimizer=FitConfig().optimizer.replace(schedule="constant")
    )
    strategy: FitConfig = FitConfig(updates=100)
