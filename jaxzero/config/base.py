"""Frozen dataclasses that check their own values against their annotations."""

import contextlib
import dataclasses
import math
import numbers
import reprlib
import types
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from jaxzero.errors import UserError, unknown


@dataclasses.dataclass(frozen=True)
class Bounds:
    """The closed range that a number must lie in, and how an error describes it."""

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


class SettingError(UserError):
    """A fault in the setting with the dotted name `setting`."""

    def __init__(self, setting: str, fault: str) -> None:
        super().__init__(setting, fault)
        self.setting, self.fault = setting, fault

    def __str__(self) -> str:
        return f"{self.setting}: {self.fault}"


def raise_first_fault(faults: Iterable[tuple[object, str, str]]) -> None:
    """Raises for the first of `faults` that is found. Each is `(found, setting, advice)`."""
    for found, setting, advice in faults:
        if found:
            raise SettingError(setting, advice)


@contextlib.contextmanager
def blaming(setting: str) -> Iterator[None]:
    """Reports any `UserError` inside as a fault in `setting`."""
    try:
        yield
    except UserError as error:
        raise SettingError(setting, str(error)) from None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Base of every config: an instance that exists holds valid values."""

    def __post_init__(self) -> None:
        for name, annotation in settings(type(self)).items():
            value = _laid_over(getattr(type(self), name, None), name, getattr(self, name))
            object.__setattr__(self, name, checked(name, value, annotation))

    def replace(self, **changes: Any) -> Self:
        """A copy with `changes`. A nested config takes a dict: `search={"simulations": 64}`."""
        for name, value in changes.items():
            if name not in settings(type(self)):
                raise SettingError(name, str(unknown("setting", name, settings(type(self)))))
            changes[name] = _laid_over(getattr(self, name), name, value)
        return dataclasses.replace(self, **changes)


def _laid_over(part: Any, name: str, value: Any) -> Any:
    """`value` for the setting `name`; or if it is a dict, the nested config `part` so changed."""
    if not (isinstance(part, Config) and isinstance(value, Mapping)):
        return value
    try:
        return part.replace(**value)
    except SettingError as error:
        raise SettingError(f"{name}.{error.setting}", error.fault) from None


def settings(config_type: Any) -> dict[str, Any]:
    """The annotation of each field of a dataclass."""
    hints = typing.get_type_hints(config_type, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(config_type)}


def first_difference(
    old: Config,
    new: Config,
    ignored: Collection[str] = (),
    labels: tuple[str, str] = ("there", "here"),
) -> str | None:
    """The first setting that differs, in words, with `labels` for the old and the new value."""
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


def checked(name: str, value: Any, annotation: Any) -> Any:
    """`value` as the plain type that `annotation` asks for, or a `SettingError`."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return None if value is None else checked(name, value, arguments[0])
    if origin is Annotated and isinstance(bounds := arguments[1], Bounds):
        kind = numbers.Integral if arguments[0] is int else numbers.Real
        number: Any = value if isinstance(value, kind) and not isinstance(value, bool) else math.nan
        if bounds.low <= number <= bounds.high:
            return arguments[0](number)
        expected = bounds.words
    elif origin is Annotated:
        return checked(name, value, arguments[0])
    elif origin is Literal:
        if value in arguments:
            return value
        raise SettingError(name, str(unknown("value", str(value), arguments)))
    elif origin is tuple:
        if isinstance(value, list | tuple):
            return tuple(checked(name, item, arguments[0]) for item in value)
        expected = "a list"
    # A subclass's further settings would be stored, and then refused when the run was opened.
    elif type(value) is annotation if isinstance(value, Config) else isinstance(value, annotation):
        return value
    else:
        expected = {bool: "true or false", str: "text"}.get(
            annotation, "a table of its own settings"
        )
    raise SettingError(name, f"{reprlib.repr(value)} will not do; give {expected}")
