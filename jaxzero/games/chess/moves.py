"""Chess moves, written in UCI's notation and in Standard Algebraic Notation (SAN)."""

import re
from collections.abc import Collection
from typing import NamedTuple

from jaxzero.games.chess.position import ChessPosition, Square

WRITTEN_MOVE = re.compile(
    r"(?P<piece>[PNBRQKnrqk])?(?P<file>[a-h])?(?P<rank>[1-8])?[-x:]?(?P<target>[a-h][1-8])"
    r"(?:=?(?P<promotion>[NBRQnbrq]))?|(?P<castles>[O0o]-[O0o](?P<long>-[O0o])?)"
)
"""A move in SAN, in long algebraic notation or in UCI's, with no signs after it."""
SIGNS = "+#!?"
"""The signs for check, mate and a move's quality, which a reader ignores."""


class Move(NamedTuple):
    """A move of one piece. Castling is a move of the king by two squares."""

    origin: Square
    target: Square
    promotion: str = ""
    """The capital letter of the piece that a pawn becomes, if it promotes."""

    @property
    def uci(self) -> str:
        """The move as UCI writes it, such as `g1f3` or `e7e8q`."""
        return f"{self.origin}{self.target}{self.promotion.lower()}"


def san(move: Move, position: ChessPosition, legal: Collection[Move]) -> str:
    """Returns the SAN of one of the `legal` moves, without a sign for check or mate."""
    piece, origin = position.pieces[move.origin], str(move.origin)
    if castles := _castling_name(move, position):
        return castles
    if piece in "Pp":
        capture = f"{origin[0]}x" if move.origin.file != move.target.file else ""
        return f"{capture}{move.target}{'=' if move.promotion else ''}{move.promotion}"
    rivals = [
        str(other.origin)
        for other in legal
        if other != move and other.target == move.target and position.pieces[other.origin] == piece
    ]
    hints = ("", origin[0], origin[1], origin)
    hint = next(hint for hint in hints if not any(hint in rival for rival in rivals))
    return f"{piece.upper()}{hint}{'x' if move.target in position.pieces else ''}{move.target}"


def moves_meant(text: str, position: ChessPosition, legal: Collection[Move]) -> list[Move]:
    """Returns the `legal` moves that fit `text`. There are several if the text is ambiguous."""
    if (written := WRITTEN_MOVE.fullmatch(text.strip().rstrip(SIGNS))) is None:
        return []
    if written["castles"]:
        name = "O-O-O" if written["long"] else "O-O"
        return [move for move in legal if _castling_name(move, position) == name]
    piece, file, rank = written["piece"], written["file"], written["rank"]
    target, promotion = Square.named(written["target"]), (written["promotion"] or "").upper()
    if not piece and not (file and rank):
        piece, file = "P", file or written["target"][0]
    return [
        move
        for move in legal
        if move.target == target
        and promotion in ("", move.promotion)
        and all(hint in str(move.origin) for hint in (file, rank) if hint)
        and (not piece or position.pieces[move.origin].upper() == piece.upper())
    ]


def _castling_name(move: Move, position: ChessPosition) -> str | None:
    if position.pieces[move.origin] not in "Kk":
        return None
    return {2: "O-O", -2: "O-O-O"}.get(move.target.file - move.origin.file)
