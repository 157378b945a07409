"""Builds SVG drawings. They need no style sheet, so they look the same in notebooks and pages."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from jaxzero.viz.scene import INK
from jaxzero.viz.video import enlargement

PAPER, FAINT, ACCENT = "#ffffff", "#69748a", "#3569d4"
MARGIN, GAP = 10, 16
LETTER_WIDTH = 7.5
"""The approximate width of a letter in pixels, at the default font size."""


class Drawing(NamedTuple):
    """A piece of SVG markup with its size in pixels. A notebook displays it as a picture."""

    body: str
    width: float
    height: float

    def _repr_svg_(self) -> str:
        width, height = round(self.width) + 2 * MARGIN, round(self.height) + 2 * MARGIN
        return tag(
            "svg",
            tag("rect", width=width, height=height, rx=10, fill=PAPER) + self.at(MARGIN, MARGIN),
            xmlns="http://www.w3.org/2000/svg",
            width=width,
            height=height,
            viewBox=f"0 0 {width} {height}",
            font_family="system-ui, sans-serif",
            font_size=13,
            fill=INK,
        )

    def __repr__(self) -> str:
        return f"<a drawing, {self.width:.0f} by {self.height:.0f}>"

    def at(self, x: float, y: float) -> str:
        """Returns the drawing's markup, moved so that its top left corner is at `(x, y)`."""
        return tag("g", self.body, transform=f"translate({x:.0f} {y:.0f})")


def tag(name: str, markup: str = "", **attributes: object) -> str:
    """Returns the element `name` around `markup`.

    Underscores in attributes' names become hyphens. Their values are escaped, and any that is
    `None` is left out.
    """
    written = "".join(
        f' {key.replace("_", "-")}="{html.escape(_format_value(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{written}>{markup}</{name}>"


def _format_value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def text(words: str, x: float, y: float, anchor: str = "start", **attributes: object) -> str:
    """Returns a text element that is anchored at `x` and centred vertically on `y`."""
    return tag("text", html.escape(words), x=x, y=y + 4.5, text_anchor=anchor, **attributes)


def clickable(markup: str, action: int | None) -> str:
    """Returns `markup` with a `data-action` attribute for clicks to use, if there is an action."""
    return markup if action is None else tag("g", markup, data_action=action)


def caption(words: str, **attributes: object) -> Drawing:
    """Draws one line of text, which is grey unless `attributes` give it another `fill`."""
    body = text(words, 0, 8, "start", **{"fill": FAINT, **attributes})
    return Drawing(body, LETTER_WIDTH * len(words), 16)


def beside(drawings: Iterable[Drawing], gap: float = GAP) -> Drawing:
    """Joins drawings from left to right, with their tops aligned."""
    body, x, height = "", 0.0, 0.0
    for drawing in drawings:
        body += drawing.at(x, 0)
        x = x + drawing.width + gap
        height = max(height, drawing.height)
    return Drawing(body, max(x - gap, 0), height)


def above(drawings: Iterable[Drawing], gap: float = GAP) -> Drawing:
    """Joins drawings from top to bottom, with their left edges aligned."""
    body, width, y = "", 0.0, 0.0
    for drawing in drawings:
        body += drawing.at(0, y)
        y = y + drawing.height + gap
        width = max(width, drawing.width)
    return Drawing(body, width, max(y - gap, 0))


def bitmap(picture: np.ndarray) -> Drawing:
    """Draws an RGB `picture`, uint8 `[height, width, 3]`, and enlarges it if it is small."""
    Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
    height, width = np.multiply(picture.shape[:2], enlargement(picture))
    source = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    image = tag("image", href=source, width=width, height=height, image_rendering="pixelated")
    return Drawing(image, width, height)


def bars(names: Sequence[str], shares: Sequence[float], marked: str) -> Drawing:
    """Draws a bar chart of `shares`, which are from 0 to 1, and highlights the name `marked`."""
    left, length, body = LETTER_WIDTH * max(map(len, names)) + 8, 130, ""
    for row, (name, share) in enumerate(zip(names, shares, strict=True)):
        y, colour = 22 * row, ACCENT if name == marked else "#b9c3d6"
        body += text(name, left - 8, y + 8, "end", font_weight="bold" if name == marked else None)
        body += tag("rect", x=left, y=y, width=length, height=16, rx=3, fill="#eef1f7")
        body += tag("rect", x=left, y=y, width=length * float(share), height=16, rx=3, fill=colour)
        body += text(f"{share:.0%}", left + length + 42, y + 8, "end", fill=FAINT)
    return Drawing(body, left + length + 42, 22 * len(names) - 6)
