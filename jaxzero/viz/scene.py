"""Scenes, which describe a position as grids of cells that a terminal or a web page can show."""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rich.console import Group
from rich.table import Table
from rich.text import Text

COLOURS = {
    "first": "#e5534b",
    "second": "#f2c53d",
    "third": "#6cb0f5",
    "fourth": "#6cc98a",
    "fifth": "#f4f1ea",
    "sixth": "#aab2bf",
    "yellow": "#f2c53d",
    "blue": "#6cb0f5",
    "white": "#f4f1ea",
    "green": "#6cc98a",
    "red": "#f0807a",
    "grey": "#aab2bf",
    "black": "#17181c",
}
"""The colours that a cell can have, by name."""
SEATS = ("first", "second", "third", "fourth", "fifth", "sixth")
"""The names of the first players, which are also the names of their colours."""
MARKS = dict(zip(SEATS, "XOZSHV", strict=True))
"""The letters for the players' stones in a terminal, which may have no colours."""
STONE_MARKS = MARKS | {"black": "X", "white": "O"}
INK = "#1c2333"

Style = Literal["holes", "crossings", "squares", "chequered", "hexagons"]
WOOD, DARK_SQUARE = "#d9ab5f", "#a97d55"
SURFACES = {"crossings": WOOD, "squares": "#4aa56f", "chequered": "#dcc094", "hexagons": WOOD}
"""The colour of the board in each style that has coordinates."""


class Cell(NamedTuple):
    """One square of a board, or one card, in a `Grid`."""

    text: str = ""
    """The label to show in the cell."""
    colour: str = ""
    """The colour of its stone or card, or an empty string for none.

    It is `first`, `second` and so on to `sixth` for a player's colour, or else `yellow`, `blue`,
    `white`, `green`, `red`, `grey` or `black`.
    """
    action: int | None = None
    """The action that a click on the cell plays, if that action is legal."""
    marked: bool = False
    """Whether the cell stands out, as the last move does."""
    glyph: str = ""
    """A character, such as a chess piece, that is drawn large in `colour` in place of a stone.

    A terminal with no colours shows `text` instead.
    """
    dot: str = ""
    """The colour of a small dot, such as a star point. A terminal shows `text` instead."""


class Grid(NamedTuple):
    """A board, or some rows of cards. A game's `scene` method returns a list of these.

    Example:
        >>> import jaxzero as jz
        >>> row = [jz.Cell(colour="first"), jz.Cell("2", action=1), jz.Cell(colour="second")]
        >>> jz.Grid([row], title="Board").rows[0][1].action
        1
    """

    rows: Sequence[Sequence[Cell]]
    """The cells, row by row from the top."""
    title: str = ""
    """The caption to show above the grid."""
    cards: bool = False
    """Whether the cells are drawn as cards on a table, and not as stones on a board."""
    style: Style = "holes"
    """The kind of board. Labels, marks, glyphs and dots are shown on all but `holes`.

    It is `holes` as in Connect Four, `crossings` as in Go, `squares` as in Othello, `chequered` as
    in chess, or `hexagons` as in Hex, whose first player joins the top to the bottom.
    """
    row_labels: Sequence[str] = ()
    """The coordinate of each row, from the top."""
    column_labels: Sequence[str] = ()
    """The coordinate of each column, from the left."""
    sides: tuple[str, ...] = SEATS
    """The colour of each player, by which `play` tells a person theirs."""


Scene = Sequence[Grid]
"""A position as one player sees it."""


def seat_name(seat: int) -> str:
    """Returns the ordinal of a seat that is counted from 0, such as `first` or `7th`."""
    if seat < len(SEATS):
        return SEATS[seat]
    number = seat + 1
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number}{suffix or 'th'}"


def cards(title: str, *row: Cell) -> Grid:
    """Returns a grid with a title and one row of cards."""
    return Grid([row], title, cards=True)


