"""Turns the `config.toml` of a run back into a config, without importing any code that it names."""

import dataclasses
import functools
import keyword
from collections.abc import Callable, Iterator, Mapping

from jaxzero._utils.user_code import source_name
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import Config, SettingError, checked, settings
from jaxzero.engines.named import names_engine
from jaxzero.errors import UserError

MAX_DEPTH = 8
"""A stand-in keeps a table that is nested more deeply than this as a plain dict."""

Layout = tuple[tuple[str, "Layout | None"], ...]
"""The names in a table of settings, each with the layout of its nested table if it has one."""


class StoredName(str):
    """The name of an evaluation opponent that was read from a file, and not typed by the user.

    It equals the plain string, but `make_agent` refuses to run the code that it may name.
    """


def require_named_by_user(name: str, kind: str) -> None:
    """Raises `UserError` if the name of a bot or an engine came from a file."""
    if isinstance(name, StoredName):
        raise UserError(
            f"a config file names the {kind} {name}, whose code runs only if you name it; if you "
            "trust that code, give all of the run's opponents again with --evaluation.opponents "
            "(in Python, evaluation={'opponents': [...]})"
        )


def settings_in(table: Mapping[str, object]) -> dict[str, object]:
    """Returns the settings in a run's parsed `config.toml`, as `Config.replace` takes them."""
    found = {name: value for name, value in table.items() if name != "run"}
    return _with_stored_names(found, lambda name: True)


def with_engines_withheld(table: Mapping[str, object]) -> dict[str, object]:
    """Returns the settings in a user's config file, which may name a bot but not an engine."""
    return _with_stored_names(table, names_engine)


def _with_stored_names(
    table: Mapping[str, object], is_withheld: Callable[[str], bool]
) -> dict[str, object]:
    found, evaluation = dict(table), table.get("evaluation")
    if isinstance(evaluation, dict) and "opponents" in evaluation:
        names = checked("evaluation.opponents", evaluation["opponents"], tuple[str, ...])
        opponents = [StoredName(name) if is_withheld(name) else name for name in names]
        found["evaluation"] = evaluation | {"opponents": opponents}
    return found


def own_config_type(source: str, stored: Mapping[str, object]) -> type[RunConfig]:
    """Returns a config class for the `stored` settings of a user's algorithm, and imports nothing.

    That is the user's own class if this process has already defined it. Otherwise it is a stand-in
    with the same settings, which checks only those of `RunConfig`. The stand-in is enough to
    compare runs, to read their budgets and to write their settings again.

    Args:
        source: `FILE.py:NAME` for the class that the run was trained with.
        stored: The run's settings, from `settings_in`.
    """
    name = source.rpartition(":")[2]
    defined = [each for each in _config_types(RunConfig) if each.__name__ == name]
    # A class from the same file comes first, and then the newest, as after a notebook's edit.
    defined.sort(key=lambda each: source_name(each) == source)
    for config_type in reversed(defined):
        if stored.keys() <= settings(config_type).keys() and not _required(config_type):
            return config_type
    known = settings(RunConfig)
    own = {setting: value for setting, value in stored.items() if setting not in known}
    for setting in own:
        if not _is_field_name(setting, RunConfig):
            raise SettingError(setting, "a setting cannot have this name; remove it")
    return _stand_in(name if name.isidentifier() else "OwnConfig", _layout_of(own), RunConfig)


def class_defaults(config: RunConfig) -> RunConfig:
    """Returns the defaults of `config`'s class. A setting with no default keeps its value."""
    return type(config)(**{name: getattr(config, name) for name in _required(type(config))})


def _required(config_type: type[RunConfig]) -> list[str]:
    return [
        field.name
        for field in dataclasses.fields(config_type)
        if field.default is field.default_factory is dataclasses.MISSING
    ]


def _config_types(base: type[RunConfig]) -> Iterator[type[RunConfig]]:
    """Yields `base` and the classes derived from it, in the order of their definitions."""
    if not vars(base).get("is_stand_in"):
        yield base
    for subclass in base.__subclasses__():
        yield from _config_types(subclass)


def _is_field_name(name: str, base: type) -> bool:
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("__")
    return is_plain and not hasattr(base, name)


def _layout_of(table: Mapping[str, object], depth: int = 0) -> Layout:
    def nested(value: object) -> Layout | None:
        if (
            depth < MAX_DEPTH
            and isinstance(value, dict)
            and all(_is_field_name(name, Config) for name in value)
        ):
            return _layout_of(value, depth + 1)
        return None

    return tuple((name, nested(value)) for name, value in table.items())


@functools.cache  # Two runs with the same settings must get the same class, to be comparable.
def _stand_in(name: str, layout: Layout, base: type) -> type:
    fields: list[tuple[str, type, object]] = []
    for setting, nested in layout:
        if nested is None:
            fields.append((setting, object, dataclasses.field(default=None)))
        else:
            group = _stand_in(setting, nested, Config)
            fields.append((setting, group, dataclasses.field(default=group())))
    return dataclasses.make_dataclass(
        name, fields, bases=(base,), namespace={"is_stand_in": True}, frozen=True, kw_only=True
    )
