"""Plots of Elo ratings with their confidence intervals."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxzero.viz.curves import abbreviate_ticks
from jaxzero.viz.figures import new_figure, plain, tidy

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Band(NamedTuple):
    """An Elo rating, and the ends of its confidence interval."""

    elo: float
    low: float
    high: float


def plot_ratings(
    curves: Mapping[str, Sequence[tuple[float, Band]]], levels: Mapping[str, Band], label: str
) -> "Figure":
    """Plots the ratings of runs over their training, beside those of other agents.

    Args:
        curves: For each run's name, the place on the x-axis and the rating of each snapshot.
        levels: The other agents' ratings by name. They are horizontal lines, or a ranked list if
            there are no curves.
        label: The label of the x-axis.
    """
    if not curves:
        return _plot_list(levels)
    figure = new_figure(7.5, 4.2)
    tidy(axes := figure.add_subplot(xlabel=label, ylabel="Elo"))
    abbreviate_ticks(axes)
    for curve in curves.values():
        places, bands = zip(*curve, strict=True)
        elo, low, high = np.transpose(bands)
        [line] = axes.plot(places, elo, "o-", ms=4)
        axes.fill_between(places, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    for name, (elo, low, high) in levels.items():
        axes.axhline(elo, color="grey", linewidth=1, linestyle="--")
        axes.axhspan(low, high, color="grey", alpha=0.1, linewidth=0)
        axes.text(1.01, elo, plain(name), transform=axes.get_yaxis_transform(), va="center")
    axes.legend(axes.lines[: len(curves)], list(map(plain, curves)), frameon=False)
    return figure


def _plot_list(ratings: Mapping[str, Band]) -> "Figure":
    figure = new_figure(7, 1 + 0.35 * len(ratings))
    tidy(axes := figure.add_subplot(xlabel="Elo"))
    elo, low, high = np.transpose(list(ratings.values()))
    axes.errorbar(elo, list(map(plain, ratings)), xerr=[elo - low, high - elo], fmt="o", capsize=3)
    axes.set_ylim(len(ratings) - 0.5, -0.5)
    return figure
