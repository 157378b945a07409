"""Whole training states in Orbax checkpoints.

Each part is saved as a flat table of arrays, named by their paths, so that the files depend on
neither Python's classes nor the number of devices.
"""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxzero.algorithms.base import TrainState
from jaxzero.config.errors import UserError

KEPT = 2


class Checkpoints:
    """The newest few checkpoints in a folder, each named by its iteration."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()  # Orbax takes no relative paths.

    def latest(self) -> int | None:
        # Orbax writes under another name, and renames a checkpoint once it is whole.
        steps = (int(entry.name) for entry in self._path.glob("*") if entry.name.isdecimal())
        return max(steps, default=None)

    def save(self, iteration: int, state: TrainState, totals: dict[str, Any]) -> None:
        """Copies `state`, and writes it in the background, after any save before it."""
        ocp = _orbax()
        self._manager.wait_until_finished()
        parts = {name: ocp.args.StandardSave(_flat(part)) for name, part in state._asdict().items()}
        saved = ocp.args.Composite(**parts, totals=ocp.args.JsonSave(totals))
        if not self._manager.save(iteration, args=saved, force=True):
            raise RuntimeError(f"Orbax did not save iteration {iteration} in {self._path}")

    def close(self) -> None:
        """Waits for the last save."""
        if "_manager" in vars(self):
            self._manager.close()

    def read(self, iteration: int, part: str, like: Any) -> Any:
        """The `shared` or `lanes` part of a state, which must have the shapes of `like`."""
        ocp = _orbax()
        stored = self._restore(iteration, part, ocp.StandardCheckpointHandler())
        leaves, structure = jax.tree.flatten_with_path(like)
        wanted = {_name(path): (leaf.shape, leaf.dtype) for path, leaf in leaves}
        found = {name: (array.shape, array.dtype) for name, array in stored.items()}
        if differences := sorted({name for name, _ in wanted.items() ^ found.items()}):
            raise UserError(
                f"the checkpoint in {self._path} does not fit these settings, first at "
                f"{differences[0]}; use the settings and parts that made the run"
            )
        return jax.tree.unflatten(structure, [stored[name] for name in wanted])

    def read_state(self, iteration: int, like: TrainState) -> TrainState:
        return TrainState(*(self.read(iteration, *part) for part in like._asdict().items()))

    def read_totals(self, iteration: int) -> dict[str, Any]:
        return self._restore(iteration, "totals", _orbax().JsonCheckpointHandler())

    def _restore(self, iteration: int, part: str, handler: Any) -> Any:
        path = self._path / str(iteration)
        try:
            return _orbax().Checkpointer(handler).restore(path / part)
        except (OSError, ValueError, KeyError) as error:
            raise UserError(
                f"the checkpoint {path} is damaged ({type(error).__name__}); "
                "move it away to use the one before"
            ) from error

    @functools.cached_property
    def _manager(self) -> Any:
        ocp = _orbax()
        options = ocp.CheckpointManagerOptions(max_to_keep=KEPT, cleanup_tmp_directories=True)
        return ocp.CheckpointManager(self._path, options=options)


def _orbax() -> Any:
    import orbax.checkpoint  # It takes a second, which a new run need not wait for.

    return orbax.checkpoint


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _flat(tree: Any) -> dict[str, np.ndarray]:
    # `np.array` copies. A view would be overwritten when the next phase is donated its buffer.
    return {_name(path): np.array(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}
