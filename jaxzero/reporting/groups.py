"""Groups the runs that differ only in their seeds. It reads their folders, and runs no code."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxzero.errors import UserError
from jaxzero.runs.curves import Columns, align_logs, read_columns
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import COUNTS
from jaxzero.viz.curves import downsample

MAX_RUNS, MAX_GROUPS = 256, 32
POINTS = 160
"""The most points on a curve. Each point of a longer curve is a mean over several iterations."""
SOURCE_HINTS = ("run.algorithm_source", "run.config_source")
"""Where a user's code was. That may differ between the seeds of one config, after a resume."""


@dataclasses.dataclass
class Group:
    """The seeds of one config.

    Attributes:
        settings: The settings that they share, by dotted name.
        folders: The run folder of each seed.
        homes: The folder that each seed was found in: the one that the user gave, or its part of a
            sweep.
        logs: The metrics of each seed that has any.
    """

    settings: dict[str, object]
    folders: dict[object, RunFolder]
    homes: list[Path]
    logs: list[Columns] = dataclasses.field(default_factory=list)

    @property
    def name(self) -> str:
        """The group's label in the report."""
        return ", ".join(map(str, dict.fromkeys(self.homes)))

    def accepts(self, settings: dict[str, object], seed: object, home: Path) -> bool:
        """Returns whether a run is another seed of this group.

        Users' own parts cannot be compared, so runs with such parts must also share their folder.
        """
        if seed in self.folders or (settings.get("run.own_parts") and home not in self.homes):
            return False
        names = (settings.keys() | self.settings.keys()) - {*SOURCE_HINTS}
        return all(settings.get(name) == self.settings.get(name) for name in names)

    def total(self, count: str) -> float:
        """Returns the last value of a count such as `env_steps`, as a mean over the seeds."""
        return float(np.mean([log[count][-1] for log in self.logs]))

    def curves(self) -> dict[str, dict[str, list[float]]]:
        """Returns each metric's mean, its lowest and highest seed, and its places on each axis."""
        _, metrics = align_logs(self.logs)
        places = {axis: np.nanmean(metrics[axis], axis=0) for axis in COUNTS}
        curves = {}
        for name, values in metrics.items():
            known = np.isfinite(values).any(axis=0)
            if known.any() and name not in COUNTS and not name.startswith("run_"):
                seeds = downsample(values[:, known], POINTS)
                curve = {axis: downsample(places[axis][known], POINTS) for axis in COUNTS}
                curve["mean"] = np.nanmean(seeds, axis=0)
                if len(seeds) > 1:
                    curve |= {"low": np.nanmin(seeds, axis=0), "high": np.nanmax(seeds, axis=0)}
                curves[name] = {part: _round(numbers) for part, numbers in curve.items()}
        return curves

    def phases(self) -> dict[str, float]:
        """Returns the mean seconds in each phase. An emulator's time counts in its phase."""
        timed = [name for name in self.logs[0] if name.endswith("_seconds")]
        phases = {
            name.removesuffix("_seconds").replace("_", " "): float(
                np.mean([np.nansum(log.get(name, 0)) for log in self.logs])
            )
            for name in timed
            if name != "emulator_seconds"
        }
        return phases | {
            "compiling and the rest": max(self.total("seconds") - sum(phases.values()), 0)
        }


def read_groups(homes: Sequence[RunFolder]) -> list[Group]:
    """Reads the runs in `homes`. Each is a run's folder, a folder of seeds or a sweep's folder."""
    homes = [point for home in homes for point in home.sweep_points or [home]]
    found = {run.path.resolve(): (home, run) for home in homes for run in home.runs}
    if len(found) > MAX_RUNS:
        raise UserError(f"a report holds up to {MAX_RUNS} runs, not {len(found)}; give fewer")
    groups: list[Group] = []
    for home, run in found.values():
        settings = dict(_flatten(run.read_config()))
        seed = settings.pop("seed", 0)
        group = next((each for each in groups if each.accepts(settings, seed, home.path)), None)
        if group is None:
            groups.append(group := Group(settings, {}, []))
        group.folders[seed] = run
        group.homes.append(home.path)
    if len(groups) > MAX_GROUPS:
        raise UserError(
            f"a report compares up to {MAX_GROUPS} settings, not {len(groups)}; give fewer"
        )
    # A run that failed at once has no line. If none has, `read_columns` says so.
    any_begun = any(run.has_metrics for _, run in found.values())
    for group in groups:
        begun = [run for run in group.folders.values() if run.has_metrics or not any_begun]
        group.logs += map(read_columns, begun)
        if not begun:
            logging.getLogger("jaxzero").warning("warning: %s has no metrics to show", group.name)
    return [group for group in groups if group.logs]


def settings_table(groups: Sequence[Group]) -> dict[str, list[str]]:
    """Returns every setting's value in each group, as it would be typed on the command line."""

    def typed(value: object) -> str:
        return " ".join(map(str, value)) if isinstance(value, list) else str(value)

    names = dict.fromkeys(name for group in groups for name in group.settings)
    return {name: [typed(group.settings.get(name, "")) for group in groups] for name in names}


def _flatten(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _round(numbers: np.ndarray) -> list[float]:
    return [float(f"{number:.5g}") for number in numbers.tolist()]
