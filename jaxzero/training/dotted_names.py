"""Reads and changes nested settings by their dotted names, such as `optimizer.learning_rate`."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping

import jax

from jaxzero.config.base import Config

Values = Mapping[str, float | jax.Array]
"""One value for each of some float settings, by their dotted names."""


def flat_settings(config: Config) -> dict[str, object]:
    """Returns the value of every setting by its dotted name."""
    flat: dict[str, object] = {}
    for field in dataclasses.fields(config):
        if isinstance(value := getattr(config, field.name), Config):
            flat |= {f"{field.name}.{name}": x for name, x in flat_settings(value).items()}
        else:
            flat[field.name] = value
    return flat


def read_values(config: Config, names: Iterable[str]) -> dict[str, float]:
    """Returns the values of the float settings with these dotted names."""
    return {name: operator.attrgetter(name)(config) for name in names}


def nest_settings(values: Mapping[str, object]) -> dict[str, object]:
    """Converts `{"a.b": 1}` to `{"a": {"b": 1}}`, which is the form that `Config.replace` takes."""
    nested: dict[str, object] = {}
    groups: dict[str, dict[str, object]] = {}
    for name, value in values.items():
        group, dot, rest = name.partition(".")
        if dot:
            groups.setdefault(group, {})[rest] = value
        else:
            nested[name] = value
    return nested | {group: nest_settings(inner) for group, inner in groups.items()}
