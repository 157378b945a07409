"""The settings that algorithms share: of the run, of self-play, of updates and of the optimiser."""

import dataclasses
import math
from typing import Annotated, Any, Literal, Self

from jax import Array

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
    """The matches that are played during training, to show progress."""

    every: Whole = 50
    """Iterations between evaluation matches during training; 0 plays none."""
    opponents: tuple[str, ...] = ("random",)
    """The opponents: bots, run folders or snapshots. A one-player game needs none."""
    games: Count = 64
    """Games against each opponent."""
    simulations: Whole = 0
    """Search simulations per move in those matches; 0 plays the raw network."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig(Config):
    """The settings that every run has. An algorithm's config is a subclass, which adds its own."""

    env: str = ""
    """The game: one that `jaxzero list` names, or your own as my_game.py:Hex."""
    seed: Whole = 0
    """The random seed."""
    minutes: Positive | None = None
    """The budget in wall-clock minutes, including compilation, summed over resumes."""
    iterations: Count | None = None
    """The budget in iterations. Giving either budget replaces the other."""
    devices: Count | None = None
    """Devices on each host; by default every accelerator. On a CPU they are virtual devices."""
    cpu_devices: Count = 1
    """On a CPU, if `devices` is not set: use one virtual device per core, up to this many."""
    quick_compile: bool = False
    """Compile with fewer optimisations. On a CPU this about halves the compilation time."""
    unoptimised: bool = False
    """Compile with no optimisations, for a run of seconds. On a CPU this takes a third as long as
    quick_compile, and iterations are several times slower."""
    checkpoint_every: Count | None = None
    """Iterations between checkpoints. By default one is saved every two minutes."""
    snapshot_every: Whole | None = None
    """Iterations between playable snapshots of the weights; by default ten a run, and 0 none."""
    init_from: str | None = None
    """Start from the weights of this run, snapshot, exported file or shipped network. The
    network takes on its settings, except for any that you give."""
    init_partial: bool = False
    """With `init_from`: load only the layers whose names and shapes match, and list the rest."""
    init_examples: str | None = None
    """Fill the replay buffer at the start from this .npz file, as `jaxzero export` writes."""
    evaluation: EvaluationConfig = EvaluationConfig()
    """The matches that are played during training."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minutes is not None and self.iterations is not None:
            raise SettingError("minutes", "iterations is set too; give only one budget")

    def replace(self, **changes: Any) -> Self:
        """Makes a copy with some settings changed, and checks them.

        Args:
            **changes: New values by name. A nested config also takes a dict of its own changes.
                A new budget, in minutes or in iterations, replaces the old one of either kind.

        Returns:
            The changed config.
        """
        if changes.get("minutes") is not None or changes.get("iterations") is not None:
            changes = {"minutes": None, "iterations": None} | changes
        return super().replace(**changes)

    @classmethod
    def for_game(cls, config: Self | None, name: str) -> Self:
        """Returns `config`, or the defaults, for the game `name`. A subclass is refused."""
        if config is not None and type(config) is not cls:
            raise UserError(f"config is a {type(config).__name__}; give a jaxzero.{cls.__name__}")
        return (config or cls()).replace(env=name)

    def progress(self, iterations: int, seconds: float) -> float:
        """Returns the share of the budget that this much work has spent."""
        if self.minutes is not None:
            return min(seconds / (60 * self.minutes), 1.0)
        return min(iterations / (self.iterations or math.inf), 1.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class BootstrappingConfig(RunConfig):
    """The settings of a run whose value targets can bootstrap past a truncated episode."""

    limit_ends_game: bool = False
    """Treat the move limit as termination. Otherwise values are bootstrapped past that limit."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class LanesConfig(Config):
    """How much self-play an iteration has. A lane is one of the games that are played at once."""

    lanes: Count = 128
    """Games that are played at once (parallel environments), over all devices."""
    moves: Count = 16
    """Moves per lane in an iteration. Games continue from one iteration to the next."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActingConfig(LanesConfig):
    """How self-play with a search chooses its moves."""

    sampled_moves: Whole = 1000
    """Sample this many of a game's first moves from the search; later ones are its best."""
    opening_moves: Whole = 0
    """How many of a game's first moves count as its opening."""
    random_opening_share: Share = 0.0
    """The probability of a uniformly random move in the opening."""
    random_share: Share = 0.0
    """The probability of a uniformly random move after the opening (epsilon)."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PriorityConfig(Config):
    """The settings of prioritised experience replay (Schaul et al., 2016)."""

    priority_exponent: Share = 0.5
    """Sample in proportion to this power of the value error (alpha); 0 samples uniformly."""
    importance_exponent: Share = 0.4
    """The first exponent of the importance weights (beta). It rises to 1 over the budget."""

    def importance_at(self, progress: Array) -> Array:
        """Returns the exponent of the importance weights at `progress`, from 0 to 1."""
        return progress + (1 - progress) * self.importance_exponent


@dataclasses.dataclass(frozen=True, kw_only=True)
class UpdateConfig(Config):
    """The gradient updates of an algorithm that learns a policy and a value."""

    batch: Count = 512
    """The batch size: positions per update, over all devices."""
    updates: Whole = 16
    """Gradient updates in an iteration; 0 gives self-play alone."""
    symmetries: bool = True
    """Augment the data: show each position under a random one of the game's symmetries."""
    value_weight: NonNegative = 2.0
    """The weight of the value loss, relative to the policy loss."""
    average: Decay = 0.0
    """Decay per update of the moving average (EMA) of the weights, which is what plays."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig(Config):
    """The optimiser, and its learning rate schedule over the run's budget."""

    name: Literal["muon", "adamw"] = "muon"
    """The optimiser. Muon updates the hidden weight matrices, and leaves the rest to Adam."""
    learning_rate: Positive = 2e-3
    """The peak learning rate of Adam."""
    muon_learning_rate: Positive = 0.02
    """The peak learning rate of Muon."""
    muon_steps: Annotated[int, Bounds(1, 1000, "a whole number from 1 to 1000")] = 5
    """Muon's Newton-Schulz iterations per update."""
    muon_momentum: Decay = 0.95
    """Muon's momentum: the decay of its moving average of the gradients."""
    weight_decay: NonNegative = 0.01
    """Weight decay. With adamw it applies to every weight, and with muon to hidden matrices."""
    max_gradient_norm: NonNegative = 0.0
    """Clip gradients to this global norm; 0 does not clip."""
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    """How the learning rates fall, from `decay_start` to the end of the budget."""
    decay_start: Share = 0.4
    """The share of the budget that is spent at the peak learning rates."""
    final_rate: Share = 0.02
    """The final learning rates, as a share of the peak."""
