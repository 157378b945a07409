"""Learning curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# A panel's title, and what the names of its columns contain.
PANELS = {
    "Loss": "_loss",
    "Score against opponents": "score/",
    "Moves per game": "game_length_mean",
}


def plot_curves(columns: Mapping[str, np.ndarray], title: str) -> Any:
    """A matplotlib figure of a run's metrics, a column each, with NaN where a line has none."""
    from matplotlib.figure import Figure  # Half a second that only plots should pay.

    panels = {
        heading: names
        for heading, part in PANELS.items()
        if (names := [name for name in columns if part in name and not name.startswith("run_")])
    }
    figure = Figure(figsize=(4 * max(len(panels), 1), 3.4), dpi=130, layout="constrained")
    figure.suptitle(title, parse_math=False)
    for number, (heading, names) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), number, title=heading, xlabel="minutes")
        for name in names:
            known = ~np.isnan(columns[name])
            label = name.removeprefix("score/").replace("$", r"\$")
            style = "o-" if known.sum() < 30 else "-"
            axes.plot(
                columns["seconds"][known] / 60, columns[name][known], style, label=label, ms=4
            )
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure
