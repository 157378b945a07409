"""Helpers that give every matplotlib figure the same style."""

import functools
import io
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    """Creates a figure of this size in inches, which displays itself in a notebook."""
    return _figure_type()(figsize=(width, height), dpi=130, layout="constrained")


@functools.cache
def _figure_type() -> "type[Figure]":
    from matplotlib import figure  # It takes half a second, so it is imported only to plot.

    class NotebookFigure(figure.Figure):
        def _repr_png_(self) -> bytes:
            """Renders the figure for Jupyter, which otherwise needs pyplot to have been used."""
            return render_png(self)

    return NotebookFigure


def render_png(figure: "Figure") -> bytes:
    """Renders `figure` as a PNG image, at the size at which notebooks show it."""
    figure.savefig(file := io.BytesIO(), format="png", dpi=90)
    return file.getvalue()


def save_figure(figure: "Figure", file: str | Path | None) -> "Figure":
    """Saves `figure` to `file` if one is given, creating its folder, and returns the figure."""
    if file is not None:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(file)
    return figure


def tidy(axes: "Axes") -> None:
    """Adds a faint grid to `axes`, and removes their top and right borders."""
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def plain(text: str) -> str:
    """Escapes dollar signs, so that matplotlib does not read `text` as mathematics."""
    return text.replace("$", r"\$")
