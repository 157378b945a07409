"""Draws the boards of Go, Othello, chess and Hex as SVG, with their coordinates around them."""

import html
import math
from collections.abc import Callable

from jaxzero.viz.scene import COLOURS, DARK_SQUARE, INK, SURFACES, Cell, Grid, is_dark_square
from jaxzero.viz.svg import Drawing, clickable, tag, text

LARGEST_CELL, WIDEST_BOARD = 44, 520
BORDER = 24
"""The width of the frame that holds the coordinates, in pixels."""
LINE, HIGHLIGHT = "#3b2c14", "#f7ec5f99"
HEXAGON_RADIUS = 1 / math.sqrt(3)
"""The distance from a hexagon's centre to its corners, if its neighbours' centres are 1 away."""


class _Layout:
    """Where a grid's cells lie. Each row of hexagons starts half a cell further to the right."""

    def __init__(self, grid: Grid) -> None:
        self.rows, self.columns = len(grid.rows), max(map(len, grid.rows))
        is_hexagonal = grid.style == "hexagons"
        self.slant = 0.5 if is_hexagonal else 0.0
        self.pitch = 1.5 * HEXAGON_RADIUS if is_hexagonal else 1.0
        self.border = BORDER + 8 * is_hexagonal
        across = self.columns + self.slant * (self.rows - 1)
        self.side = min(LARGEST_CELL, WIDEST_BOARD // across)
        self.width = 2 * self.border + self.side * across
        self.height = 2 * self.border + self.side * (1 + self.pitch * (self.rows - 1))

    def centre(self, row: float, column: float) -> tuple[float, float]:
        x, y = column + self.slant * row + 0.5, self.pitch * row + 0.5
        return self.border + self.side * x, self.border + self.side * y

    def corners(self, row: int, column: int, *numbers: int) -> str:
        """Returns an SVG path through a hexagon's corners, which count clockwise from the top."""
        (x, y), radius = self.centre(row, column), HEXAGON_RADIUS * self.side
        angles = [number * math.pi / 3 for number in numbers]
        points = [f"{x + radius * math.sin(a):.1f} {y - radius * math.cos(a):.1f}" for a in angles]
        return "M" + "L".join(points)


def draw_lettered_board(grid: Grid) -> Drawing:
    """Draws a grid whose style is `crossings`, `squares`, `chequered` or `hexagons`."""
    layout = _Layout(grid)
    body = tag("rect", width=layout.width, height=layout.height, rx=8, fill=SURFACES[grid.style])
    body += _LINES[grid.style](grid, layout) + _coordinates(grid, layout)
    for row, cells in enumerate(grid.rows):
        for column, cell in enumerate(cells):
            body += _draw_cell(cell, *layout.centre(row, column), layout.side)
    return Drawing(body, layout.width, layout.height)


def _ruled_lines(grid: Grid, layout: _Layout) -> str:
    """Draws lines through the cells' centres for crossings, and between the cells for squares."""
    extra = int(grid.style != "crossings")
    left, top = layout.centre(-extra / 2, -extra / 2)
    rows, columns, side = layout.rows + extra, layout.columns + extra, layout.side
    path = [f"M{left:g} {top + side * row:g}h{side * (columns - 1):g}" for row in range(rows)]
    path += [
        f"M{left + side * column:g} {top:g}v{side * (rows - 1):g}" for column in range(columns)
    ]
    return tag("path", d="".join(path), stroke=LINE, stroke_linecap="square")


def _dark_squares(grid: Grid, layout: _Layout) -> str:
    side, squares = layout.side, ""
    for row in range(layout.rows):
        for column in range(layout.columns):
            if is_dark_square(grid, row, column):
                x, y = layout.centre(row - 0.5, column - 0.5)
                squares += f"M{x:g} {y:g}h{side:g}v{side:g}h{-side:g}z"
    x, y = layout.centre(-0.5, -0.5)
    width, height = side * layout.columns, side * layout.rows
    frame = tag("rect", x=x, y=y, width=width, height=height, fill="none", stroke=LINE)
    return tag("path", d=squares, fill=DARK_SQUARE) + frame


def _hexagons(grid: Grid, layout: _Layout) -> str:
    """Draws the cells, and the edges that each player tries to join in that player's colour."""
    rows, columns, corners = range(layout.rows), range(layout.columns), layout.corners
    edges = (
        [corners(0, column, 5, 0, 1) + corners(rows[-1], column, 2, 3, 4) for column in columns],
        [corners(row, 0, 3, 4, 5) + corners(row, columns[-1], 0, 1, 2) for row in rows],
    )
    body = "".join(
        tag("path", d="".join(edge), stroke=COLOURS[colour], stroke_width=9)
        for edge, colour in zip(edges, grid.sides[:2], strict=True)
    )
    cells = "".join(corners(row, column, *range(7)) for row in rows for column in columns)
    body += tag("path", d=cells, fill=SURFACES[grid.style], stroke=LINE)
    return tag("g", body, fill="none", stroke_linecap="round", stroke_linejoin="round")


_LINES: dict[str, Callable[[Grid, _Layout], str]] = {
    "crossings": _ruled_lines,
    "squares": _ruled_lines,
    "chequered": _dark_squares,
    "hexagons": _hexagons,
}


def _coordinates(grid: Grid, layout: _Layout) -> str:
    beyond = 0.5 + (layout.border - BORDER / 2) / layout.side
    places = [
        (label, layout.centre(row, column))
        for row, label in enumerate(grid.row_labels)
        for column in (-beyond, layout.columns - 1 + beyond)
    ] + [
        (label, layout.centre(row, column))
        for column, label in enumerate(grid.column_labels)
        for row in (-beyond / layout.pitch, layout.rows - 1 + beyond / layout.pitch)
    ]
    labels = "".join(text(label, x, y, "middle") for label, (x, y) in places)
    return tag("g", labels, fill=INK, font_size=12)


def _draw_cell(cell: Cell, x: float, y: float, side: float) -> str:
    def disc(radius: float, **attributes: object) -> str:
        return tag("circle", "", cx=x, cy=y, r=radius * side, **attributes)

    colour, shape = COLOURS.get(cell.colour, INK), ""
    contrast = COLOURS["white"] if cell.colour == "black" else INK
    is_stone = cell.colour and not cell.glyph
    if cell.marked and not is_stone:
        shape += tag(
            "rect", x=x - side / 2, y=y - side / 2, width=side, height=side, fill=HIGHLIGHT
        )
    if is_stone:
        shape += disc(0.46, fill=colour, stroke="#00000080")
        shape += disc(0.22, fill="none", stroke=contrast, stroke_width=2) if cell.marked else ""
    if cell.glyph:
        shape += tag(
            "text",
            html.escape(cell.glyph) + "\N{VARIATION SELECTOR-15}",  # Never a coloured emoji.
            x=x,
            y=y + 0.31 * side,
            text_anchor="middle",
            font_size=0.88 * side,
            fill=colour,
            stroke=COLOURS["black"] if cell.colour != "black" else None,
            stroke_width=2,
            paint_order="stroke",
        )
    elif cell.dot:
        shape += disc(0.11, fill=COLOURS[cell.dot])
    elif cell.text:
        shape += text(cell.text, x, y, "middle", fill=contrast, font_size=0.32 * side)
    if cell.action is not None:  # An empty cell needs something to click on.
        shape += disc(0.48, fill="transparent", **{"class": "target"})
    return clickable(shape, cell.action)
