"""Reads and writes the files of one checkpoint.

A checkpoint has a table of arrays for each part of the state, and their checksums. Large arrays,
such as the replay buffer, are streamed to files beside the tables. The files depend on no Python
class, and any number of devices can read them.
"""

import json
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

import flax.serialization
import jax
import numpy as np

from jaxzero.algorithms.state import TrainState
from jaxzero.storage.metrics import SavedTotals
from jaxzero.storage.streaming import DiskArray
from jaxzero.storage.tables import StoredArray, Table, checksum, fitted, flattened


class StreamedEntry(TypedDict):
    """The description of one streamed array in a checkpoint's `contents.json`."""

    name: str
    shape: Sequence[int]
    dtype: str


class Checkpoint(NamedTuple):
    """A checkpoint that has been read and verified."""

    path: Path
    totals: SavedTotals
    tables: dict[str, Mapping[str, StoredArray]]
    """The arrays of each part of the state, by name."""

    def state(self, like: TrainState) -> TrainState:
        """Returns the stored state, with the structure of `like`, or raises `MismatchError`."""
        parts = like._asdict().items()
        return TrainState(*(fitted(self.tables[name], part, self.path) for name, part in parts))


def streamed_path(checkpoint: Path, number: int) -> Path:
    """Returns the folder of the streamed array with this position in the checkpoint's list."""
    return checkpoint / "streamed" / str(number)


def write_tables(
    path: Path, rest: TrainState, totals: SavedTotals, streamed: list[StreamedEntry]
) -> None:
    """Writes everything except the `streamed` arrays, and waits until it is flushed to disk."""
    tables = {name: flattened(part) for name, part in rest._asdict().items()}
    contents: dict[str, object] = {"totals": totals, "streamed": streamed}
    contents["checksums"] = _checksums(tables, contents)
    for name, table in tables.items():
        _write(path / f"{name}.msgpack", flax.serialization.msgpack_serialize(table, in_place=True))
    _write(path / "contents.json", json.dumps(contents).encode())


def read_checkpoint(
    path: Path, parts: Sequence[str], load: Callable[[DiskArray], StoredArray]
) -> Checkpoint:
    """Reads some parts of a checkpoint, and raises an exception of any type if they are damaged.

    Args:
        path: The checkpoint's folder.
        parts: The fields of `TrainState` to read.
        load: Takes each streamed array, and returns what the table should hold for it.
    """
    contents = json.loads((path / "contents.json").read_text(encoding="utf-8"))
    # Format 1 has no list of streamed arrays, and no checksum for it.
    read_table = _read_table if "streamed" in contents else _read_orbax_table
    contents = {"streamed": []} | contents
    stored = {"streamed": _checksum_json([])} | contents["checksums"]
    tables = {part: read_table(path / part) for part in parts}
    if not _checksums(tables, contents).items() <= stored.items():
        raise ValueError("a checksum differs")
    arrays: dict[str, Mapping[str, StoredArray]] = dict(tables)
    if "lanes" in parts:
        for number, entry in enumerate(contents["streamed"]):
            array = DiskArray(streamed_path(path, number), entry["shape"], entry["dtype"])
            arrays["lanes"] = {**arrays["lanes"], entry["name"]: load(array)}
    return Checkpoint(path, contents["totals"], arrays)


def _write(file: Path, data: bytes) -> None:
    with file.open("wb") as opened:
        opened.write(data)
        opened.flush()
        os.fsync(opened.fileno())


def _read_table(path: Path) -> Table:
    table = flax.serialization.msgpack_restore(path.with_suffix(".msgpack").read_bytes())
    return jax.tree.map(np.array, table)  # The copies are writable, and the originals are not.


def _read_orbax_table(path: Path) -> Table:
    """Reads a table of format 1. A missing one reads as empty, and its checksum shows if it was."""
    import orbax.checkpoint as ocp  # This import takes a second, so only format 1 pays for it.

    host = jax.process_index()  # Each host reads alone.
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    checkpointer = ocp.Checkpointer(handler, multiprocessing_options=alone)
    return checkpointer.restore(path.absolute()) if path.exists() else {}


def _checksums(tables: Mapping[str, Table], contents: Mapping[str, object]) -> dict[str, int]:
    of_tables = {name: checksum(table) for name, table in tables.items()}
    return of_tables | {name: _checksum_json(contents[name]) for name in ("totals", "streamed")}


def _checksum_json(value: object) -> int:
    return zlib.crc32(json.dumps(value).encode())
