"""Plans a sweep, which trains a run for each combination of values of some float settings.

All runs share one compiled program, which maps over the values with `vmap`. While that program is
traced, the algorithm is built again from a config that holds a tracer for each swept setting.
"""

import contextlib
import itertools
import math
import types
import typing
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import Config, SettingError, settings
from jaxzero.errors import UserError, unknown
from jaxzero.storage.folder import RunFolder
from jaxzero.training.dotted_names import flat_settings

MAX_RUNS = 256
"""The most runs that one program trains, counting every seed of every combination."""
TRAIN_SEPARATELY = "train each value separately"

Grid = Mapping[str, Iterable[float | str]]
"""The values to try for each setting, by its dotted name."""


class Point(NamedTuple):
    """One combination of values in a sweep."""

    values: Mapping[str, float]
    folder_name: str
    """`NAME=VALUE` for each setting, joined by commas."""

    def folder_in(self, home: RunFolder) -> RunFolder:
        """Returns this point's folder within the sweep's."""
        return RunFolder(home.path / self.folder_name)


def grid_points(grid: Grid, config: RunConfig, seeds: int) -> list[Point]:
    """Checks a sweep's settings and values, and returns every combination of the values.

    Args:
        grid: What the user gave as `sweep`. The last setting varies fastest in the result.
        config: A config of the algorithm, which shows what settings it has.
        seeds: The number of runs for each combination.
    """
    if not isinstance(grid, Mapping) or not grid:
        raise SettingError(
            "sweep", "give a dict of values by setting, as in {'optimizer.learning_rate': [1e-3]}"
        )
    axes = [_checked_axis(str(name), values, config) for name, values in grid.items()]
    if (count := seeds * math.prod(map(len, axes))) > MAX_RUNS:
        raise SettingError(
            "sweep", f"it has {count} runs, and the limit is {MAX_RUNS}; give fewer values or seeds"
        )
    return [
        Point(
            {name: value for part in parts for name, value in part.values.items()},
            ",".join(part.folder_name for part in parts),
        )
        for parts in itertools.product(*axes)
    ]


def _checked_axis(name: str, values: Iterable[float | str], config: RunConfig) -> list[Point]:
    """Returns a point for each value of one setting."""
    _require_sweepable(name, config)
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise SettingError(name, "a sweep needs a list of numbers, as in [0.001, 0.002]")
    points: list[Point] = []
    for given in itertools.islice(values, MAX_RUNS**2):
        text = str(given).strip()
        try:
            value = float(text)
        except ValueError:
            raise SettingError(name, f"{text[:40]!r} is not a number; sweep numbers") from None
        points.append(Point({name: value}, f"{name}={text}"))
    if len({point.values[name] for point in points}) != len(points) or not points:
        raise SettingError(name, "a sweep needs at least one value, and each value only once")
    return points


def _require_sweepable(name: str, config: RunConfig) -> None:
    """Refuses a dotted `name` unless it is a float setting that the algorithm reads."""
    value: object = config
    for part in name.split("."):
        known = settings(type(value)) if isinstance(value, Config) else {}
        if part not in known:
            raise SettingError(name, str(unknown("setting", name, flat_settings(config))))
        value, annotation = getattr(value, part), known[part]
    if name.partition(".")[0] in settings(RunConfig):
        raise SettingError(
            name, f"all runs of a sweep share the settings of the run loop; {TRAIN_SEPARATELY}"
        )
    if not _holds_float(annotation):
        raise SettingError(name, f"only a float setting can be swept; {TRAIN_SEPARATELY}")


def _holds_float(annotation: object) -> bool:
    """Returns whether an annotation is `float`, perhaps with bounds or with `| None`."""
    if typing.get_origin(annotation) in (typing.Annotated, typing.Union, types.UnionType):
        return any(map(_holds_float, typing.get_args(annotation)))
    return annotation is float


def reuse_folders(points: Iterable[Point], home: RunFolder) -> list[Point]:
    """Gives each point the folder in `home` that has its values, even if spelled differently."""
    stored = {frozenset(_read_folder_name(old).items()): old.path.name for old in home.sweep_points}
    return [
        point._replace(folder_name=stored.get(frozenset(point.values.items()), point.folder_name))
        for point in points
    ]


def stored_sweep(home: RunFolder, config: RunConfig) -> tuple[str, ...]:
    """Returns the settings that the folders in `home` sweep, or none if it holds no sweep.

    Raises:
        UserError: If the folders are not those of a single sweep of float settings of `config`.
    """
    sweeps = {tuple(sorted(_read_folder_name(folder))) for folder in home.sweep_points}
    if not sweeps:
        return ()
    if len(sweeps) == 1:
        with contextlib.suppress(SettingError):
            for name in (names := sweeps.pop()):
                _require_sweepable(name, config)
            return names
    raise UserError(
        f"the runs in {home.path} are not one sweep of float settings; resume each folder alone, "
        f"as in: {home.sweep_points[0].resume_command}"
    )


def _read_folder_name(folder: RunFolder) -> dict[str, float]:
    """Returns the values in a name such as `a=1,b=2`, with NaN for one that is not a number."""
    values = {}
    for part in folder.path.name.split(","):
        name, _, text = part.partition("=")
        try:
            values[name] = float(text)
        except ValueError:
            values[name] = math.nan
    return values
