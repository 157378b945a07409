"""Parsing with tyro, with every mistake reported in one line."""

import contextlib
import dataclasses
import io
import re
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypedDict, TypeVar

import tyro

from jaxzero.config.base import checked, settings
from jaxzero.errors import UserError, unknown

T = TypeVar("T")
AgentName = Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]


def parse(options: type[T], command: str, arguments: list[str]) -> T:
    """`arguments` as an instance of the dataclass `options`."""
    _check_flags(arguments, list(flags_of(options)))
    parsed = _tyro(options, command, arguments)
    for name, annotation in settings(options).items():
        checked("--" + name.replace("_", "-"), getattr(parsed, name), annotation)
    return parsed


def parse_changes(options: Any, config_type: Any, command: str, arguments: list[str]) -> Any:
    """The fields of two dataclasses that `arguments` set, and no others, as nested dicts."""
    _check_flags(arguments, [*flags_of(options), *flags_of(config_type)])
    return _tyro(_optional(settings(options) | settings(config_type)), command, arguments)


def _optional(fields: dict[str, Any]) -> Any:
    def loosened(annotation: Any) -> Any:
        if dataclasses.is_dataclass(annotation):
            return _optional(settings(annotation))
        if type(None) in typing.get_args(annotation):
            return typing.get_args(annotation)[0]
        # The config checks a choice itself, and can suggest the nearest.
        return str if typing.get_origin(annotation) is Literal else annotation

    return TypedDict("Changes", {k: loosened(v) for k, v in fields.items()}, total=False)  # type: ignore[operator]


def flags_of(options: Any, prefix: str = "--") -> Iterator[str]:
    for field, annotation in settings(options).items():
        name = field.replace("_", "-")
        if dataclasses.is_dataclass(annotation):
            yield from flags_of(annotation, f"{prefix}{name}.")
        elif annotation is bool:
            yield from (prefix + name, f"{prefix}no-{name}")
        elif tyro.conf.Positional not in typing.get_args(annotation):
            yield prefix + name


def _check_flags(arguments: list[str], known: list[str]) -> None:
    seen = set()
    for typed in (word.partition("=")[0] for word in arguments if word.startswith("--")):
        flag = typed.replace("_", "-")
        if flag not in (*known, "--help"):
            # A flag given without its group is nearer to that than to any other spelling.
            grouped = [name for name in known if name.endswith("." + flag[2:])]
            raise unknown("flag", typed, grouped or known)
        if flag in seen:
            raise UserError(f"{typed} is given twice; give it once, with all its values after it")
        seen.add(flag)


def _tyro(options: Any, command: str, arguments: list[str]) -> Any:
    box = io.StringIO()
    try:
        with contextlib.redirect_stderr(box):
            return tyro.cli(options, prog=f"jaxzero {command}", args=arguments)
    except SystemExit as stop:
        if not stop.code:
            raise
    # tyro's box, in Unicode or ASCII, is a title, then the cause and advice between rules.
    body = re.sub(r"\x1b\[[\d;]*m|[│╰╯]", "", box.getvalue()).partition("\n")[2]
    cause = next(filter(None, (" ".join(part.split()) for part in re.split("[─-]{5,}", body))))
    raise UserError(f"{cause.rstrip('.')}; see `jaxzero {command} --help`")
