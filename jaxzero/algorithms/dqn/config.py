"""DQN's settings."""

import dataclasses

from jax import Array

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
    """How the actors explore, which is epsilon-greedily."""

    epsilon_start: Share = 1.0
    """Epsilon, the probability of a random move, at the start."""
    epsilon_end: Share = 0.02
    """Epsilon from `epsilon_decay_end` on."""
    epsilon_decay_end: Share = 0.15
    """The share of the budget over which epsilon falls, in a straight line."""

    def epsilon_at(self, progress: Array) -> Array:
        """Returns epsilon at `progress` through the budget, from 0 to 1."""
        fallen = (progress / max(self.epsilon_decay_end, 1e-9)).clip(max=1)
        return self.epsilon_start + fallen * (self.epsilon_end - self.epsilon_start)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayConfig(PriorityConfig):
    """The prioritised replay buffer."""

    capacity: Whole = 2**17
    """The size of the replay buffer, over all lanes. With 0, only the newest moves are learnt."""
    start: Whole = 0
    """Learning starts once this many observations are stored."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnConfig(Config):
    """The gradient updates, and the targets that they learn."""

    batch: Count = 64
    """The batch size: sequences per update, over all devices."""
    updates: Whole = 16
    """Gradient updates in an iteration; 0 gives play alone."""
    sequence: Count = 1
    """Moves that are learnt in each sequence. With no replay buffer it is `self_play.moves`."""
    burn_in: Steps = 0
    """Burn-in, as in R2D2: earlier moves that only bring a stored recurrent state up to date."""
    return_steps: Steps = 3
    """The n of the n-step return: a target has this many rewards, and then a Q-value."""
    trace_decay: Share = 0.0
    """The lambda of Q(lambda). Above 0, a target is a lambda return to its sequence's end."""
    double: bool = True
    """Double DQN: the online network picks the move that the target network values."""
    target_steps: Whole = 1
    """Env steps between updates of the target network; 0 has no target network."""
    target_rate: Share = 0.05
    """How far each update moves the target network to the online one (tau); 1 copies it."""
    huber: NonNegative = 0.0
    """The delta of the Huber loss, past which errors cost linearly; 0 squares them all."""
    reward_scale: Positive = 1.0
    """A factor on the rewards that are learnt."""
    reward_limit: NonNegative = 0.0
    """Clip scaled rewards to this size; 0 does not clip. Reported returns are the game's own."""
    average: Decay = 0.0
    """Decay per update of the moving average (EMA) of the weights, which is what plays."""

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
    """The settings of the DQN family. `jaxzero train dqn --help` describes each one."""

    discount: Share = 0.99
    """The discount factor (gamma) per move."""
    network: QNetworkConfig = QNetworkConfig()
    self_play: ActorConfig = ActorConfig(lanes=64)
    replay: ReplayConfig = ReplayConfig()
    learn: LearnConfig = LearnConfig()
    optimizer: OptimizerConfig = OptimizerConfig(name="adamw", learning_rate=1e-3, weight_decay=0)

    @property
    def sequence(self) -> int:
        """The moves that are learnt in each sequence."""
        return self.learn.sequence if self.replay.capacity else self.self_play.moves

    @property
    def history(self) -> int:
        """The slots before a sequence, from which its first stack and its memory are made."""
        return self.network.frames - 1 + self.learn.burn_in

    @property
    def sequence_slots(self) -> int:
        """The slots that a sequence and its targets read."""
        return self.sequence + self.learn.return_steps

    @property
    def least_slots(self) -> int:
        """The slots that a lane needs: a sequence, and an iteration's moves and their ends."""
        return self.history + self.sequence_slots + 2 * self.self_play.moves
