"""Draws a search tree as SVG, with its root on the left."""

import itertools
from typing import NamedTuple

import numpy as np

from jaxzero.viz.svg import FAINT, Drawing, above, caption, tag, text

ROW, COLUMN, HEIGHT = 26, 160, 20
BAD, EVEN, GOOD = (240, 128, 122), (232, 235, 241), (108, 176, 245)


class Branch(NamedTuple):
    """A node to draw, with the move that leads to it and its value to the player at the root."""

    move: str
    visits: int
    value: float
    children: list["Branch"]


def draw_tree(root: Branch, unit: float) -> Drawing:
    """Draws a tree, and colours its nodes from red at the value `-unit` to blue at `unit`."""
    rows, edges, boxes, rights = itertools.count(), [], [], []

    def place(branch: Branch, depth: int) -> tuple[float, float]:
        """Draws `branch` and its subtree, and returns the middle of its box's left edge."""
        ends = [place(child, depth + 1) for child in branch.children]
        x, y = depth * COLUMN, ends[0][1] if ends else next(rows) * ROW + HEIGHT / 2
        figures = f"{branch.visits}  {branch.value:+.2f}"
        width = 9.5 * len(branch.move) + 6.3 * len(figures) + 20
        for child, (child_x, child_y) in zip(branch.children, ends, strict=True):
            start, bend = x + width, (x + width + child_x) / 2
            curve = f"M{start} {y}C{bend} {y} {bend} {child_y} {child_x} {child_y}"
            edges.append(tag("path", d=curve, stroke_width=1 + 9 * child.visits / root.visits))
        colour = _colour(branch.value / unit)
        boxes.append(
            tag("rect", x=x, y=y - HEIGHT / 2, width=width, height=HEIGHT, rx=6, fill=colour)
            + text(branch.move, x + 7, y, font_weight="bold")
            + text(figures, x + width - 6, y, "end", font_size=11, style="white-space:pre")
        )
        rights.append(x + width)
        return x, y

    place(root, 0)
    lines = tag("g", "".join(edges), fill="none", stroke=FAINT, stroke_opacity=0.45)
    key = caption("Each move, its visits, and its value to the player at the root (blue is good)")
    return above([key, Drawing(lines + "".join(boxes), max(rights), next(rows) * ROW)], gap=10)


def _colour(value: float) -> str:
    shades = (np.interp(value, [-1, 0, 1], each) for each in zip(BAD, EVEN, GOOD, strict=True))
    return "#" + "".join(f"{round(shade):02x}" for shade in shades)
