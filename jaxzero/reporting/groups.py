"""Runs that differ only in their seeds, and what their folders say. No code of theirs is run."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxzero.errors import UserError
from jaxzero.runs.curves import Columns, aligned, read_columns
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import COUNTS
from jaxzero.viz.curves import thinned

MAX_RUNS, MAX_GROUPS = 256, 32
POINTS = 160
"""On a curve, at most. Each is then the mean of a stretch of iterations."""
AXES = ("iteration", "env_steps", "seconds")


@dataclasses.dataclass
class Group:
    settings: dict[str, Any]
    """By dotted name, but for the seed."""
    folders: dict[int, RunFolder]
    """By seed."""
    homes: list[Path]
    """As the user gave them."""
    logs: list[Columns] = dataclasses.field(default_factory=list)

    @property
    def name(self) -> str:
        return ", ".join(map(str, dict.fromkeys(self.homes)))

    def takes(self, settings: dict[str, Any], seed: int, home: Path) -> bool:
        """Users' own parts cannot be compared, so those must also have been trained together."""
        comparable = not settings.get("run.own_parts") or home in self.homes
        return settings == self.settings and seed not in self.folders and comparable

    def total(self, count: str) -> float:
        """At the end, as a mean over the seeds."""
        return float(np.mean([log[count][-1] for log in self.logs]))

    def curves(self) -> dict[str, dict[str, list[float]]]:
        """Each metric's mean, and its lowest and highest seed's, with their places on each axis."""
        (_, metrics), curves = aligned(self.logs), {}
        places = {axis: np.nanmean(metrics[axis], axis=0) for axis in AXES}
        for name, values in metrics.items():
            known = np.isfinite(values).any(axis=0)
            if known.any() and name not in COUNTS and not name.startswith("run_"):
                seeds = thinned(values[:, known], POINTS)
                curve = {axis: thinned(places[axis][known], POINTS) for axis in AXES}
                curve["mean"] = np.nanmean(seeds, axis=0)
                if len(seeds) > 1:
                    curve |= {"low": np.nanmin(seeds, axis=0), "high": np.nanmax(seeds, axis=0)}
                curves[name] = {part: _rounded(numbers) for part, numbers in curve.items()}
        return curves

    def phases(self) -> dict[str, float]:
        """Seconds in each, as a mean over the seeds. An emulator's are part of their phase's."""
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
    found = {run.path.resolve(): (home, run) for home in homes for run in home.runs}
    if len(found) > MAX_RUNS:
        raise UserError(f"a report holds up to {MAX_RUNS} runs, not {len(found)}; give fewer")
    groups: list[Group] = []
    for home, run in found.values():
        settings = dict(_flattened(run.read_config()))
        seed = settings.pop("seed", 0)
        group = next((each for each in groups if each.takes(settings, seed, home.path)), None)
        if group is None:
            groups.append(group := Group(settings, {}, []))
        group.folders[seed] = run
        group.homes.append(home.path)
    if len(groups) > MAX_GROUPS:
        raise UserError(
            f"a report compares up to {MAX_GROUPS} settings, not {len(groups)}; give fewer"
        )
    for group in groups:
        # A seed that failed at once has no line. If none has, `read_columns` says so.
        begun = [run for run in group.folders.values() if run.has_metrics]
        group.logs += map(read_columns, begun or group.folders.values())
    return groups


def settings_table(groups: Sequence[Group]) -> dict[str, list[str]]:
    """Every setting's value in each group, as it would be typed."""

    def typed(value: Any) -> str:
        return " ".join(map(str, value)) if isinstance(value, list) else str(value)

    names = dict.fromkeys(name for group in groups for name in group.settings)
    return {name: [typed(group.settings.get(name, "")) for group in groups] for name in names}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _rounded(numbers: np.ndarray) -> list[float]:
    return [float(f"{number:.5g}") for number in numbers.tolist()]
