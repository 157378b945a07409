"""Learning curves over several runs: their mean, and its confidence interval."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.special

from jaxzero.config.base import first_difference
from jaxzero.errors import UserError, unknown
from jaxzero.runs.player import Player
from jaxzero.runs.run import Run
from jaxzero.runs.stored import HARDWARE, StoredRun
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import columns_of, read_lines
from jaxzero.viz.curves import AXIS_COLUMNS, AXIS_LABELS, Axis, axis_named, plot_bands

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Runs = str | Path | Run | Iterable[str | Path | Run]
Columns = dict[str, np.ndarray]
COMPILER = ("quick_compile", "unoptimised")
LEAVE_CURVES_ALONE = ("seed", *HARDWARE, *COMPILER, "checkpoint_every", "snapshot_every")
"""The settings in which runs may differ, and still be pooled."""


class Curve(NamedTuple):
    """One metric over several runs, at the iterations where every run has it.

    Attributes:
        iteration: The iterations, `[points]`.
        mean: The metric's mean over the runs, `[points]`.
        low: The lower end of Student's 95% confidence interval for that mean, `[points]`. It is
            NaN for a single run.
        high: The upper end of that interval, `[points]`.
    """

    iteration: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Curves(dict[str, Curve]):
    """A dict with a `Curve` for each metric, by its name in `metrics.jsonl`."""

    def __missing__(self, name: str) -> Curve:
        raise unknown("metric", name, self)

    def plot(
        self,
        file: str | Path | None = None,
        metrics: Iterable[str] = (),
        *,
        against: Axis = "iterations",
    ) -> "Figure":
        """Plots each metric's mean over the runs, with its confidence interval as a band.

        Args:
            file: Where to save the figure, if anywhere. The suffix chooses the format.
            metrics: The names of the metrics. By default, the loss and the evaluation results.
            against: The x-axis: `"iterations"`, `"env_steps"`, `"updates"` or `"minutes"`. Each
                point is placed at the runs' mean for its iteration.

        Returns:
            A matplotlib figure, with a panel for each metric.
        """
        axis = axis_named(against)
        column, unit = AXIS_COLUMNS[axis]
        panels = {}
        for name in [*metrics] or filter(is_headline_metric, self):
            curve, count = self[name], self[column]
            places = np.interp(curve.iteration, count.iteration, count.mean) / unit
            panels[name] = {"mean": (places, curve.mean, curve.low, curve.high)}
        return plot_bands(panels, file, label=AXIS_LABELS[axis])


def curves(runs: Runs) -> Curves:
    """Reads the learning curves of several seeds of one config, and averages them.

    It reads only the runs' folders, so it needs none of your own code. To compare several configs,
    call it once for each, or use `report`.

    Args:
        runs: A `Run`, a run's folder or a folder of seeds; or a list of these.

    Returns:
        A `Curve` for each metric.

    Raises:
        UserError: If the runs differ in more than their seeds and devices, or have no metrics yet.
    """
    named = (folder for given in list_runs(runs) for folder in folder_of(given).all_runs)
    folders = list({folder.path.resolve(): folder for folder in named}.values())
    logs = list(map(read_columns, folders))
    _require_one_config(list(map(StoredRun.of, folders)))
    found = Curves()
    iterations, metrics = align_logs(logs)
    for name, values in metrics.items():
        if (known := np.isfinite(values).all(axis=0)).any():
            mean, radius = values[:, known].mean(axis=0), _confidence_radius(values[:, known])
            found[name] = Curve(iterations[known], mean, mean - radius, mean + radius)
    return found


def is_headline_metric(name: str) -> bool:
    """Returns whether a metric is the loss or the result of an evaluation."""
    return name == "loss" or name.startswith(("score/", "return/"))


def _require_one_config(runs: Sequence[StoredRun]) -> None:
    first, *others = runs
    for other in others:
        difference = first_difference(first.config, other.config, LEAVE_CURVES_ALONE)
        if _code_of(first) != _code_of(other):
            difference = difference or "your own parts, or the game's arguments, differ"
        if difference:
            raise UserError(
                f"{first.path} and {other.path} are not seeds of one config: {difference}; "
                "call curves once for each config, or compare them with jaxzero.report"
            )


def _code_of(run: StoredRun) -> tuple[object, ...]:
    return run.origin.algorithm, run.origin.own_parts, run.origin.env_arguments


def list_runs(runs: Runs) -> list[str | Path | Run]:
    """Returns one run or several as a list, and refuses an empty one."""
    if not (given := [runs] if isinstance(runs, str | Path | Player) else list(runs)):
        raise UserError("there are no runs; give at least one")
    return given


def folder_of(run: str | Path | Run) -> RunFolder:
    """Returns the folder of an opened run, or the one at a path."""
    return RunFolder(run.path if isinstance(run, Player) else Path(run))


def read_columns(folder: RunFolder) -> Columns:
    """Returns each metric of a run as an array `[iterations]`, with NaN where it is missing."""
    folder.read_config()
    if not (lines := read_lines(folder.metrics_file)):
        raise UserError(f"{folder.path} has no metrics yet; wait for its first iteration")
    return columns_of(lines)


def align_logs(logs: Sequence[Columns]) -> tuple[np.ndarray, Columns]:
    """Returns every iteration of any log, and each metric `[logs, iterations]`, NaN in its gaps."""
    iterations = functools.reduce(np.union1d, (log["iteration"] for log in logs))
    names = dict.fromkeys(name for log in logs for name in log)
    metrics = {name: np.full((len(logs), len(iterations)), np.nan) for name in names}
    for row, log in enumerate(logs):
        places = np.searchsorted(iterations, log["iteration"])
        for name, column in log.items():
            metrics[name][row, places] = column
    return iterations.astype(int), metrics


def _confidence_radius(values: np.ndarray) -> np.ndarray:
    if (count := len(values)) == 1:
        return np.full_like(values[0], np.nan)
    return scipy.special.stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(count)
