"""Learning curves over several runs: their mean, and how sure it is."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from jaxzero.config.base import first_difference
from jaxzero.errors import UserError, unknown
from jaxzero.runs.player import Player
from jaxzero.runs.run import Run
from jaxzero.runs.stored import HARDWARE, StoredRun
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import columns_of, read_lines
from jaxzero.viz.curves import plot_bands

Runs = str | Path | Run | Iterable[str | Path | Run]
Columns = dict[str, np.ndarray]
LEAVE_CURVES_ALONE = ("seed", *HARDWARE, "quick_compile", "checkpoint_every", "snapshot_every")
"""The settings in which runs may differ, and still be pooled."""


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
        usual = (name for name in self if name == "loss" or name.startswith(("score/", "return/")))
        return plot_bands({name: {"mean": self[name]} for name in [*metrics] or usual}, file)


def curves(runs: Runs) -> Curves:
    """The curves of `runs`: each a `Run`, its folder, or a folder of seeds. It runs no code.

    The runs must be seeds of one config. For several configs, call this once for each.
    """
    named = (folder for given in listed(runs) for folder in folder_of(given).runs)
    folders = list({folder.path.resolve(): folder for folder in named}.values())
    logs = list(map(read_columns, folders))
    _require_one_config(list(map(StoredRun.of, folders)))
    found = Curves()
    iterations, metrics = aligned(logs)
    for name, values in metrics.items():
        if (known := np.isfinite(values).all(axis=0)).any():
            mean, radius = values[:, known].mean(axis=0), _radius(values[:, known])
            found[name] = Curve(iterations[known], mean, mean - radius, mean + radius)
    return found


def _require_one_config(runs: Sequence[StoredRun]) -> None:
    first, *others = runs
    for other in others:
        difference = first_difference(first.config, other.config, LEAVE_CURVES_ALONE)
        if (first.own_parts, first.env_arguments) != (other.own_parts, other.env_arguments):
            difference = difference or "your own parts, or the game's arguments, differ"
        if difference:
            raise UserError(
                f"{first.path} and {other.path} are not seeds of one config: {difference}; "
                "ask for their curves apart, or compare them with jaxzero.report"
            )


def listed(runs: Runs) -> list[Any]:
    if not (given := [runs] if isinstance(runs, str | Path | Player) else list(runs)):
        raise UserError("there are no runs; give at least one")
    return given


def folder_of(run: str | Path | Run) -> RunFolder:
    return RunFolder(run.path if isinstance(run, Player) else Path(run))


def read_columns(folder: RunFolder) -> Columns:
    folder.read_config()
    if not (lines := read_lines(folder.metrics_file)):
        raise UserError(f"{folder.path} has no metrics yet; wait for its first iteration")
    return columns_of(lines)


def aligned(logs: Sequence[Columns]) -> tuple[np.ndarray, Columns]:
    """Every iteration of any log, and each metric `[logs, iterations]`, with NaN for its gaps."""
    iterations = functools.reduce(np.union1d, (log["iteration"] for log in logs))
    names = dict.fromkeys(name for log in logs for name in log)
    metrics = {name: np.full((len(logs), len(iterations)), np.nan) for name in names}
    for row, log in enumerate(logs):
        places = np.searchsorted(iterations, log["iteration"])
        for name, column in log.items():
            metrics[name][row, places] = column
    return iterations.astype(int), metrics


def _radius(values: np.ndarray) -> np.ndarray:
    if (count := len(values)) == 1:
        return np.full_like(values[0], np.nan)
    return scipy.special.stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(count)
