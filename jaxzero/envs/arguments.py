"""Parses, validates and records a game's arguments, as in `MyGame(goal=50)`."""

import ast
import contextlib
import dataclasses
import enum
import inspect
import os
import zlib
from collections.abc import Mapping

import jax
import numpy as np

from jaxzero.envs.base import Env
from jaxzero.errors import UserError

MAX_WRITTEN = 200
"""The most characters in a stored argument. A longer one is stored as its checksum."""


def parse_call(text: str, example: str | None = None) -> tuple[str, dict[str, object]]:
    """Returns the name and the keyword arguments in `Hex` or `Hex(size=7)`, running no code.

    Args:
        text: A name, optionally followed by keyword arguments whose values are literals.
        example: A valid call to show in the error message.

    Raises:
        UserError: If an argument is positional, is repeated, or is not a literal.
    """
    name, bracket, rest = text.partition("(")
    if not bracket:
        return name, {}
    with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        call = ast.parse(f"game({rest}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            keywords = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
            if len(keywords) == len(call.keywords) and "None" not in keywords:
                return name, keywords
    raise UserError(
        f"cannot read the arguments of {text[:80]!r}; give each once, by its name and as a plain "
        f"value, as in {example or f'{name}(size=7)'}"
    )


def require_whole_number(game: str, argument: str, value: object, least: int, most: int) -> None:
    """Raises `UserError` unless a game's argument is an integer from `least` to `most`."""
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (is_integer and value in range(least, most + 1)):
        raise UserError(
            f"{game} cannot have {argument}={value!r:.40}; "
            f"give a whole number from {least} to {most:,}"
        )


def written_arguments(env: Env, *, defaults: bool = True) -> dict[str, str]:
    """Returns the arguments of `env`'s constructor as text. A literal is written as in Python.

    Args:
        env: The game.
        defaults: Whether to include the arguments that have their default value.
    """
    positional, keywords = getattr(env, "_made_with", ((), {}))
    signature = inspect.signature(type(env).__init__)
    try:
        bound = signature.bind(None, *positional, **keywords)
    except TypeError:  # It was made without its constructor, as by a copy of its fields.
        return {}
    bound.apply_defaults()
    written: dict[str, str] = {}
    for name, value in list(bound.arguments.items())[1:]:
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            written |= {key: _to_text(each) for key, each in value.items()}
        elif parameter.kind is parameter.VAR_POSITIONAL and not value:
            continue
        elif defaults or _to_text(value) != _to_text(parameter.default):
            written[name] = _to_text(value)
    return {
        name: text if len(text) <= MAX_WRITTEN else f"<checksum {zlib.crc32(text.encode())}>"
        for name, text in written.items()
    }


def as_call(name: str, arguments: Mapping[str, str]) -> str:
    """Returns `name(key=text, ...)`, or just `name` if there are no arguments."""
    listed = ", ".join(f"{key}={text}" for key, text in arguments.items())
    return f"{name}({listed})" if listed else name


def _to_text(value: object) -> str:
    """Returns text that is the same in every process, unlike a `repr` that holds an address."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return repr(value.tolist())
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, Env):
        return as_call(type(value).__name__, written_arguments(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        return as_call(type(value).__name__, {k: _to_text(v) for k, v in fields.items()})
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{key!r}: {_to_text(x)}" for key, x in value.items())) + "}"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_to_text, value))) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_to_text, value))
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    if value is None or isinstance(value, int | float | str | bytes | range | enum.Enum):
        return repr(value)
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"
