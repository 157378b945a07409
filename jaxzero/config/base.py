"""Frozen dataclasses that check their own values against their annotations."""

import contextlib
import dataclasses
import math
import numbers
import reprlib
import sys
import types
import typing
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from jaxzero.errors import UserError, unknown


@dataclasses.dataclass(frozen=True)
class Bounds:
    """The closed range that a number must lie in, and how an error describes that range."""

    low: float
    high: float
    words: str


# Counts become int32 on the device.
Count = Annotated[int, Bounds(1, 2**31 - 1, "a whole number from 1 to 2147483647")]
Whole = Annotated[int, Bounds(0, 2**31 - 1, "a whole number from 0 to 2147483647")]
Share = Annotated[float, Bounds(0, 1, "a number from 0 to 1")]
Decay = Annotated[float, Bounds(0, 0.9999, "a number from 0 to 0.9999")]
Positive = Annotated[float, Bounds(1e-30, 1e30, "a finite number above 0")]
Finite = Annotated[float, Bounds(-1e30, 1e30, "a finite number")]
NonNegative = Annotated[float, Bounds(0, 1e30, "a finite number, 0 or more")]

PLAIN_NUMBERS = {
    int: Bounds(-(2**63), 2**63 - 1, "a whole number"),  # TOML holds no larger ones.
    float: Bounds(-math.inf, math.inf, "a number"),
}
UNSET = "None"
"""How a file writes `None` for a setting whose default is something else. TOML has no null."""


class SettingError(UserError):
    """A fault in the setting with the dotted name `setting`."""

    def __init__(self, setting: str, fault: str) -> None:
        super().__init__(setting, fault)
        self.setting, self.fault = setting, fault

    def __str__(self) -> str:
        return f"{self.setting}: {self.fault}"


