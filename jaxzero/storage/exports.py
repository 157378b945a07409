"""A player in one `.safetensors` file: its weights, with its run's config in the metadata."""

import json
import tomllib
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.numpy

from jaxzero._utils.files import writing_atomically
from jaxzero.errors import UserError
from jaxzero.storage.folder import in_this_format
from jaxzero.storage.tables import Table, checksum, flattened

SHIPPED = {
    file.stem: file for file in (Path(__file__).parents[1] / "shipped").glob("*.safetensors")
}


class About(NamedTuple):
    config: dict[str, Any]
    totals: dict[str, Any]


def write_arrays(file: Path, params: Any, metadata: dict[str, str] | None = None) -> None:
    """Writes `params`, with `metadata` and a checksum of both."""
    table, metadata = dict(flattened(params)), metadata or {}
    metadata = metadata | {"checksum": _checksum(table, metadata)}
    with writing_atomically(file) as draft:
        draft.write_bytes(safetensors.numpy.save(table, metadata))


def write_export(file: Path, params: Any, config_text: str, totals: Mapping[str, Any]) -> None:
    write_arrays(file, params, {"config": config_text, "totals": json.dumps(totals)})


def read_arrays(file: Path) -> Table:
    with _opened(file) as opened:
        table = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        metadata = opened.metadata() or {}
    # The files of format 1 have none.
    if "checksum" in metadata and metadata["checksum"] != _checksum(table, metadata):
        raise UserError(f"{file} is damaged (its checksum differs); copy or export it again")
    return table


def read_about(file: Path) -> About:
    with _opened(file) as opened:
        metadata = opened.metadata() or {}
    try:
        config, totals = tomllib.loads(metadata["config"]), json.loads(metadata["totals"])
    except (KeyError, ValueError, RecursionError):
        raise UserError(
            f"{file} has no settings of jaxzero's; give a file that `jaxzero export` wrote, "
            "or name a snapshot as DIR@ITERATION"
        ) from None
    return About(in_this_format(config, file), totals)


def _checksum(table: Table, metadata: Mapping[str, str]) -> str:
    texts = "".join(metadata.get(name, "") for name in About._fields)
    return str(checksum(table, zlib.crc32(texts.encode())))


def _opened(file: Path) -> Any:
    try:
        return safetensors.safe_open(file, "numpy")
    except safetensors.SafetensorError as error:
        raise UserError(
            f"{file} is damaged, or is no .safetensors file ({error}); give another"
        ) from None
