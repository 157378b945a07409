"""The arguments that a game was made with, which tell `MyGame(goal=50)` from `MyGame()`."""

import ast
import contextlib
import dataclasses
import enum
import inspect
import os
import zlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxzero.envs.base import Env
from jaxzero.errors import UserError

MAX_WRITTEN = 200
"""Characters in a stored argument. A longer one is stored as its checksum."""


def parse_call(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the keyword arguments in `Hex` or `Hex(size=7)`. It runs no code."""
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
        f"value, as in {name}(size=7)"
    )


def written_arguments(env: Env, *, defaults: bool = True) -> dict[str, str]:
    """Each argument of `env`'s constructor as text, which is Python's if it is a plain value.

    Args:
        defaults: whether to include those that have their default value.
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
            written |= {key: _written(each) for key, each in value.items()}
        elif parameter.kind is parameter.VAR_POSITIONAL and not value:
            continue
        elif defaults or _written(value) != _written(parameter.default):
            written[name] = _written(value)
    return {
        name: text if len(text) <= MAX_WRITTEN else f"<checksum {zlib.crc32(text.encode())}>"
        for name, text in written.items()
    }


def as_call(name: str, arguments: Mapping[str, str]) -> str:
    listed = ", ".join(f"{key}={text}" for key, text in arguments.items())
    return f"{name}({listed})" if listed else name


def _written(value: Any) -> str:
    """Text that is the same in every process, unlike a `repr` that holds an address."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return repr(value.tolist())
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, Env):
        return as_call(type(value).__name__, written_arguments(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        return as_call(type(value).__name__, {k: _written(v) for k, v in fields.items()})
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{key!r}: {_written(x)}" for key, x in value.items())) + "}"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_written, value))) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_written, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if value is None or isinstance(value, int | float | str | bytes | range | enum.Enum):
        return repr(value)
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"
