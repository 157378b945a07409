"""Deep CFR's settings."""

import dataclasses
from typing import Annotated, Literal

from jaxzero.algorithms.config import OptimizerConfig, RunConfig
from jaxzero.algorithms.deep_cfr.networks import RegretNetworkConfig
from jaxzero.config.base import Bounds, Config, Count, NonNegative, Positive, Share, Whole

Power = Annotated[float, Bounds(0, 3, "a number from 0 to 3")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TraversalConfig(Config):
    """How the game tree is sampled in each iteration."""

    sampling: Literal["external", "outcome"] = "external"
    """With external sampling the traverser tries all of their moves; with outcome, just one."""
    count: Count = 1024
    """Traversals in an iteration, over all devices."""
    frontier: Count = 1024
    """For external sampling: the positions in one network call, over all devices."""
    nodes: Count = 64
    """For external sampling: the room for positions per traversal, on average."""
    random_share: Share = 0.5
    """For outcome sampling: the probability of a uniformly random move (epsilon)."""
    importance: bool = True
    """For outcome sampling: only the traverser explores, with importance weights; else both do."""
    trace_decay: Share = 1.0
    """For outcome sampling: lambda. Below 1, returns bootstrap from the baseline's values."""
    value_trace_decay: Share | None = None
    """For outcome sampling: a separate lambda for the targets of the baseline itself."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RegretConfig(Config):
    """How regrets are accumulated, and how they become a policy."""

    rule: Literal["matching", "hedge"] = "matching"
    """The current policy: regret matching on the positive regrets, or their softmax (Hedge)."""
    hedge_scale: Positive = 10.0
    """The factor on the regrets in that softmax, which is an inverse temperature."""
    discounted: bool = False
    """Fit only this iteration's advantages, added to the network's own discounted regrets."""
    discount_power: Power = 2.0
    """After n of a player's iterations, old regrets are discounted by n^power / (n^power + 1)."""
    max_discount: Share = 1.0
    """Upper bound on the discount of old regrets."""
    reward_scale: Positive = 1.0
    """A factor on the rewards that are learnt."""
    value_weight: NonNegative = 0.1
    """The weight of the value loss, relative to the regrets'. Outcome sampling needs the value."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class FitConfig(Config):
    """One network, its reservoir buffer, and how it is fitted in each iteration."""

    network: RegretNetworkConfig = RegretNetworkConfig()
    per_seat: bool = True
    """Give each player a network. A shared one needs observations that tell the seats apart."""
    capacity: Count = 2**20
    """The size of each player's reservoir buffer, in samples."""
    weight_power: Power = 1.0
    """A sample's weight is this power of its iteration's number; 1 gives Linear CFR."""
    batch: Count = 512
    """The batch size: samples per update, over all devices."""
    updates: Whole = 400
    """Gradient updates in an iteration."""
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
    """How the trained agent plays."""

    policy: Literal["average", "current"] = "average"
    """The agent's policy: the strategy network's average one, or that of the latest regrets."""
    greedy: bool = False
    """Play that policy's likeliest move. Otherwise sample from it, as bluffing needs."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeepCFRConfig(RunConfig):
    """The settings of Deep CFR. `jaxzero train deep-cfr --help` describes each one."""

    play: PlayConfig = PlayConfig()
    shards: Count = 8
    """The reservoir buffers are divided into this many parts, which the devices share."""
    traversal: TraversalConfig = TraversalConfig()
    regrets: RegretConfig = RegretConfig()
    advantage: FitConfig = FitConfig(
        restart=True, anneal=True, optimizer=FitConfig().optimizer.replace(schedule="constant")
    )
    strategy: FitConfig = FitConfig(updates=100)
