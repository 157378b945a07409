"""Learning curves over several runs: their mean, and how sure it is."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from jaxzero.config.errors import UserError, unknown
from jaxzero.training.folder import RunFolder
from jaxzero.training.metrics import read_lines
from jaxzero.training.run import Run
from jaxzero.viz.curves import plot_bands


class Curve(NamedTuple):
    """One metric, at the iterations where every run has it. Each field is `[points]`."""

    iteration: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    """With `high`, Student's 95% interval for the mean; NaN for a single run."""
    high: np.ndarray


class Curves(dict[str, Curve]):
    """A `Curve` for each metric, by name."""

    def __missing__(self, name: str) -> Curve:
        raise unknown("metric", name, self)

    def plot(self, file: str | Path | None = None, metrics: Iterable[str] = ()) -> Any:
        """A matplotlib figure of `metrics`, by default the loss and the scores."""
        usual = (name for name in self if name == "loss" or name.startswith("score/"))
        return plot_bands({name: {"mean": self[name]} for name in [*metrics] or usual}, file)


def curves(runs: str | Path | Run | Iterable[str | Path | Run]) -> Curves:
    """The curves of `runs`: each a `Run`, its folder, or a folder of seeds. It runs no code."""
    given = [runs] if isinstance(runs, str | Path | Run) else list(runs)
    homes = [RunFolder(run.path if isinstance(run, Run) else Path(run)) for run in given]
    logs = [_by_metric(folder) for home in homes for folder in home.runs]
    if not logs:
        raise UserError("there are no runs to average; give at least one")
    found = Curves()
    for name in logs[0]:
        if iterations := sorted(set.intersection(*(set(log.get(name, ())) for log in logs))):
            values = np.array([[log[name][at] for at in iterations] for log in logs], float)
            mean, radius = values.mean(axis=0), _radius(values)
            found[name] = Curve(np.array(iterations), mean, mean - radius, mean + radius)
    return found


def _by_metric(folder: RunFolder) -> dict[str, dict[int, float]]:
    folder.read_config()
    if not (lines := read_lines(folder.metrics_file)):
        raise UserError(f"{folder.path} has no metrics yet; wait for its first iteration")
    columns: dict[str, dict[int, float]] = {}
    for line in lines:
        for name, value in line.items():
            if value is not None:
                columns.setdefault(name, {})[line["iteration"]] = value
    return columns


def _radius(values: np.ndarray) -> np.ndarray:
    if (count := len(values)) == 1:
        return np.full_like(values[0], np.nan)
    return scipy.special.stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(count)
