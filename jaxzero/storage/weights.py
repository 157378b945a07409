"""Reads a network's weights from a run's last checkpoint, a snapshot or an exported file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxzero._utils.aliases import Params
from jaxzero._utils.files import require_local
from jaxzero.errors import UserError, unknown
from jaxzero.storage.checkpoint_files import Checkpoint
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.exports import SHIPPED, read_about, read_arrays, write_arrays
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import COUNTS, read_lines
from jaxzero.storage.tables import Table, fitted


class StoredWeights(NamedTuple):
    """Weights as they are stored, before they are matched to a network."""

    source: Path
    """The file or checkpoint that they were read from."""
    table: Table
    totals: dict[str, float]
    """The `iteration`, `env_steps`, `updates` and `seconds` of the training behind them."""


class Weights(NamedTuple):
    """The place where some weights are kept. Reading them needs none of their run's code."""

    path: Path
    """A run folder or an exported file."""
    snapshot: int | None = None
    """The iteration of one of the run's snapshots, or `None` for its last checkpoint."""

    @classmethod
    def named(cls, name: str | Path) -> Self:
        """Parses `DIR`, `DIR@ITERATION`, the path of a file or the name of a shipped network.

        A run folder that has the name of a shipped network takes precedence over that network.
        """
        if name in SHIPPED and not RunFolder(Path(name)).runs[0].holds_run:
            return cls(SHIPPED[str(name)])
        require_local(Path(name).parent)
        folder, at, iteration = str(name).rpartition("@")
        if at and iteration.isdecimal() and len(iteration) < 20 and not Path(name).exists():
            return cls(Path(folder), int(iteration))
        return cls(Path(name))

    def __str__(self) -> str:
        return str(self.path) if self.snapshot is None else f"{self.path}@{self.snapshot}"

    @property
    def exported(self) -> bool:
        """Whether the weights are in an exported file, and not in a run folder."""
        return self.snapshot is None and self.path.is_file()

    def read_config(self) -> dict[str, Any]:
        """Returns the contents of the run's `config.toml`, or of an export's copy of it."""
        if self.exported:
            return read_about(self.path).config
        table = RunFolder(self.path).read_config()
        if self.snapshot is not None:
            self._snapshot_file(self.snapshot)
        return table

    def read(self, like: Params) -> tuple[Params, dict[str, float]]:
        """Returns the weights with the structure of `like`, and the totals of their training."""
        source, table, totals = self.read_table()
        return fitted(table, like, source), totals

    def read_table(self) -> StoredWeights:
        """Returns the weights by their paths, and refuses any that are not finite."""
        totals: Mapping[str, object]
        if self.exported:
            source, table, totals = self.path, read_arrays(self.path), read_about(self.path).totals
        elif self.snapshot is not None:
            table = read_arrays(source := self._snapshot_file(self.snapshot))
            lines = read_lines(RunFolder(self.path).metrics_file)
            totals = next((line for line in lines if line["iteration"] == self.snapshot), {})
        else:
            source, totals, tables = last_checkpoint(RunFolder(self.path), "shared")
            named = ((name.partition("/"), x) for name, x in tables["shared"].items())
            table = {name: np.asarray(x) for (field, _, name), x in named if field == "params"}
        if broken := [name for name, array in table.items() if not np.isfinite(array).all()]:
            raise UserError(
                f"{source} has weights that are not finite, first in {broken[0] or 'params'}; "
                "use an earlier snapshot, or another copy"
            )
        found = {name: value for name, value in totals.items() if isinstance(value, int | float)}
        return StoredWeights(source, table, {name: found.get(name, 0) for name in COUNTS})

    def _snapshot_file(self, iteration: int) -> Path:
        if not (files := snapshots(RunFolder(self.path))):
            raise UserError(f"{self.path} has no snapshots; train with --snapshot-every N for some")
        if iteration not in files:
            raise unknown(f"snapshot of {self.path}", str(iteration), map(str, files))
        return files[iteration]


def snapshots(folder: RunFolder) -> dict[int, Path]:
    """Returns the run's snapshot files by their iterations, in order."""
    files = folder.snapshots.glob("*.safetensors")
    return dict(sorted((int(file.stem), file) for file in files if file.stem.isdecimal()))


def save_snapshot(folder: RunFolder, iteration: int, params: Params) -> None:
    """Writes `params` as the run's snapshot of `iteration`."""
    write_arrays(folder.snapshots / f"{iteration}.safetensors", params)


def last_checkpoint(folder: RunFolder, *parts: str) -> Checkpoint:
    """Reads the named `parts` (`"shared"`, `"lanes"`) of the run's newest undamaged checkpoint."""
    if (checkpoint := Checkpoints(folder.checkpoints).newest(parts)) is None:
        raise UserError(
            f"{folder.path} has no checkpoint yet; wait for one, or run: {folder.resume_command}"
        )
    return checkpoint
