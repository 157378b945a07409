"""A stored training run, and `load`, which opens one."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jax

from jaxzero._utils.aliases import PyTree
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.state import TrainState
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.runs.config_history import config_at
from jaxzero.runs.player import Player, state_shapes
from jaxzero.runs.stored import StoredRun
from jaxzero.runs.user_algorithms import GivenAlgorithm, UserAlgorithm
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.compilation_cache import use_compilation_cache
from jaxzero.storage.example_files import write_examples
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line, columns_of, read_lines
from jaxzero.storage.weights import Weights, last_checkpoint, snapshots
from jaxzero.viz.curves import Axis, plot_curves
from jaxzero.viz.figures import render_png, save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run(Player):
    """A run folder, opened with the algorithm that trained it.

    `train`, `resume` and `load` return one. It is a `Player` that also has the run's metrics and
    its whole training state. Its arrays come from the last checkpoint.
    """

    @property
    def metrics(self) -> list[Line]:
        """The lines of `metrics.jsonl`: a dict of numbers for each iteration."""
        return read_lines(self._folder.metrics_file)

    @property
    def finished(self) -> bool:
        """Whether the run has spent its whole budget, and has saved its last checkpoint."""
        return saved_progress(self._folder, self.config) == 1

    @property
    def snapshots(self) -> list[int]:
        """The iterations whose weights were kept. `load` opens each as `DIR@ITERATION`."""
        return list(snapshots(self._folder))

    @functools.cached_property
    def state(self) -> TrainState:
        """The whole training state, including the optimiser and the replay buffer."""
        if self.snapshot is not None:
            raise UserError(f"a snapshot holds only weights; open {self.path} itself")
        checkpoint = last_checkpoint(self._folder, *TrainState._fields)
        return jax.device_put(checkpoint.state(state_shapes(self.algorithm)))

    def sample(self, batch: int, *, seed: int = 0) -> PyTree:
        """Draws training examples from the run's replay buffer, in the way that learning does.

        Args:
            batch: How many examples to draw.
            seed: The seed of the random draw.

        Returns:
            A pytree of NumPy arrays `[batch, ...]`. It has fewer rows while some lanes of the
            replay buffer have no example yet.

        Raises:
            UserError: If the algorithm has no replay buffer to sample.
        """
        draw = jax.jit(self.algorithm.sample, static_argnums=2)
        items, valid = jax.device_get(draw(self.state, jax.random.key(seed), batch))
        return jax.tree.map(lambda x: x[valid], items)

    def plot(self, file: str | Path | None = None, *, against: Axis = "env_steps") -> "Figure":
        """Plots the run's losses, evaluation scores and game lengths.

        Args:
            file: Where to save the figure, if anywhere. The suffix chooses the format.
            against: The x-axis: `"env_steps"`, `"updates"`, `"minutes"` or `"iterations"`.

        Returns:
            A matplotlib figure, with a panel for each kind of metric.
        """
        title = f"{self.algorithm.name} on {self.env.name}"
        if not self.finished:
            title += ", unfinished"
        return save_figure(plot_curves(columns_of(self.metrics), title, against), file)

    def _repr_png_(self) -> bytes:
        return render_png(self.plot())

    def _export_examples(self, file: Path) -> int:
        examples = self.algorithm.examples(self.state)
        if not (count := len(jax.tree.leaves(examples)[0])):
            raise UserError(
                f"{self.path} has finished no game of {self.env.name} yet; train it for longer"
            )
        write_examples(file, examples)
        return count

    @property
    def _folder(self) -> RunFolder:
        return RunFolder(self.path)


def saved_progress(folder: RunFolder, config: RunConfig) -> float:
    """Returns the share of `config`'s budget that the last checkpoint in `folder` had spent."""
    if (checkpoint := Checkpoints(folder.checkpoints).newest(parts=())) is None:
        return 0.0
    return config.progress(checkpoint.totals["iteration"], checkpoint.totals["seconds"])


def load(
    path: str | Path, algorithm: GivenAlgorithm | None = None, *, env: str | Env | None = None
) -> Run | Player:
    """Opens a trained agent: a run, a snapshot, an exported file or a shipped network.

    It never runs code that the folder or file holds or names. If the run was made with your own
    code, you pass that code again.

    Args:
        path: A run's folder, its snapshot `DIR@ITERATION`, an exported `.safetensors` file, or the
            name of a shipped network such as `"connect-four"`.
        algorithm: Needed for a run of your own algorithm, or one with your own network, loss or
            other part. Give the `Algorithm` itself, the function or class that builds it, or that
            code's name as in `"my_algorithm.py:make"`. Code is called with the stored settings.
        env: The run's game, as a name or an instance. It is needed only if the game is your own,
            and `algorithm` is not an instance that already has it.

    Returns:
        A `Run` for a folder or a snapshot, and a `Player` for a file or a shipped network.

    Raises:
        UserError: If `path` holds no run, if the run needs code that you have not passed, or if
            `algorithm` or `env` is not the run's.

    Example:
        >>> import jaxzero as jz
        >>> player = jz.load("connect-four")
        >>> player.env.name, player.algorithm.name
        ('connect-four', 'alphazero')
        >>> agent = player.agent(simulations=100)
    """
    stored = StoredRun.read(Weights.named(path))
    return _opened(stored, stored.algorithm(algorithm, env))


def load_to_play(
    path: str | Path,
    env: Env | None,
    algorithms: Sequence[Algorithm | UserAlgorithm],
    beside: Iterable[Player] = (),
) -> Player:
    """Opens one of several agents that will play together.

    Args:
        path: As for `load`.
        env: The game, if it is already known.
        algorithms: The user's own algorithms. One of them is used only if this run needs it.
        beside: The players that are already open. If the agents of one of them also suit this run,
            it shares its algorithm, so that the agent is compiled only once.
    """
    stored = StoredRun.read(Weights.named(path))
    # The user's code is checked against every run. A built-in algorithm is built only if needed.
    own = stored.algorithm_among(algorithms, env) if stored.origin.needs_code else None
    if own is None and env is not None:
        stored.require_game(env)
    for player in beside:
        if stored.plays_like(player.algorithm, own):
            return _opened(stored, player.algorithm)
    return _opened(stored, own or stored.algorithm(None, env))


def _opened(stored: StoredRun, algorithm: Algorithm) -> Player:
    use_compilation_cache()
    kind = Player if stored.weights.exported else Run
    config, snapshot = stored.config_like(algorithm.config), stored.weights.snapshot
    if snapshot is not None:
        config = config_at(RunFolder(stored.path), config, snapshot)
    return kind(stored.path, algorithm, config, snapshot)
