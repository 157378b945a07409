"""Scenes, which describe a position as grids of cells that a terminal or a web page can show."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Group
from rich.table import Table
from rich.text import Text

COLOURS = {
    "first": "#e5534b",
    "second": "#f2c53d",
    "yellow": "#f2c53d",
    "blue": "#6cb0f5",
    "white": "#f4f1ea",
    "green": "#6cc98a",
    "red": "#f0807a",
    "grey": "#aab2bf",
}
"""The colours that a cell can have, by name."""
SEATS = ("first", "second")
"""The names of the two players, which are also the names of their colours."""
MARKS = dict(zip(SEATS, "XO", strict=True))
"""The letters for the players' stones in a terminal, which may have no colours."""
INK = "#1c2333"


class Cell(NamedTuple):
    """One square of a board, or one card, in a `Grid`."""

    text: str = ""
    """The label to show in the cell."""
    colour: str = ""
    """The colour of its stone or card, or an empty string for none.

    It is `first` or `second` for a player's colour, or else `yellow`, `blue`, `white`, `green`,
    `red` or `grey`.
    """
    action: int | None = None
    """The action that a click on the cell plays, if that action is legal."""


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


Scene = Sequence[Grid]
"""A position as one player sees it."""


def cards(title: str, *row: Cell) -> Grid:
    """Returns a grid with a title and one row of cards."""
    return Grid([row], title, cards=True)


def arrange_in_rows(scene: Scene) -> list[list[Grid]]:
    """Groups the grids that are shown side by side, which are neighbours of the same height."""
    return [list(grids) for _, grids in itertools.groupby(scene, lambda grid: len(grid.rows))]


def as_text(scene: Scene) -> Group:
    """Renders a scene as coloured text, for a `rich` console to print."""
    tables = []
    for grids in arrange_in_rows(scene):
        tables.append(table := Table.grid(padding=(0, 3)))
        if any(grid.title for grid in grids):
            table.add_row(*(Text(grid.title, "dim") for grid in grids))
        width = max((len(x.text) for grid in grids for row in grid.rows for x in row), default=0)
        table.add_row(*(_grid_text(grid, 0 if grid.cards else width) for grid in grids))
    return Group(*tables)


def _grid_text(grid: Grid, width: int) -> Text:
    def cell_text(cell: Cell) -> Text:
        text = cell.text or MARKS.get(cell.colour) or ("#" if cell.colour else ".")
        style = f"bold {INK} on {COLOURS[cell.colour]}" if cell.colour else "dim"
        return Text(f" {text:^{width}} ", style)

    gap = Text(" " if grid.cards else "")
    return Text("\n").join(gap.join(map(cell_text, row)) for row in grid.rows)
