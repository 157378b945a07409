"""AlphaZero's settings."""

import dataclasses

from jaxzero.algorithms.config import ActingConfig, OptimizerConfig, RunConfig, UpdateConfig
from jaxzero.config.base import Config, Count, NonNegative, SettingError, Share, Whole
from jaxzero.networks.config import NetworkConfig
from jaxzero.search.config import SearchConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelfPlayConfig(ActingConfig):
    """How self-play chooses its moves, and where its games begin."""

    fork_share: Share = 0.0
    """The probability that a lane's next game forks off its last, skipping the moves before."""
    fork_decay: Share = 0.9
    """Each later move is this much less likely to be the point at which a game forks."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayConfig(Config):
    """The replay buffer."""

    capacity: Count = 2**18
    """The size of the replay buffer in positions, over all lanes."""
    initial_window: Share = 1.0
    """The newest share of the replay buffer that is sampled at first. It grows to all of it."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class GatingConfig(Config):
    """The matches that new weights must win before self-play uses them, as in AlphaGo Zero."""

    every: Whole = 0
    """Iterations between matches of the new weights against those that play; 0 has no gate."""
    games: Count = 64
    """Games in a gating match, over all devices."""
    win_share: Share = 0.55
    """The share of the decided games that the new weights must win to take over."""
    opening_moves: Whole = 2
    """Each pair of games starts with this many random moves."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class GrowthConfig(Config):
    """The smaller boards on which a run begins (a curriculum), with the grid torso."""

    sizes: tuple[Count, ...] = ()
    """The sides of those boards, from the smallest. One not below the game's is skipped."""
    until: Share = 0.5
    """The share of the budget after which the full board is played. The smaller ones divide it in
    proportion to their cells."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if list(self.sizes) != sorted(set(self.sizes)):
            raise SettingError("sizes", f"{self.sizes} do not grow; list each once, smallest first")


@dataclasses.dataclass(frozen=True, kw_only=True)
class AlphaZeroConfig(RunConfig):
    """The settings of AlphaZero. `jaxzero train alphazero --help` describes each one."""

    discount: Share = 1.0
    """The discount factor (gamma) per move. Below 1 it prefers quick wins and slow losses."""
    search_value_share: Share = 0.25
    """The search value's share in each value target (1 - lambda); the rest is the next target."""
    ownership_weight: NonNegative = 4.0
    """The weight of the ownership loss against the policy loss, if the network has that head."""
    network: NetworkConfig = NetworkConfig()
    search: SearchConfig = SearchConfig()
    """The search of self-play."""
    play: SearchConfig = SearchConfig(policy="puct", simulations=64)
    """The search of the trained agent, which adds no noise."""
    self_play: SelfPlayConfig = SelfPlayConfig()
    replay: ReplayConfig = ReplayConfig()
    learn: UpdateConfig = UpdateConfig()
    gating: GatingConfig = GatingConfig()
    growth: GrowthConfig = GrowthConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
