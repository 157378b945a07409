"""Parses a command's flags with tyro, and reports every mistake in one line."""

import contextlib
import dataclasses
import io
import re
import types
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Any, Literal, TypedDict, TypeVar

import tyro

from jaxzero.config.base import checked, settings
from jaxzero.errors import UserError, unknown

T = TypeVar("T")
AgentName = Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
AlgorithmNames = Annotated[
    tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="FILE.py:NAME")
]
"""A flag that takes one value each time that it is given, so that positional ones may follow it."""


def parse(options: type[T], command: str, arguments: list[str]) -> T:
    """Parses the `arguments` of `jaxzero COMMAND` into an instance of the dataclass `options`."""
    repeatable = ["--algorithm"] if settings(options).get("algorithm") == AlgorithmNames else []
    _check_flags(arguments, list(flags_of(options)), repeatable)
    parsed = _run_tyro(options, command, arguments)
    for name, annotation in settings(options).items():
        checked("--" + name.replace("_", "-"), getattr(parsed, name), annotation)
    return parsed


def parse_changes(
    classes: list[type], command: str, arguments: list[str], other_flags: Collection[str] = ()
) -> dict[str, Any]:
    """Parses the flags of some dataclasses, and returns only the fields that `arguments` set.

    The fields of a nested dataclass are in a nested dict. `other_flags` are the flags of the
    command that were parsed separately, which may still be suggested for a misspelt one.
    """
    _check_flags(arguments, [*other_flags, *(flag for each in classes for flag in flags_of(each))])
    fields = {name: hint for each in classes for name, hint in settings(each).items()}
    return _without_empty_groups(_run_tyro(_all_optional(fields), command, arguments))


def split_flags(arguments: list[str], wanted: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """Splits `arguments` into the `wanted` flags with the values after them, and all the rest."""
    chosen: list[str] = []
    rest: list[str] = []
    part = rest
    for word in arguments:
        if word.startswith("--"):
            part = chosen if wanted(word.partition("=")[0].replace("_", "-")) else rest
        part.append(word)
    return chosen, rest


def flags_of(options: type, prefix: str = "--") -> Iterator[str]:
    """Yields every flag that sets a field of the dataclass `options`."""
    for field, annotation in settings(options).items():
        name = field.replace("_", "-")
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            yield from flags_of(annotation, f"{prefix}{name}.")
        elif annotation is bool:
            yield from (prefix + name, f"{prefix}no-{name}")
        elif tyro.conf.Positional not in typing.get_args(annotation):
            yield prefix + name


def _without_empty_groups(changes: Mapping[str, object]) -> dict[str, object]:
    pruned = {
        name: _without_empty_groups(value) if isinstance(value, dict) else value
        for name, value in changes.items()
    }
    return {name: value for name, value in pruned.items() if value != {}}


def _all_optional(fields: Mapping[str, object]) -> type[dict[str, object]]:
    """Returns a `TypedDict` with these fields, none of which is required."""

    def flag_type(annotation: object) -> object:
        origin, choices = typing.get_origin(annotation), typing.get_args(annotation)
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            return _all_optional(settings(annotation))
        if origin in (typing.Union, types.UnionType) and choices[1:] == (type(None),):
            is_annotated = typing.get_origin(choices[0]) is Annotated
            kind = typing.get_args(choices[0])[0] if is_annotated else choices[0]
            if kind in (int, float):
                return _number_or_none(kind)
            # The config knows whether the text "None" means that a text setting is not set.
            return str if kind is str else annotation
        if origin is Literal and all(isinstance(choice, str) for choice in choices):
            return str  # The config checks a choice itself, and can suggest the nearest.
        return annotation

    flag_types = {name: flag_type(annotation) for name, annotation in fields.items()}
    return TypedDict("Changes", flag_types, total=False)  # type: ignore[operator]


def _number_or_none(kind: type[float]) -> object:
    """Returns the type of a flag that takes a number or `None`. tyro's union has long errors."""
    spec = tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar=kind.__name__.upper(),
        instance_from_str=lambda words: None if words == ["None"] else kind(words[0]),
        is_instance=lambda value: value is None or isinstance(value, kind),
        str_from_instance=lambda value: [str(value)],
    )
    return Annotated[float | None, spec]


def _check_flags(arguments: list[str], known: list[str], repeatable: Collection[str] = ()) -> None:
    seen = set()
    for typed in (word.partition("=")[0] for word in arguments if word.startswith("--")):
        flag = typed.replace("_", "-")
        if flag not in (*known, "--help"):
            # A flag given without its group is nearer to that than to any other spelling.
            grouped = [name for name in known if name.endswith("." + flag[2:])]
            raise unknown("flag", typed, grouped or known)
        if flag in seen and flag not in repeatable:
            raise UserError(f"{typed} is given twice; give it once, with all its values after it")
        seen.add(flag)


def _run_tyro(options: type[T], command: str, arguments: list[str]) -> T:
    box = io.StringIO()
    try:
        with contextlib.redirect_stderr(box):
            return tyro.cli(options, prog=f"jaxzero {command}", args=arguments)
    except SystemExit as stop:
        if not stop.code:
            raise
    # tyro prints a box, in Unicode or ASCII: a title, and then the cause and advice between rules.
    body = re.sub(r"\x1b\[[\d;]*m|[│╰╯]", "", box.getvalue()).partition("\n")[2]
    cause = next(filter(None, (" ".join(part.split()) for part in re.split("[─-]{5,}", body))))
    raise UserError(f"{cause.rstrip('.')}; see `jaxzero {command} --help`")
