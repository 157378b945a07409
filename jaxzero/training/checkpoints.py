"""Whole training states on disk: an Orbax table for each part, and a file that vouches for them.

The files depend on neither Python's classes nor the number of devices.
"""

import dataclasses
import json
import logging
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxzero.algorithms.base import TrainState
from jaxzero.config.errors import UserError
from jaxzero.training.tables import Table, fitted, flattened

KEPT = 2


class Checkpoint(NamedTuple):
    path: Path
    totals: dict[str, Any]
    tables: dict[str, Table]

    def state(self, like: TrainState) -> TrainState:
        parts = like._asdict().items()
        return TrainState(*(fitted(self.tables[name], part, self.path) for name, part in parts))


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """The newest few checkpoints in a folder, each named by its iteration.

    One gets that name only when it is whole, and loses it before it is deleted.
    """

    path: Path

    def iterations(self) -> list[int]:
        return sorted(int(entry.name) for entry in self.path.glob("*") if entry.name.isdecimal())

    def newest(self, parts: Sequence[str] = TrainState._fields) -> Checkpoint | None:
        """The newest checkpoint whose `parts` are undamaged, or `None` if none has been saved."""
        damaged: list[str] = []
        for iteration in reversed(self.iterations()):
            path = self.path / str(iteration)
            try:
                checkpoint = _read(path, parts)
            except (ImportError, MemoryError, PermissionError):
                raise
            except Exception as error:  # Orbax raises every kind, plain `Exception` too.
                if not path.exists():  # The run is still going, and has dropped it.
                    return self.newest(parts)
                damaged.append(f"{path} is damaged ({type(error).__name__})")
                continue
            if damaged:
                message = "the checkpoint %s; falling back to iteration %d"
                logging.getLogger("jaxzero").warning(message, damaged[0], iteration)
            return checkpoint
        if damaged:
            raise UserError(
                f"no checkpoint is whole: {', and '.join(damaged)}; "
                "restore one from a copy, or train again in another --out"
            )
        return None

    def set_aside_after(self, iteration: int) -> None:
        """Clears the way for later iterations, keeping a damaged checkpoint under `damaged`."""
        for other in self.iterations():
            if other > iteration:
                self._move(other, "damaged")

    def save(self, state: TrainState, totals: dict[str, Any]) -> None:
        """Writes `state`, whose arrays are NumPy's, and then drops the oldest checkpoint."""
        draft = self.path / ".new"
        shutil.rmtree(draft, ignore_errors=True)
        tables = {name: flattened(part) for name, part in state._asdict().items()}
        checksums = {name: _checksum(table) for name, table in tables.items()}
        contents = {"totals": totals, "checksums": checksums | {"totals": _checksum_json(totals)}}
        try:
            draft.mkdir(parents=True)
            for name, table in tables.items():
                _checkpointer().save((draft / name).absolute(), table)
            (draft / "contents.json").write_text(json.dumps(contents), encoding="utf-8")
        except Exception as error:
            shutil.rmtree(draft, ignore_errors=True)
            cause = str(error).partition(" [source locations")[0]
            raise OSError(f"cannot save a checkpoint in {self.path} ({cause})") from error
        draft.rename(self.path / str(totals["iteration"]))
        for old in self.iterations()[:-KEPT]:
            shutil.rmtree(self._move(old, ".old"))

    def _move(self, iteration: int, name: str) -> Path:
        shutil.rmtree(self.path / name, ignore_errors=True)
        return (self.path / str(iteration)).rename(self.path / name)


def _read(path: Path, parts: Sequence[str]) -> Checkpoint:
    contents = json.loads((path / "contents.json").read_text(encoding="utf-8"))
    tables = {part: _checkpointer().restore((path / part).absolute()) for part in parts}
    found = {part: _checksum(table) for part, table in tables.items()}
    found["totals"] = _checksum_json(contents["totals"])
    if not found.items() <= contents["checksums"].items():
        raise ValueError("a checksum differs")
    return Checkpoint(path, contents["totals"], tables)


def _checksum(table: Table) -> int:
    checksum = 0
    for name in sorted(table):
        checksum = zlib.crc32(table[name].ravel().view(np.uint8).data, checksum)
    return checksum


def _checksum_json(totals: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(totals).encode())


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # It takes a second, which a new run need not wait for.

    # Each host acts alone: the first writes the whole state, and all read it.
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
