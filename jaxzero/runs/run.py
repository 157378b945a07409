"""A stored run, and opening one."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax

from jaxzero.algorithms.base import Algorithm, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.runs.config_history import config_at
from jaxzero.runs.player import Player, state_shapes
from jaxzero.runs.stored import StoredRun
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.compilation_cache import use_compilation_cache
from jaxzero.storage.example_files import write_examples
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line, columns_of, read_lines
from jaxzero.storage.weights import Weights, last_checkpoint, snapshots
from jaxzero.viz.curves import plot_curves
from jaxzero.viz.figures import saved


class Run(Player):
    """A run folder, with the algorithm that made it. Arrays come from its last checkpoint."""

    @property
    def metrics(self) -> list[Line]:
        """The lines of `metrics.jsonl`."""
        return read_lines(self._folder.metrics_file)

    @property
    def finished(self) -> bool:
        """Whether the run has spent its budget, and is saved."""
        return saved_progress(self._folder, self.config) == 1

    @property
    def snapshots(self) -> list[int]:
        """The iterations that have a snapshot."""
        return list(snapshots(self._folder))

    @functools.cached_property
    def state(self) -> TrainState:
        """The whole training state."""
        if self.snapshot is not None:
            raise UserError(f"a snapshot holds only weights; open {self.path} itself")
        checkpoint = last_checkpoint(self._folder, *TrainState._fields)
        return jax.device_put(checkpoint.state(state_shapes(self.algorithm)))

    def sample(self, batch: int, *, seed: int = 0) -> Any:
        """`batch` stored examples, as learning draws them; fewer while some lanes have none."""
        draw = jax.jit(self.algorithm.sample, static_argnums=2)
        items, valid = jax.device_get(draw(self.state, jax.random.key(seed), batch))
        return jax.tree.map(lambda x: x[valid], items)

    def plot(self, file: str | Path | None = None) -> Any:
        """The learning curves as a matplotlib figure, saved to `file` if one is given."""
        title = f"{self.algorithm.name} on {self.env.name}" + ", unfinished" * (not self.finished)
        return saved(plot_curves(columns_of(self.metrics), title), file)

    def _repr_png_(self) -> bytes:
        return self.plot()._repr_png_()

    def _export_examples(self, file: Path) -> int:
        examples = self.algorithm.examples(self.state)
        if not (count := len(next(iter(examples.values())))):
            raise UserError(f"{self.path} has finished no game yet; train it for longer")
        write_examples(file, examples)
        return count

    @property
    def _folder(self) -> RunFolder:
        return RunFolder(self.path)


def saved_progress(folder: RunFolder, config: RunConfig) -> float:
    """The share of `config`'s budget that the last checkpoint in `folder` had spent."""
    if (checkpoint := Checkpoints(folder.checkpoints).newest(parts=())) is None:
        return 0.0
    return config.progress(checkpoint.totals["iteration"], checkpoint.totals["seconds"])


def load(
    path: str | Path, algorithm: Algorithm | None = None, *, env: str | Env | None = None
) -> Any:
    """Opens a run's folder, its snapshot `DIR@ITERATION`, an exported file, or `"connect-four"`.

    It runs no code that the folder or file holds or names.

    Args:
        algorithm: needed for a run that was made with your own network, loss or other part.
        env: enough for a run whose only part of your own is the game.

    Returns:
        A `Run`; or, for a file or a shipped network, a `Player`.
    """
    stored = StoredRun.read(Weights.named(path))
    return _opened(stored, stored.algorithm(algorithm, env))


def load_to_play(path: str | Path, env: Env | None, beside: Iterable[Player]) -> Player:
    """As `load`, but with the algorithm of one `beside` it that plays alike, and is compiled."""
    stored = StoredRun.read(Weights.named(path))
    alike = filter(stored.plays_like, (player.algorithm for player in beside))
    if env is not None:
        stored.require_game(env)
    return _opened(stored, next(alike, None) or stored.algorithm(None, env))


def _opened(stored: StoredRun, algorithm: Algorithm) -> Player:
    use_compilation_cache()
    kind = Player if stored.weights.exported else Run
    config, snapshot = stored.config, stored.weights.snapshot
    if snapshot is not None:
        config = config_at(RunFolder(stored.path), config, snapshot)
    return kind(stored.path, algorithm, config, snapshot)
