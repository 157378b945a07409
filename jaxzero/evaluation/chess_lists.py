"""Lists of chess moves, whose names depend on the position: `e4-e5-Nf3` or `1. e4 e5 2. Nf3`."""

import re
from collections.abc import Sequence

from jaxzero.errors import UserError
from jaxzero.evaluation.position_files import Notation, Position
from jaxzero.games.chess_notations import SIGNS, WRITTEN_MOVE, ChessGame

JOINED_MOVE = re.compile(r"O-O(?=-O-O(?!-O))|O-O(?:-O)?[^-]*|[^-]+")
"""Matches a move among others that are joined by `-`. Four O's are both players' short castling."""
MOVE_NUMBER = re.compile(r"\b\d+\.+")


class ChessNotation(Notation):
    """Moves in SAN, in UCI's notation, or by the `names` of their actions, which are numbers."""

    def split(self, moves: str) -> Sequence[str]:
        words = MOVE_NUMBER.sub("", moves).split()
        return words if len(words) > 1 else JOINED_MOVE.findall("".join(words))

    def count(self, text: str) -> int:
        written = [name.rstrip(SIGNS) for name in self.split(text)]
        are_moves = all(name in self.names or WRITTEN_MOVE.fullmatch(name) for name in written)
        return len(written) if are_moves else 0


def is_numbered(moves: str) -> bool:
    """Returns whether a list has moves, and gives all of them by the numbers of their actions."""
    return re.fullmatch(r"\d[\d-]*", moves) is not None


def with_numbered_moves(chess: ChessGame, position: Position, numbers: dict[str, int]) -> Position:
    """Returns the position with its moves given by `numbers`, the names of the actions.

    Raises:
        UserError: If a move is illegal or ambiguous, or if the game ends within the list.
    """
    if is_numbered(position.moves) or position.moves in ("", "-"):
        return position
    where = f"{position.place}in {position.moves[:60]!r}"
    if re.search(r"(?<!O-)O(-O){4}(?!-O)", position.moves):
        raise UserError(f"{where} either side may castle long; write castling as e1g1 or e1c1")
    state, actions = chess.start(), []
    for number, name in enumerate(ChessNotation(numbers).split(position.moves), 1):
        try:
            action = numbers[name] if name in numbers else chess.action_of(state, name)
        except UserError as error:
            raise UserError(f"{where}, at move {number}, {error}") from None
        if not state.legal[action]:
            raise UserError(f"{where} move {number} ({name}) is illegal; correct it")
        actions.append(action)
        if (state := chess.after(state, action)).finished:
            raise UserError(
                f"{where} the game is over after move {number}; give an unfinished position"
            )
    return position._replace(moves="-".join(str(action + 1) for action in actions))