def arrange_in_rows(scene: Scene) -> list[list[Grid]]:
    """Groups the grids that are shown side by side, which are neighbours of the same height."""
    return [list(grids) for _, grids in itertools.groupby(scene, lambda grid: len(grid.rows))]


def is_dark_square(grid: Grid, row: int, column: int) -> bool:
    """Returns whether a cell is a chequered board's dark square, as the bottom left one is."""
    return grid.style == "chequered" and (len(grid.rows) - row + column) % 2 == 1


def as_text(scene: Scene, *, symbols: bool = False) -> Group:
    """Renders a scene as coloured text, for a `rich` console to print.

    Args:
        scene: The scene.
        symbols: Whether to show discs and glyphs, which only their colours tell apart, for letters.
    """
    tables = []
    for grids in arrange_in_rows(scene):
        tables.append(table := Table.grid(padding=(0, 3)))
        if any(grid.title for grid in grids):
            table.add_row(*(Text(grid.title, "dim") for grid in grids))
        width = max((len(x.text) for grid in grids for row in grid.rows for x in row), default=0)
        table.add_row(*(_grid_text(grid, 0 if grid.cards else width, symbols) for grid in grids))
    return Group(*tables)


def _grid_text(grid: Grid, width: int, symbols: bool) -> Text:
    if grid.style != "holes" and not grid.cards:
        return _lettered_board_text(grid, symbols)

    def cell_text(cell: Cell) -> Text:
        text = cell.text or MARKS.get(cell.colour) or ("#" if cell.colour else ".")
        ink = COLOURS["white"] if cell.colour == "black" else INK
        style = f"bold {ink} on {COLOURS[cell.colour]}" if cell.colour else "dim"
        return Text(f" {text:^{width}} ", style)

    gap = Text(" " if grid.cards else "")
    return Text("\n").join(gap.join(map(cell_text, row)) for row in grid.rows)


def _lettered_board_text(grid: Grid, symbols: bool) -> Text:
    """Returns a board with its coordinates, in which a marked cell is in brackets."""
    is_hexagonal = grid.style == "hexagons"
    # Cells that are three letters wide would not fit a large board in 80 columns.
    width = 2 if is_hexagonal or max(map(len, grid.rows)) > 13 else 3
    margin = max(map(len, grid.row_labels), default=0)

    def row_text(row: int) -> Text:
        cells = grid.rows[row]
        letters = [" "] * (width * len(cells) + 3 - width)
        line, styles = Text(" " * row * is_hexagonal), [f"{INK} on {SURFACES[grid.style]}"]
        styles *= len(letters)
        for column, cell in enumerate(cells):
            at = width * column + 1
            if is_dark_square(grid, row, column):
                styles[at - 1 : at + width - 1] = [f"{INK} on {DARK_SQUARE}"] * width
            letters[at] = _cell_letter(cell, symbols)
            if colour := cell.colour or cell.dot:
                styles[at] += f" bold {COLOURS[colour]}"
            if cell.marked:
                letters[at - 1], letters[at + 1] = "()"
        label = grid.row_labels[row] if grid.row_labels else ""
        line.append(f"{label:>{margin}} ", "dim")
        return line.append_tokens(zip(letters, styles, strict=True)).append(f" {label}", "dim")

    lines = [row_text(row) for row in range(len(grid.rows))]
    if grid.column_labels:
        labels = " " * (margin + 2) + "".join(f"{label:{width}}" for label in grid.column_labels)
        indent = " " * (len(lines) - 1) * is_hexagonal
        lines = [Text(labels, "dim"), *lines, Text(indent + labels, "dim")]
    return Text("\n").join(lines)


def _cell_letter(cell: Cell, symbols: bool) -> str:
    if symbols and (cell.glyph or (cell.colour and not cell.text)):
        return cell.glyph or "\N{BLACK CIRCLE}"
    return cell.text or cell.glyph or STONE_MARKS.get(cell.colour, "#" if cell.colour else ".")
