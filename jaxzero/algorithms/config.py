"""The settings that algorithms share: of the run, of self-play, of updates and of the optimiser."""

import dataclasses
import math
from typing import Annotated, Any, Literal, Self

from jaxzero.config.base import (
    Bounds,
    Config,
    Count,
    Decay,
    NonNegative,
    Positive,
    SettingError,
    Share,
    Whole,
)
from jaxzero.errors import UserError

Steps = Annotated[int, Bounds(0, 1000, "a whole number from 0 to 1000")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluationConfig(Config):
    every: Whole = 50
    """Iterations between matches during training; 0 for none."""
    opponents: tuple[str, ...] = ("random",)
    """Built-in agents, run folders or snapshots. A one-player game needs none."""
    games: Count = 64
    """Per opponent."""
    simulations: Whole = 0
    """For a learner that searches, in those matches; 0 is the raw network."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig(Config):
    env: str = ""
    """The game: one that `jaxzero list` names, or your own as my_game.py:Hex."""
    seed: Whole = 0
    minutes: Positive | None = None
    """The budget in wall time, compilation included, summed over resumes."""
    iterations: Count | None = None
    """The budget in iterations. Either budget replaces the other."""
    devices: Count | None = None
    """On each host; by default every accelerator. With none, this many virtual CPU devices."""
    cpu_devices: Count = 1
    """With no accelerator and no `devices`: a virtual device per core, up to this many."""
    quick_compile: bool = False
    """Optimise less. It about halves compiling on a CPU, which is most of a very short run."""
    checkpoint_every: Count | None = None
    """In iterations; by default, every two minutes."""
    snapshot_every: Whole | None = None
    """In iterations; by default, every tenth of the budget, and 0 for none. Each is an agent."""
    init_from: str | None = None
    """A run, snapshot, exported file or shipped network whose weights to start from."""
    init_examples: str | None = None
    """An .npz file, as `jaxzero export` writes, whose examples to start the replay with."""
    evaluation: EvaluationConfig = EvaluationConfig()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minutes is not None and self.iterations is not None:
            raise SettingError("minutes", "iterations is set too; give only one budget")

    def replace(self, **changes: Any) -> Self:
        """As `Config.replace`; a new budget, of either kind, replaces the whole of the old one."""
        if changes.get("minutes") is not None or changes.get("iterations") is not None:
            changes = {"minutes": None, "iterations": None} | changes
        return super().replace(**changes)

    @classmethod
    def for_game(cls, config: Self | None, name: str) -> Self:
        """`config`, of this class and no subclass, or the defaults; for the env called `name`."""
        if config is not None and type(config) is not cls:
            raise UserError(f"config is a {type(config).__name__}; give a jaxzero.{cls.__name__}")
        return (config or cls()).replace(env=name)

    def progress(self, iterations: int, seconds: float) -> float:
        """The share of the budget that this much work has spent."""
        if self.minutes is not None:
            return min(seconds / (60 * self.minutes), 1.0)
        return min(iterations / (self.iterations or math.inf), 1.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class BootstrappingConfig(RunConfig):
    limit_ends_game: bool = False
    """Nothing follows a game's move limit. Otherwise values are bootstrapped past that limit."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class LanesConfig(Config):
    lanes: Count = 128
    """Games played at once, over all devices."""
    moves: Count = 16
    """Moves per lane in an iteration. Games run on from one iteration to the next."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActingConfig(LanesConfig):
    sampled_moves: Whole = 1000
    """How many of a game's first moves the search samples; later ones are its best."""
    opening_moves: Whole = 0
    """How many of a game's first moves count as its opening."""
    random_opening_share: Share = 0.0
    """The chance of a uniformly random move in the opening."""
    random_share: Share = 0.0
    """The chance of a uniformly random move after the opening."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PriorityConfig(Config):
    priority_exponent: Share = 0.5
    """A run is drawn in proportion to this power of its value's error; 0 is uniform."""
    importance_exponent: Share = 0.4
    """How far importance weights undo the priorities at first. It rises to 1 over the budget."""

    def importance_at(self, progress: Any) -> Any:
        return progress + (1 - progress) * self.importance_exponent


@dataclasses.dataclass(frozen=True, kw_only=True)
class UpdateConfig(Config):
    batch: Count = 512
    """Positions per update, over all devices."""
    updates: Whole = 16
    """Updates in an iteration; 0 for self-play alone."""
    symmetries: bool = True
    """Show each position under a random one of the game's symmetries."""
    value_weight: NonNegative = 2.0
    """Of the value loss, against the policy loss."""
    average: Decay = 0.0
    """Self-play and agents use a running average of the weights, with this decay per update."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig(Config):
    name: Literal["muon", "adamw"] = "muon"
    """Muon updates the hidden layers' matrices, and leaves heads and biases to Adam."""
    learning_rate: Positive = 2e-3
    """Adam's, at its peak."""
    muon_learning_rate: Positive = 0.02
    """Muon's, at its peak."""
    muon_steps: Annotated[int, Bounds(1, 1000, "a whole number from 1 to 1000")] = 5
    """Newton-Schulz iterations per update."""
    muon_momentum: Decay = 0.95
    """The decay of Muon's running mean of the gradients."""
    weight_decay: NonNegative = 0.01
    """With adamw, of every weight; with muon, of the hidden layers' matrices alone."""
    max_gradient_norm: NonNegative = 0.0
    """A longer gradient is scaled down to this; 0 for no limit."""
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    """How the rates fall, from `decay_start` to the end of the budget."""
    decay_start: Share = 0.4
    """The share of the budget that is spent at the peak rates."""
    final_rate: Share = 0.02
    """The last rates, as a share of the peak."""
