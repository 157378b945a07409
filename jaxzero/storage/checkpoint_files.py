"""The files of one checkpoint: a table for each part of the state, and their checksums.

Large arrays, such as the replay buffer, are streamed beside the tables. The files depend on no
Python class, and any number of devices can read them.
"""

import json
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.serialization
import jax
import numpy as np

from jaxzero.algorithms.base import TrainState
from jaxzero.storage.streaming import DiskArray
from jaxzero.storage.tables import Table, checksum, fitted, flattened


class Checkpoint(NamedTuple):
    path: Path
    totals: dict[str, Any]
    tables: dict[str, Mapping[str, Any]]
    """The arrays of each part of the state, by name."""

    def state(self, like: TrainState) -> TrainState:
        parts = like._asdict().items()
        return TrainState(*(fitted(self.tables[name], part, self.path) for name, part in parts))


def streamed_path(checkpoint: Path, number: int) -> Path:
    return checkpoint / "streamed" / str(number)


def write_tables(
    path: Path, rest: TrainState, totals: dict[str, Any], streamed: list[dict[str, Any]]
) -> None:
    """Writes all but the `streamed` arrays, and returns when it is on the disk itself."""
    tables = {name: flattened(part) for name, part in rest._asdict().items()}
    contents: dict[str, Any] = {"totals": totals, "streamed": streamed}
    contents["checksums"] = _checksums(tables, contents)
    for name, table in tables.items():
        _write(path / f"{name}.msgpack", flax.serialization.msgpack_serialize(table, in_place=True))
    _write(path / "contents.json", json.dumps(contents).encode())


def read_checkpoint(
    path: Path, parts: Sequence[str], load: Callable[[DiskArray], Any]
) -> Checkpoint:
    """Raises an exception if `parts` are damaged. Each streamed array is passed through `load`."""
    contents = json.loads((path / "contents.json").read_text(encoding="utf-8"))
    # Format 1 has no list of streamed arrays, and no checksum for it.
    read_table = _read_table if "streamed" in contents else _read_orbax_table
    contents = {"streamed": []} | contents
    stored = {"streamed": _checksum_json([])} | contents["checksums"]
    tables = {part: read_table(path / part) for part in parts}
    if not _checksums(tables, contents).items() <= stored.items():
        raise ValueError("a checksum differs")
    if "lanes" in parts:
        for number, entry in enumerate(contents["streamed"]):
            array = DiskArray(streamed_path(path, number), entry["shape"], entry["dtype"])
            tables["lanes"] = {**tables["lanes"], entry["name"]: load(array)}
    return Checkpoint(path, contents["totals"], tables)


def _write(file: Path, data: bytes) -> None:
    with file.open("wb") as opened:
        opened.write(data)
        opened.flush()
        os.fsync(opened.fileno())


def _read_table(path: Path) -> Table:
    table = flax.serialization.msgpack_restore(path.with_suffix(".msgpack").read_bytes())
    return jax.tree.map(np.array, table)  # Writable copies.


def _read_orbax_table(path: Path) -> Table:
    """A table of format 1. An empty one has no folder, and a lost one then fails its checksum."""
    import orbax.checkpoint as ocp  # It takes a second, which other runs need not wait for.

    host = jax.process_index()  # Each host reads alone.
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    checkpointer = ocp.Checkpointer(handler, multiprocessing_options=alone)
    return checkpointer.restore(path.absolute()) if path.exists() else {}


def _checksums(tables: Mapping[str, Table], contents: Mapping[str, Any]) -> dict[str, int]:
    of_tables = {name: checksum(table) for name, table in tables.items()}
    return of_tables | {name: _checksum_json(contents[name]) for name in ("totals", "streamed")}


def _checksum_json(value: object) -> int:
    return zlib.crc32(json.dumps(value).encode())
