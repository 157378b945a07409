"""Describes a chess position as a scene."""

from collections.abc import Collection

from jaxzero.games.chess.position import BLACK, FILES, ChessPosition, Square, colour_of
from jaxzero.viz.scene import Cell, Grid

SIDES = ("white", "black")
GLYPHS = dict(zip("KQRBNP", "♚♛♜♝♞♟", strict=True))
"""Both sides have the solid shapes, since those can be filled with a colour."""


def squares_as_seen(size: int, seat: int) -> list[list[Square]]:
    """Returns the rows of squares from the top, with the side of `seat` at the bottom."""
    rows = [[Square(file, rank) for file in range(size)] for rank in reversed(range(size))]
    return [row[::-1] for row in rows[::-1]] if seat == BLACK else rows


def draw_board(position: ChessPosition, marked: Collection[Square], seat: int) -> Grid:
    """Returns the board as `seat` sees it. In plain text, White's pieces are capital letters."""

    def cell(square: Square) -> Cell:
        if (piece := position.pieces.get(square)) is None:
            return Cell(marked=square in marked)
        colour, glyph = SIDES[colour_of(piece)], GLYPHS[piece.upper()]
        return Cell(piece, colour, marked=square in marked, glyph=glyph)

    rows = squares_as_seen(position.size, seat)
    return Grid(
        [list(map(cell, row)) for row in rows],
        style="chequered",
        row_labels=[str(row[0].rank + 1) for row in rows],
        column_labels=[FILES[square.file] for square in rows[0]],
        sides=SIDES,
    )
