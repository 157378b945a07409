"""Draws a scene, with its boards and cards, as SVG."""

from jaxzero.viz.lettered_boards import draw_lettered_board
from jaxzero.viz.scene import COLOURS, Cell, Grid, Scene, arrange_in_rows
from jaxzero.viz.svg import (
    FAINT,
    LETTER_WIDTH,
    Drawing,
    above,
    beside,
    caption,
    clickable,
    tag,
    text,
)

BOARD, HOLE, HOLE_TEXT = "#27375c", "#1a2642", "#8193bb"
INKS = {"black": COLOURS["white"]}
"""The colour of the text on a stone or card that is too dark for the usual ink."""
CARD_WIDTH, CARD_HEIGHT, CARD_GAP = 32, 38, 4
LARGEST_CELL, WIDEST_BOARD = 40, 440


def draw_scene(scene: Scene) -> Drawing:
    """Draws a scene. A cell's action becomes its `data-action` attribute, for clicks to use."""
    return above(beside(map(_draw_grid, row), gap=22) for row in arrange_in_rows(scene))


def _draw_grid(grid: Grid) -> Drawing:
    draw_board = _draw_holes if grid.style == "holes" else draw_lettered_board
    drawing = _draw_cards(grid) if grid.cards else draw_board(grid)
    return above([caption(grid.title), drawing], gap=4) if grid.title else drawing


def _draw_holes(grid: Grid) -> Drawing:
    columns = max(map(len, grid.rows))
    side = min(LARGEST_CELL, WIDEST_BOARD / columns)
    width, height = side * columns + 12, side * len(grid.rows) + 12
    body = tag("rect", width=width, height=height, rx=10, fill=BOARD)
    for row, cells in enumerate(grid.rows):
        for column, cell in enumerate(cells):
            x, y = 6 + side * (column + 0.5), 6 + side * (row + 0.5)
            shape = tag("circle", cx=x, cy=y, r=0.42 * side, fill=COLOURS.get(cell.colour, HOLE))
            if cell.text:
                ink = INKS.get(cell.colour) if cell.colour else HOLE_TEXT
                shape += text(cell.text, x, y, "middle", fill=ink, font_size=0.32 * side)
            body += clickable(shape, cell.action)
    return Drawing(body, width, height)


def _draw_cards(grid: Grid) -> Drawing:
    rows = (beside(map(_draw_card, row or [Cell()]), CARD_GAP) for row in grid.rows)
    return above(rows, CARD_GAP)


def _draw_card(cell: Cell) -> Drawing:
    width = max(CARD_WIDTH, LETTER_WIDTH * len(cell.text) + 12)
    face, ink = COLOURS.get(cell.colour, "#f3f5f9"), INKS.get(cell.colour) if cell.colour else FAINT
    shape = tag("rect", width=width, height=CARD_HEIGHT, rx=5, fill=face, stroke="#00000024")
    shape += text(cell.text, width / 2, CARD_HEIGHT / 2, "middle", fill=ink, font_weight=600)
    return Drawing(clickable(shape, cell.action), width, CARD_HEIGHT)
