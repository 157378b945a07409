"""Reads and writes `.safetensors` files of weights. An export also holds its run's config."""

import json
import tomllib
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.numpy

from jaxzero._utils.aliases import Params
from jaxzero._utils.files import writing_atomically
from jaxzero.errors import UserError
from jaxzero.storage.folder import in_this_format
from jaxzero.storage.tables import Table, checksum, flattened

SHIPPED = {
    file.stem: file for file in (Path(__file__).parents[1] / "shipped").glob("*.safetensors")
}
"""The files of the trained networks that come with jaxzero, by name."""


class About(NamedTuple):
    """The metadata of an export: the config of its run, and the totals of its training."""

    config: dict[str, Any]
    totals: dict[str, float]


def write_arrays(file: Path, params: Params, metadata: dict[str, str] | None = None) -> None:
    """Writes `params`, with `metadata` and a checksum of both."""
    table, metadata = dict(flattened(params)), metadata or {}
    metadata = metadata | {"checksum": _checksum(table, metadata)}
    with writing_atomically(file) as draft:
        draft.write_bytes(safetensors.numpy.save(table, metadata))


def write_export(
    file: Path, params: Params, config_text: str, totals: Mapping[str, object]
) -> None:
    """Writes an export: the weights, the text of their `config.toml`, and their run's totals."""
    write_arrays(file, params, {"config": config_text, "totals": json.dumps(totals)})


def read_arrays(file: Path) -> Table:
    """Reads the arrays of a snapshot or an export, and verifies their checksum."""
    with _open(file) as opened:
        table = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        metadata = opened.metadata() or {}
    # Files of format 1 have no checksum.
    if "checksum" in metadata and metadata["checksum"] != _checksum(table, metadata):
        raise UserError(f"{file} is damaged (its checksum differs); copy or export it again")
    return table


def read_about(file: Path) -> About:
    """Reads the metadata of an export, without its arrays."""
    with _open(file) as opened:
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


def _open(file: Path) -> safetensors.safe_open:
    try:
        return safetensors.safe_open(file, "numpy")
    except safetensors.SafetensorError as error:
        raise UserError(
            f"{file} is damaged, or is not a .safetensors file ({error}); copy or export it again"
        ) from None
