"""Reads and writes games of chess and Gardner chess in Portable Game Notation (PGN)."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxzero._utils.files import read_text
from jaxzero._utils.lazy import LazySequence
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.chess_notations import ChessGame, chess_game_of
from jaxzero.games.registry import make_env
from jaxzero.records.base import GameRecord
from jaxzero.records.pgn_text import GameText, line_at, split_games
from jaxzero.records.replay import MAX_RECORD_MOVES, replay

MAX_PGN_BYTES = 16 * 2**20
LINE_LENGTH = 79
KEPT_BYTES = "surrogateescape"
"""Bytes that are not UTF-8, such as Latin-1's accents, pass through and are written back."""
RESULTS = {"1-0": (1.0, -1.0), "0-1": (-1.0, 1.0), "1/2-1/2": (0.0, 0.0)}
ROSTER = dict.fromkeys(("Event", "Site", "Date", "Round", "White", "Black", "Result"), "?")
"""The seven tags that every game must have, in their order."""
ENVS = dict.fromkeys(("chess", "standard", "normal", "fromposition"), "pgx:chess")
ENVS |= dict.fromkeys(("gardner", "gardnerchess", "gardnerminichess"), "pgx:gardner_chess")
"""The game for each value of the `Variant` tag, in small letters and with nothing between them."""


def read_pgn(path: Path, env: Env | None) -> Sequence[GameRecord]:
    """Returns the games in a file. A game's moves are played and checked when it is asked for."""
    text = read_text(path, MAX_PGN_BYTES, errors=KEPT_BYTES)
    try:
        games = list(split_games(text))
    except UserError as error:
        raise UserError(f"{path}, {error}") from None

    def read(index: int) -> GameRecord:
        written = games[index]
        offset, actions = written.offset, []
        try:
            chess = _game_of(written, env)
            state = start = chess.state_of(written.tags.get("FEN", chess.first_fen))
            for move in written.moves:
                offset, state = move.offset, chess.playable(state)
                actions.append(chess.action_of(state, _readable(move.text)))
                state = chess.after(state, actions[-1])
        except UserError as error:
            raise UserError(f"{path}, {line_at(text, offset)}: {error}") from None
        names = tuple(_readable(written.tags.get(side, "?")) for side in ("White", "Black"))
        ending = _readable(written.tags.get("Termination", ""))
        return GameRecord(
            env=chess,
            actions=tuple(actions),
            start=None if chess.fen_of(start) == chess.first_fen else start,
            players=() if names == ("?", "?") else names,
            result=RESULTS.get(written.result) or RESULTS.get(written.tags.get("Result", "")),
            ending="" if ending.lower() == "normal" else ending,
            comments={number: _readable(each) for number, each in written.comments.items()},
            original=written,
        )

    return LazySequence(len(games), read)


def encode_pgn(records: Sequence[GameRecord]) -> bytes:
    """Returns the contents of a file with the games, and any tags and variations that they had."""
    return "".join(map(_write_game, records)).encode("utf-8", KEPT_BYTES)


def _game_of(written: GameText, given: Env | None) -> ChessGame:
    if len(written.moves) > MAX_RECORD_MOVES:
        raise UserError(f"the game is over the limit of {MAX_RECORD_MOVES:,} moves; shorten it")
    has_five_ranks = written.tags.get("FEN", "").count("/") == 4
    variant = written.tags.get("Variant") or ("gardner" if has_five_ranks else "chess")
    if (name := ENVS.get(re.sub(r"[\W_]", "", variant.lower()))) is None:
        raise UserError(f"its variant is {variant[:40]!r}; give a game of chess or Gardner chess")
    if given is not None and given.name != name:
        raise UserError(f"it is a game of {name}, not of {given.name}; choose an agent for {name}")
    chess = chess_game_of(given or make_env(name))
    assert chess is not None
    return chess


def _readable(text: str) -> str:
    """Returns `text` with the replacement character for each byte that is not UTF-8."""
    return text.encode("utf-8", KEPT_BYTES).decode("utf-8", "replace")


def _with_own_bytes(text: str, original: str) -> str:
    """Undoes `_readable` for the start of `text`, if that is still the `original`."""
    shown = _readable(original)
    return original + text.removeprefix(shown) if text.startswith(shown) else text


def _write_game(record: GameRecord) -> str:
    chess = chess_game_of(record.env)
    assert chess is not None
    original = record.original if isinstance(record.original, GameText) else GameText(0)
    result = "*"
    if record.result is not None:
        result = ("0-1", "1/2-1/2", "1-0")[int(np.sign(record.result[0] - record.result[1])) + 1]
    tags = ROSTER | {"Date": "????.??.??"} | original.tags | {"Result": result}
    given = dict(zip(("White", "Black"), record.players, strict=False))
    if record.ending:
        given["Termination"] = record.ending
    tags |= {name: _with_own_bytes(text, tags.get(name, "")) for name, text in given.items()}
    if chess.variant != "chess":
        tags.setdefault("Variant", chess.variant)
    fen = chess.first_fen if record.start is None else chess.fen_of(record.start)
    if fen != chess.first_fen or chess.variant != "chess" or "FEN" in tags:
        tags |= {"SetUp": "1", "FEN": fen}
    header = "".join(f'[{name} "{_escape(value)}"]\n' for name, value in tags.items())
    return f"{header}\n{_wrap([*_movetext(chess, record, original), result])}\n\n"


def _escape(value: str) -> str:
    return re.sub(r"\s", " ", re.sub(r'[\\"]', r"\\\g<0>", value))


def _movetext(chess: ChessGame, record: GameRecord, original: GameText) -> Iterator[str]:
    def notes(played: int) -> list[str]:
        comment = record.comments.get(played, "")
        comment = _with_own_bytes(comment, original.comments.get(played, ""))
        braces = ["{" + comment.replace("}", ")") + "}"] if comment else []  # PGN has no escape.
        return [*original.glyphs.get(played, ()), *braces, *original.variations.get(played, ())]

    yield from notes(0)
    for played, (state, after) in enumerate(itertools.pairwise(replay(record))):
        number = chess.position_of(state).move_number
        move = chess.san_of(state, record.actions[played], after)
        if state.player == 0:
            yield f"{number}. {move}"
        else:
            yield f"{number}... {move}" if notes(played) or not played else move
        yield from notes(played + 1)


def _wrap(words: Iterable[str]) -> str:
    """Joins moves and notes into lines. A note is never broken, so that it reads back the same."""
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) < LINE_LENGTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)