@contextlib.contextmanager
def blaming(setting: str) -> Iterator[None]:
    """Reports any `UserError` inside the block as a fault in `setting`."""
    try:
        yield
    except UserError as error:
        raise SettingError(setting, str(error)) from None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The base class of a group of settings, which checks them against their annotations.

    Decorate a subclass with `@dataclasses.dataclass(frozen=True)`, and give every field a default.
    A field may be a `bool`, `int`, `float`, `str`, `Literal`, a tuple or union of those, optional,
    or another `Config`. Each field becomes a flag, and its docstring becomes the flag's help.

    Example:
        >>> import jaxzero as jz
        >>> import dataclasses
        >>> @dataclasses.dataclass(frozen=True)
        ... class Clipping(jz.Config):
        ...     ratio: float = 0.2
        >>> Clipping().replace(ratio=1)
        Clipping(ratio=1.0)
        >>> Clipping(ratio="high")
        Traceback (most recent call last):
        jaxzero.config.base.SettingError: ratio: 'high' is not allowed; give a number
    """

    def __post_init__(self) -> None:
        kind = type(self)
        if "__dataclass_fields__" not in vars(kind) and vars(kind).get("__annotations__"):
            fix = "put @dataclasses.dataclass(frozen=True) above it"
            raise UserError(f"the fields of {kind.__name__} would be ignored; {fix}")
        for name, annotation in settings(kind).items():
            default, value = getattr(kind, name, None), getattr(self, name)
            if default is not None and isinstance(value, str) and value == UNSET:
                value = None if type(None) in typing.get_args(annotation) else value
            value = checked(name, _with_changes(default, name, value), annotation)
            object.__setattr__(self, name, value)

    def replace(self, **changes: Any) -> Self:
        """Makes a copy with some settings changed, and checks them.

        Args:
            **changes: New values by name. A nested config also takes a dict of its own changes,
                as in `search={"simulations": 64}`.

        Returns:
            The changed config.
        """
        for name, value in changes.items():
            if name not in settings(type(self)):
                raise SettingError(name, str(unknown("setting", name, settings(type(self)))))
            changes[name] = _with_changes(getattr(self, name), name, value)
        return dataclasses.replace(self, **changes)


def _with_changes(current: object, name: str, value: object) -> object:
    """Returns the new `value` of a setting, or the nested config changed by a dict `value`."""
    if not (isinstance(current, Config) and isinstance(value, Mapping)):
        return value
    try:
        return current.replace(**value)
    except SettingError as error:
        raise SettingError(f"{name}.{error.setting}", error.fault) from None


def settings(config_type: Any) -> dict[str, object]:
    """Returns the annotation of each field of a dataclass."""
    hints = typing.get_type_hints(config_type, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(config_type)}


def stored_settings(config: Config) -> dict[str, object]:
    """Returns the settings as nested dicts that TOML can hold, and that `replace` takes back."""
    table: dict[str, object] = {}
    for name in settings(type(config)):
        value = getattr(config, name)
        if isinstance(value, Config):
            table[name] = stored_settings(value)
        elif value is not None:
            table[name] = value
        elif getattr(type(config), name, None) is not None:
            table[name] = UNSET
    return table


def first_difference(
    old: Config,
    new: Config,
    ignored: Collection[str] = (),
    labels: tuple[str, str] = ("there", "here"),
) -> str | None:
    """Describes the first setting that differs, with `labels` for the old and the new value."""
    there, here = labels
    if type(old) is not type(new):
        before, now = (type(config).__name__.removesuffix("Config") for config in (old, new))
        return f"it is {before} {there}, and {now} {here}"
    for name in settings(type(old)):
        before, now = getattr(old, name), getattr(new, name)
        if name not in ignored and before != now:
            if isinstance(before, Config) and isinstance(now, Config):
                return f"{name}.{first_difference(before, now, labels=labels)}"
            return f"{name} is {before!r} {there}, and {now!r} {here}"
    return None


def checked(name: str, value: object, annotation: object) -> Any:
    """Returns `value` as the plain type that `annotation` asks for, or raises `SettingError`."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return _checked_union(name, value, arguments)
    if origin is Annotated and isinstance(arguments[1], Bounds):
        return _checked_number(name, value, arguments[0], arguments[1])
    if origin is Annotated:
        return checked(name, value, arguments[0])
    if origin is Literal:
        if value not in arguments:
            raise SettingError(name, str(unknown("value", str(value), map(str, arguments))))
        return value
    if origin in (tuple, list):
        return origin(_checked_items(name, value, arguments, fixed_length=origin is tuple))
    if not isinstance(annotation, type):
        raise SettingError(name, f"a setting cannot be a {annotation}; see jaxzero.Config")
    if annotation in PLAIN_NUMBERS:
        return _checked_number(name, value, annotation, PLAIN_NUMBERS[annotation])
    # A subclass's further settings would be stored, and then refused when the run was opened.
    if type(value) is annotation if isinstance(value, Config) else isinstance(value, annotation):
        return value
    if annotation is dict or issubclass(annotation, Config):
        raise _refusal(name, value, "a table of its own settings")
    words = {bool: "true or false", str: "text"}
    raise _refusal(name, value, words.get(annotation, f"a {annotation.__name__}"))


def _checked_union(name: str, value: object, choices: tuple[object, ...]) -> object:
    if value is None and type(None) in choices:
        return None
    first, *others = (choice for choice in choices if choice is not type(None))
    try:
        return checked(name, value, first)
    except SettingError:
        for other in others:
            with contextlib.suppress(SettingError):
                return checked(name, value, other)
        raise


def _checked_number(name: str, value: object, kind: type, bounds: Bounds) -> object:
    # A sweep builds an algorithm under `vmap`, with values that it has already checked.
    if kind is float and "jax" in sys.modules and isinstance(value, sys.modules["jax"].core.Tracer):
        return value
    if isinstance(value, numbers.Integral if kind is int else numbers.Real):
        number = typing.cast(float, value)
        if bounds.low <= number <= bounds.high and not isinstance(value, bool):
            with contextlib.suppress(OverflowError):
                return kind(value)
    raise _refusal(name, value, bounds.words)


def _checked_items(
    name: str, value: object, kinds: tuple[object, ...], *, fixed_length: bool
) -> list[object]:
    if not isinstance(value, list | tuple):
        raise _refusal(name, value, "a list")
    if not fixed_length or kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(value)
    if len(value) != len(kinds):
        raise _refusal(name, value, f"a list of {len(kinds)} values")
    return [checked(name, item, kind) for item, kind in zip(value, kinds, strict=True)]


def _refusal(name: str, value: object, expected: str) -> SettingError:
    return SettingError(name, f"{reprlib.repr(value)} is not allowed; give {expected}")
