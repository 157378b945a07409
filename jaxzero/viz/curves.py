"""Plots of learning curves."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from jaxzero.errors import unknown
from jaxzero.viz.figures import new_figure, plain, save_figure, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Axis = Literal["iterations", "env_steps", "env-steps", "updates", "minutes"]
"""A measure of training, for the x-axis of a plot. `env-steps` is the command line's spelling."""
AXIS_COLUMNS = {
    "iterations": ("iteration", 1),
    "env_steps": ("env_steps", 1),
    "updates": ("updates", 1),
    "minutes": ("seconds", 60),
}
"""For each axis, the metric that measures it, and how many of that metric make one unit."""
AXIS_LABELS = {
    "iterations": "iteration",
    "env_steps": "env steps",
    "updates": "updates",
    "minutes": "minutes of training",
}
PANELS = {
    "Loss": r"(.*_)?loss",
    "Score against opponents": r"score/.*",
    "Return in evaluation": r"return/.*",
    "NashConv": r"nash_conv",
    "Return of the first player": r"return_mean",
    "Moves per game": r"game_length_mean",
}
"""The title of each panel of a run's plot, and a pattern for the names of its metrics."""
POINTS = 200
"""The most points on a run's curve. A longer curve is averaged down to this many."""


def axis_named(name: str, choices: Collection[str] = AXIS_COLUMNS) -> str:
    """Returns the axis that the argument `against` names, and refuses one not in `choices`."""
    if (axis := str(name).replace("-", "_")) not in choices:
        raise unknown("axis", str(name), choices)
    return axis


def plot_curves(
    columns: Mapping[str, np.ndarray], title: str, against: Axis = "env_steps"
) -> "Figure":
    """Plots the usual metrics of one run.

    Args:
        columns: Each metric as an array `[iterations]`, with NaN where it is missing.
        title: The figure's title.
        against: The x-axis.
    """
    axis = axis_named(against)
    count, unit = AXIS_COLUMNS[axis]
    drawn = [name for name, column in columns.items() if np.isfinite(column).any()]
    panels = {
        heading: names
        for heading, pattern in PANELS.items()
        if (names := [name for name in drawn if re.fullmatch(pattern, name)])
    }
    figure, all_axes = _new_panels(list(panels), AXIS_LABELS[axis])
    figure.suptitle(title, parse_math=False)
    for axes, names in zip(all_axes, panels.values(), strict=True):
        for name in names:
            both = np.array([columns[count] / unit, columns[name]])
            places, values = downsample(both[:, np.isfinite(columns[name])], POINTS)
            label = plain(name.removeprefix("score/").removeprefix("return/"))
            axes.plot(places, values, "o-" if len(values) < 30 else "-", label=label, ms=4)
        if names == ["nash_conv"] and values.min() > 0:
            axes.set_yscale("log")
        else:
            axes.update_datalim([(0, 0)])
        axes.set_xlim(left=0)
        axes.legend(frameon=False)
    return figure


def downsample(values: np.ndarray, points: int) -> np.ndarray:
    """Averages stretches of the last axis, ignoring NaN, so that at most `points` remain."""
    count, known = values.shape[-1], np.isfinite(values)
    starts = np.linspace(0, count, min(count, points), endpoint=False).astype(int)
    sums = np.add.reduceat(np.where(known, values, 0), starts, axis=-1, dtype=float)
    numbers = np.add.reduceat(known, starts, axis=-1, dtype=float)
    return sums / np.where(numbers, numbers, np.nan)


def plot_bands(
    panels: Mapping[str, Mapping[str, Sequence[np.ndarray]]],
    file: str | Path | None = None,
    *,
    label: str = "iteration",
) -> "Figure":
    """Plots curves with a shaded band around each, in panels side by side.

    Args:
        panels: For each panel's title, its curves by name. A curve is a `Curve`, or any four arrays
            `(x, mean, low, high)` of shape `[points]`.
        file: Where to save the figure, if anywhere. The suffix chooses the format.
        label: The label of the x-axis.

    Returns:
        A matplotlib figure.
    """
    figure, all_axes = _new_panels(list(panels), label)
    for axes, curves in zip(all_axes, panels.values(), strict=True):
        for name, (places, mean, low, high) in curves.items():
            style = "o-" if len(mean) < 30 else "-"
            [line] = axes.plot(places, mean, style, label=plain(name), ms=4)
            axes.fill_between(places, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        axes.legend(frameon=False)
    return save_figure(figure, file)


def abbreviate_ticks(axes: "Axes") -> None:
    """Writes the large numbers on the x-axis as `20k` or `3M`, so that they do not overlap."""

    def abbreviate(count: float, position: float) -> str:
        if count >= 1e6:
            return f"{count / 1e6:g}M"
        return f"{count / 1e3:g}k" if count >= 1e3 else f"{count:g}"

    axes.xaxis.set_major_formatter(abbreviate)


def _new_panels(headings: list[str], label: str) -> tuple["Figure", list["Axes"]]:
    figure = new_figure(4 * max(len(headings), 1), 3.4)
    for number, heading in enumerate(headings, start=1):
        axes = figure.add_subplot(1, len(headings), number, title=plain(heading), xlabel=label)
        tidy(axes)
        abbreviate_ticks(axes)
        axes.locator_params("x", nbins=5)
    return figure, figure.axes
