"""Weights alone: a run's last ones, its snapshots, or those of an exported file."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxzero._utils.files import require_local
from jaxzero.errors import UserError, unknown
from jaxzero.storage.checkpoint_files import Checkpoint
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.exports import SHIPPED, read_about, read_arrays, write_arrays
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import COUNTS, read_lines
from jaxzero.storage.tables import fitted


class Weights(NamedTuple):
    """Where some are kept. Reading them needs none of their run's code."""

    path: Path
    snapshot: int | None = None

    @classmethod
    def named(cls, name: str | Path) -> Self:
        """`DIR`, `DIR@ITERATION`, a file or a shipped network. A run that has the name wins."""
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
        return self.snapshot is None and self.path.is_file()

    def read_config(self) -> dict[str, Any]:
        if self.exported:
            return read_about(self.path).config
        table = RunFolder(self.path).read_config()
        if self.snapshot is not None:
            self._snapshot_file(self.snapshot)
        return table

    def read(self, like: Any) -> tuple[Any, dict[str, Any]]:
        """The weights, as the pytree `like`; and the totals of the training behind them."""
        if self.exported:
            source, table, totals = self.path, read_arrays(self.path), read_about(self.path).totals
        elif self.snapshot is not None:
            table = read_arrays(source := self._snapshot_file(self.snapshot))
            lines = read_lines(RunFolder(self.path).metrics_file)
            totals = next((line for line in lines if line["iteration"] == self.snapshot), {})
        else:
            source, totals, tables = last_checkpoint(RunFolder(self.path), "shared")
            named = ((name.partition("/"), x) for name, x in tables["shared"].items())
            table = {name: array for (part, _, name), array in named if part == "params"}
        if broken := [name for name, array in table.items() if not np.isfinite(array).all()]:
            raise UserError(
                f"{source} has weights that are not finite, first in {broken[0]}; "
                "use an earlier snapshot, or another copy"
            )
        return fitted(table, like, source), {name: totals.get(name, 0) for name in COUNTS}

    def _snapshot_file(self, iteration: int) -> Path:
        if not (files := snapshots(RunFolder(self.path))):
            raise UserError(f"{self.path} has no snapshots; train with --snapshot-every N for some")
        if iteration not in files:
            raise unknown(f"snapshot of {self.path}", str(iteration), map(str, files))
        return files[iteration]


def snapshots(folder: RunFolder) -> dict[int, Path]:
    files = folder.snapshots.glob("*.safetensors")
    return dict(sorted((int(file.stem), file) for file in files if file.stem.isdecimal()))


def save_snapshot(folder: RunFolder, iteration: int, params: Any) -> None:
    write_arrays(folder.snapshots / f"{iteration}.safetensors", params)


def last_checkpoint(folder: RunFolder, *parts: str) -> Checkpoint:
    if (checkpoint := Checkpoints(folder.checkpoints).newest(parts)) is None:
        raise UserError(
            f"{folder.path} has no checkpoint yet; wait for one, or run: {folder.resume_command}"
        )
    return checkpoint
