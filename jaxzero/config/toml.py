"""Reading and writing settings as TOML."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from jaxzero._utils.files import read_text
from jaxzero.errors import UserError

MAX_CONFIG_BYTES = 2**16


def read_toml(path: Path) -> dict[str, Any]:
    """Reads a TOML file of at most `MAX_CONFIG_BYTES`, or raises `UserError`."""
    text = read_text(path, MAX_CONFIG_BYTES)
    try:
        table = tomllib.loads(text)
        repr(table)  # Dotted names nest without the parser's recursion, and would fail later.
    except RecursionError:
        raise UserError(
            f"{path} is nested too deeply; write each setting as name = value"
        ) from None
    except ValueError as error:
        raise UserError(f"{path}: {error}; write each setting as name = value") from None
    return table


def place_of_setting(path: Path, setting: str) -> str:
    """Returns `path, line N` for the line of a TOML file that sets the dotted name `setting`."""
    table = ""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        name = re.sub(r"[\s\"']", "", re.split("[=#]", line)[0])
        if name.startswith("["):
            table, name = name.strip("[]"), ""
        written = f"{table}.{name}".strip(".")
        inline = "{" in line and setting.startswith(f"{written}.")
        if inline or f"{written}.".startswith(f"{setting}."):
            return f"{path}, line {number}"
    return str(path)


def to_toml(table: Mapping[str, object]) -> str:
    """Writes `table` as TOML. That has no null, so a top-level `None` is left out."""
    return tomli_w.dumps({name: value for name, value in table.items() if value is not None})
