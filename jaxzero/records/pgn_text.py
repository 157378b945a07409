"""Splits the text of a PGN file into games, without playing their moves.

The tokens are those of the pgn-read library. Its own games know only the 8x8 board.
"""

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

from pgn_read.core import constants as pgn

from jaxzero.errors import UserError
from jaxzero.games.chess_notations import SIGNS, WRITTEN_MOVE

TOKEN = re.compile(pgn.GAME_FORMAT)
MOVE = re.compile(f"(?:{WRITTEN_MOVE.pattern})[{SIGNS}]*")
"""Also matches what people write beside strict SAN, such as `0-0`, `e8Q` and `Ng1-f3`."""
WORD = re.compile(r"%.*|\$?[^\s(){;$]+|\S")
DECORATION = re.compile(r"%.*|e\.p\.|\$\d+|[^\w\[\]{}]+")
"""Matches an escaped line, or a sign such as `+-` that says nothing about which move was played."""
WORDS = (pgn.CGM_MOVE_SYMBOLS, pgn.CGM_PASS, pgn.CGM_OTHER_WITH_NON_NEWLINE_WHITESPACE)
COMMENTS = (pgn.CGM_COMMENT, pgn.CGM_COMMENT_TO_EOL)
FAULTS = {
    pgn.CGM_BAD_COMMENT: "a comment is never closed; add its }",
    pgn.CGM_BAD_RESERVED: "a < is never closed; add its > or remove it",
    pgn.CGM_BAD_TAG: r'a tag is malformed; write it as [Name "value"], with \" for a quote',
}
GLYPHS = {"!": "$1", "?": "$2", "!!": "$3", "??": "$4", "!?": "$5", "?!": "$6"}
"""The Numeric Annotation Glyph (NAG) for each traditional sign."""


class Token(NamedTuple):
    """A piece of a PGN file. Its `kind` is the number of pgn-read's group for it."""

    kind: int
    text: str
    offset: int


@dataclasses.dataclass
class GameText:
    """One game as it is written. Its dictionaries' keys count the main line's earlier moves."""

    offset: int
    """Where the game begins in the file."""
    tags: dict[str, str] = dataclasses.field(default_factory=dict)
    moves: list[Token] = dataclasses.field(default_factory=list)
    comments: dict[int, str] = dataclasses.field(default_factory=dict)
    glyphs: dict[int, list[str]] = dataclasses.field(default_factory=dict)
    variations: dict[int, list[str]] = dataclasses.field(default_factory=dict)
    result: str = ""


def line_at(text: str, offset: int) -> str:
    """Returns the start of a message about a place in `text`."""
    number = text.count("\n", 0, offset) + 1
    return f"line {number}"


def split_games(text: str) -> Iterator[GameText]:
    """Yields the games in a PGN file. A game with no result ends where the next one's tags begin.

    A comment that follows a result, with no blank line between, belongs to that game's last move.

    Raises:
        UserError: If a comment, a tag or a variation is not closed.
    """
    game, tokens, end = None, _tokens(text), 0
    for token in tokens:
        name, value = _parse_tag(token) if token.kind == pgn.CGM_END_TAG else ("", "")
        is_remark = token.kind in COMMENTS and text.count("\n", end, token.offset) < 2
        if game is not None and (
            not is_remark if game.result else name and (game.moves or name in game.tags)
        ):
            yield game
            game = None
        game, end = game or GameText(token.offset), token.offset + len(token.text.rstrip())
        played = len(game.moves)
        if name:
            game.tags[name] = value
        elif token.kind == pgn.CGM_GAME_TERMINATION:
            game.result = token.text
        elif token.kind in COMMENTS:
            comment = token.text[1:].removesuffix("}").strip()
            game.comments[played] = f"{game.comments.get(played, '')}\n{comment}".strip()
        elif token.kind == pgn.CGM_START_RAV:
            game.variations.setdefault(played, []).append(_read_variation(text, token, tokens))
        elif token.kind == pgn.CGM_END_RAV:
            raise UserError(f"{line_at(text, token.offset)}: a ) closes no variation; remove it")
        elif token.kind == pgn.CGM_NUMERIC_ANNOTATION_GLYPH or token.text in GLYPHS:
            game.glyphs.setdefault(played, []).append(GLYPHS.get(token.text, token.text))
        elif token.kind in WORDS and (token.text == "--" or not DECORATION.fullmatch(token.text)):
            game.moves.append(token)
            if glyph := GLYPHS.get(token.text.removeprefix(token.text.rstrip("!?"))):
                game.glyphs[played + 1] = [glyph]
    if game is not None and (game.moves or game.tags or game.result):
        yield game


def _tokens(text: str) -> Iterator[Token]:
    text, end = text.rstrip().removesuffix("\x1a") + "\n", 0
    while match := TOKEN.match(text, end):
        kind = match.lastindex or 0
        start, end = match.end() - len(match[0].lstrip()), match.end()
        if kind in FAULTS:
            raise UserError(f"{line_at(text, start)}: {FAULTS[kind]}")
        if kind in WORDS and (word := MOVE.match(text, start) or WORD.match(text, start)):
            end = word.end()
        yield Token(kind, text[start:end], start)


def _parse_tag(token: Token) -> tuple[str, str]:
    [(name, value, _)] = re.findall(pgn.TAG_PAIR, token.text)
    return name, re.sub(r'\\([\\"])', r"\1", value)


def _read_variation(text: str, opening: Token, tokens: Iterator[Token]) -> str:
    """Takes the tokens of a variation, with any that are nested in it, and returns its text."""
    depth = 1
    for token in tokens:
        if token.kind == pgn.CGM_END_TAG:
            break
        depth += (token.kind == pgn.CGM_START_RAV) - (token.kind == pgn.CGM_END_RAV)
        if not depth:
            return text[opening.offset : token.offset + 1]
    raise UserError(f"{line_at(text, opening.offset)}: a variation is never closed; add its )")
