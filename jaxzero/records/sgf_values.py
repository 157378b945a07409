"""How SGF writes the points, the moves and the result of Go, Othello, Hex and Gomoku."""

import re
import string

import numpy as np

from jaxzero.envs.base import State
from jaxzero.errors import UserError
from jaxzero.games.notations import BoardGame

COLOURS = "BW"
"""The property that holds each player's moves."""
LETTERS = string.ascii_lowercase
ENDINGS = {"R": "resignation", "T": "time forfeit", "F": "forfeit"}
"""How a game ended, by the letter after the `+` of its result."""
FORFEITING_MOVES = {"resign": ENDINGS["R"], "forfeit": ENDINGS["F"]}
"""The moves that end a record of Hex."""


def point_text(game: BoardGame, action: int) -> str:
    """Returns the value of a move: `cd` in Go and Gomoku, `c4` in the others, or "" for a pass."""
    if action == game.pass_action:
        return ""
    row, column = divmod(action, game.size)
    return LETTERS[column] + (str(row + 1) if game.numbers_rows_in_sgf else LETTERS[row])


def parse_point(game: BoardGame, written: str) -> int | None:
    """Returns the action that plays on a point, or `None` if the board has no such point."""
    rows = "[a-z]|[0-9]{1,2}" if game.numbers_rows_in_sgf else "[a-z]"
    if not (match := re.fullmatch(f"([a-z])({rows})", written.lower())):
        return None
    row = int(match[2]) - 1 if match[2].isdigit() else LETTERS.index(match[2])
    column = LETTERS.index(match[1])
    return row * game.size + column if 0 <= row < game.size and column < game.size else None


def parse_move(game: BoardGame, written: str) -> int | None:
    """Returns the action of a move or a pass, or `None` if the game has no such action."""
    point = parse_point(game, written)  # On a board larger than 19x19, `tt` is a point.
    passes = ("", "pass", "tt", "pa") if game.passes_are_forced else ("", "pass", "tt")
    return game.pass_action if point is None and written.lower() in passes else point


def parse_rectangle(game: BoardGame, written: str) -> tuple[slice, slice]:
    """Returns the rows and the columns of one point, or of a rectangle such as `aa:cd`."""
    corners = [parse_point(game, corner) for corner in written.split(":", 1)]
    if None in corners:
        raise UserError(f"its set-up stone [{written[:20]}] is not on the board; correct it")
    rows, columns = np.divmod(np.array(corners), game.size)
    return slice(min(rows), max(rows) + 1), slice(min(columns), max(columns) + 1)


def parse_result(written: str) -> tuple[tuple[float, float] | None, str]:
    """Returns each player's return, if the `RE` property gives a result, and how the game ended."""
    if match := re.fullmatch(r"([BW])(?:LACK|HITE)?\s*(?:\+\s*(.?).*)?", written.upper()):
        return (1.0, -1.0) if match[1] == "B" else (-1.0, 1.0), ENDINGS.get(match[2], "")
    return (0.0, 0.0) if written.lower() in ("0", "draw", "jigo") else None, ""


def result_text(game: BoardGame, last: State, lead: float, ending: str) -> str:
    """Returns the `RE` property of a game that Black won if `lead` is positive."""
    if not lead:
        return "0"
    if last.terminated and not ending and np.sign(last.rewards[0]) == np.sign(lead):
        return game.score_text(last)
    how = next((letter for letter, name in ENDINGS.items() if name == ending), "")
    return f"{COLOURS[bool(lead < 0)]}+{how}"
