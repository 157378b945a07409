"""A chess position as people describe it, on a board of any size, and its FEN."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from jaxzero.errors import UserError

WHITE, BLACK = 0, 1
COLOURS = ("White", "Black")
FILES = "abcdefgh"
CASTLING_ROOKS = {"K": "h1", "Q": "a1", "k": "h8", "q": "a8"}
"""The square of the rook for each right to castle."""
MAX_FEN_LENGTH = 200


class Square(NamedTuple):
    """A square, whose file and rank count from 0 at a1."""

    file: int
    rank: int

    @classmethod
    def named(cls, name: str) -> Self:
        """Returns the square with a name such as `e4`."""
        return cls(FILES.index(name[0]), int(name[1]) - 1)

    def __str__(self) -> str:
        return f"{FILES[self.file]}{self.rank + 1}"


@dataclasses.dataclass(frozen=True)
class ChessPosition:
    """The six fields of a FEN, and the size of the board."""

    size: int
    pieces: Mapping[Square, str]
    """The letter of the piece on each occupied square, which is a capital for White."""
    player: int
    castling: str = ""
    """The remaining rights to castle, as some of the letters `KQkq`."""
    en_passant: Square | None = None
    """The square that a pawn has just passed over."""
    halfmove_clock: int = 0
    """The number of moves by either player since the last capture or pawn move."""
    move_number: int = 1

    @property
    def fen(self) -> str:
        """The position in Forsyth-Edwards Notation."""
        lines = range(self.size)
        ranks = ("".join(self.pieces.get(Square(f, r), ".") for f in lines) for r in lines[::-1])
        board = re.sub(r"\.+", lambda gap: str(len(gap[0])), "/".join(ranks))
        rights = f"{self.castling or '-'} {self.en_passant or '-'}"
        return f"{board} {'wb'[self.player]} {rights} {self.halfmove_clock} {self.move_number}"

    def in_check(self, player: int) -> bool:
        """Returns whether the king of `player` is attacked."""
        [king] = (square for square, piece in self.pieces.items() if piece == "Kk"[player])
        enemies = (square for square, piece in self.pieces.items() if colour_of(piece) != player)
        return any(self._attacks(square, king) for square in enemies)

    def _attacks(self, origin: Square, target: Square) -> bool:
        piece = self.pieces[origin]
        across, up = target.file - origin.file, target.rank - origin.rank
        distance = max(abs(across), abs(up))
        straight, diagonal = across * up == 0, abs(across) == abs(up)
        match piece.upper():
            case "P":
                return diagonal and up == (1, -1)[colour_of(piece)]
            case "N":
                return abs(across * up) == 2
            case "K":
                return distance == 1
        between = (
            Square(origin.file + across * step // distance, origin.rank + up * step // distance)
            for step in range(1, distance)
        )
        in_line = (straight and piece in "RrQq") or (diagonal and piece in "BbQq")
        return in_line and not any(square in self.pieces for square in between)


def colour_of(piece: str) -> int:
    """Returns `WHITE` or `BLACK` for the letter of a piece."""
    return int(piece.islower())


def parse_fen(fen: str, size: int) -> ChessPosition:
    """Returns the position that `fen` describes. The fields after the player may be left out.

    As engines do, it drops a right to castle or to capture en passant that the pieces rule out.

    Raises:
        UserError: If the text is not a FEN for this size, or if the position cannot be played.
    """
    match = re.fullmatch(
        r"([1-8pnbrqkPNBRQK/]+) ([wb])(?: (-|[KQkq]{1,4})(?: (-|[a-h][1-8])"
        r"(?: ([0-9]{1,6})(?: ([0-9]{1,6}))?)?)?)?",
        " ".join(fen.split()),
    )
    if match is None or len(fen) > MAX_FEN_LENGTH:
        raise UserError(
            f"{fen[:90]!r} is not a FEN; give the pieces, the player, the rights and the two "
            "counts, as in '4k3/8/8/8/8/8/4P3/4K3 w - - 0 1'"
        )
    board, player, castling, passed, clock, number = match.groups("")
    ranks = re.sub(r"\d", lambda gap: "." * int(gap[0]), board).split("/")[::-1]
    if {len(ranks), *map(len, ranks)} != {size}:
        raise UserError(
            f"the FEN {fen!r} is not of a {size}x{size} board; give {size} ranks of {size} squares"
        )
    squares = itertools.starmap(Square, itertools.product(range(size), repeat=2))
    pieces = {at: piece for at in squares if (piece := ranks[at.rank][at.file]) != "."}
    position = ChessPosition(
        size=size,
        pieces=pieces,
        player="wb".index(player),
        castling="".join(right for right in "KQkq" if right in castling),
        en_passant=Square.named(passed) if passed.strip("-") else None,
        halfmove_clock=int(clock or 0),
        move_number=max(int(number or 1), 1),
    )
    if fault := _fault_of(position):
        raise UserError(f"in the FEN {fen!r}, {fault}; give a legal position")
    return _without_impossible_rights(position)


def _fault_of(position: ChessPosition) -> str | None:
    letters, size = list(position.pieces.values()), position.size
    for player, colour in enumerate(COLOURS):
        if (kings := letters.count("Kk"[player])) != 1:
            return f"{colour} has {kings} kings"
        if sum(colour_of(piece) == player for piece in letters) > 2 * size:
            return f"{colour} has more than {2 * size} pieces"
    for square, piece in position.pieces.items():
        if piece in "Pp" and square.rank in (0, size - 1):
            return f"a pawn is on {square}"
    if position.in_check(1 - position.player):
        return f"{COLOURS[1 - position.player]} is in check but is not to move"
    return None


def _without_impossible_rights(position: ChessPosition) -> ChessPosition:
    pieces, player, passed = position.pieces, position.player, position.en_passant

    def may_castle(right: str) -> bool:
        rook, colour = Square.named(CASTLING_ROOKS[right]), colour_of(right)
        king = rook._replace(file=FILES.index("e"))
        return (pieces.get(king), pieces.get(rook)) == ("Kk"[colour], "Rr"[colour])

    if passed is not None:
        rank, pawn_rank = ((5, 4), (2, 3))[player]
        pawn = pieces.get(passed._replace(rank=pawn_rank))
        if position.size < 8 or passed.rank != rank or passed in pieces or pawn != "pP"[player]:
            passed = None
    castling = "".join(filter(may_castle, position.castling))
    return dataclasses.replace(position, castling=castling, en_passant=passed)
