"""DQN's settings."""

import dataclasses

from jaxzero.algorithms.config import (
    BootstrappingConfig,
    LanesConfig,
    OptimizerConfig,
    PriorityConfig,
    Steps,
)
from jaxzero.algorithms.dqn.torsos import QNetworkConfig
from jaxzero.config.base import (
    Config,
    Count,
    Decay,
    NonNegative,
    Positive,
    SettingError,
    Share,
    Whole,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorConfig(LanesConfig):
    epsilon_start: Share = 1.0
    """The chance of a random move at first."""
    epsilon_end: Share = 0.02
    """And from `epsilon_decay_end` on."""
    epsilon_decay_end: Share = 0.15
    """The share of the budget by which epsilon has fallen, in a straight line."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayConfig(PriorityConfig):
    capacity: Whole = 2**17
    """Observations kept, over all lanes. With 0, each lane's newest moves are learnt in turn."""
    start: Whole = 0
    """Learning waits until this many are stored."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnConfig(Config):
    batch: Count = 64
    """Runs per update, over all devices."""
    updates: Whole = 16
    """Updates in an iteration; 0 for play alone."""
    sequence: Count = 1
    """Moves learnt in each run. With no replay it is `self_play.moves`."""
    burn_in: Steps = 0
    """Earlier moves that only bring a stored memory up to date."""
    return_steps: Steps = 3
    """A target is this many moves' rewards, and then a Q-value."""
    trace_decay: Share = 0.0
    """Above 0, a target is a lambda return to the end of its run, with this lambda."""
    double: bool = True
    """The learning network picks the move that the target network values (van Hasselt et al.)."""
    target_steps: Whole = 1
    """Env steps between changes of the target network, by `target_rate`; 0 for no such network."""
    target_rate: Share = 0.05
    """How far each change moves it to the learning one; 1 copies it."""
    huber: NonNegative = 0.0
    """Errors past this cost linearly; 0 squares them all."""
    reward_scale: Positive = 1.0
    """Multiplies the rewards that are learnt."""
    reward_limit: NonNegative = 0.0
    """Clips them to this size, after that; 0 does not. Reported returns are the game's own."""
    average: Decay = 0.0
    """Actors and agents use a running average of the weights, with this decay per update."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.return_steps:
            raise SettingError("return_steps", "a target needs a reward; make it 1 or more")
        if not self.target_rate:
            raise SettingError("target_rate", "the target would never move; make it more than 0")
        if self.trace_decay and self.return_steps > 1:
            raise SettingError("return_steps", "trace_decay takes its place; make it 1")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQNConfig(BootstrappingConfig):
    discount: Share = 0.99
    """Per move."""
    network: QNetworkConfig = QNetworkConfig()
    self_play: ActorConfig = ActorConfig(lanes=64)
    replay: ReplayConfig = ReplayConfig()
    learn: LearnConfig = LearnConfig()
    optimizer: OptimizerConfig = OptimizerConfig(name="adamw", learning_rate=1e-3, weight_decay=0)

    @property
    def sequence(self) -> int:
        return self.learn.sequence if self.replay.capacity else self.self_play.moves

    @property
    def history(self) -> int:
        """The slots before a run that its first stack and its memory are made from."""
        return self.network.frames - 1 + self.learn.burn_in

    @property
    def run_length(self) -> int:
        return self.sequence + self.learn.return_steps

    @property
    def least_slots(self) -> int:
        """In a lane: one run, and an iteration's moves, each of which may end a game."""
        return self.history + self.run_length + 2 * self.self_play.moves
