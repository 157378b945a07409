"""Reads and writes files of game records, in the format that a file's suffix names."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxzero._utils.files import writing_atomically
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.chess_notations import chess_game_of
from jaxzero.games.notations import board_game_of
from jaxzero.games.registry import given_env
from jaxzero.records.base import GameRecord
from jaxzero.records.pgn import encode_pgn, read_pgn
from jaxzero.records.plain import encode_plain, read_plain
from jaxzero.records.sgf import encode_sgf, read_sgf


class Format(NamedTuple):
    """A kind of file that holds games."""

    holds: Callable[[Env], bool]
    """Returns whether the format can hold records of a game."""
    read: Callable[[Path, Env | None], Sequence[GameRecord]]
    """Returns the games in a file, and refuses any that is not of the given game."""
    encode: Callable[[Sequence[GameRecord]], bytes]
    """Returns the contents of a file with these games."""


FORMATS: dict[str, Format] = {
    ".sgf": Format(lambda env: board_game_of(env) is not None, read_sgf, encode_sgf),
    ".pgn": Format(lambda env: chess_game_of(env) is not None, read_pgn, encode_pgn),
    ".jsonl": Format(lambda env: chess_game_of(env) is None, read_plain, encode_plain),
}
"""The formats by their suffixes. A game's usual format is the first that can hold it."""


def suffixes_for(env: Env) -> list[str]:
    """Returns the suffixes of the formats that can hold records of `env`, the usual one first."""
    return [suffix for suffix, each in FORMATS.items() if each.holds(env)]


def read_games(path: str | Path, env: str | Env | None = None) -> list[GameRecord]:
    """Reads the main line of every game in a file.

    Args:
        path: An SGF file (`.sgf`), a PGN file (`.pgn`) or a file in the plain format (`.jsonl`).
        env: The game that the records must be of. By default it is the one that the file names,
            which must then be built in.

    Returns:
        The games, in the order of the file.

    Raises:
        UserError: If the file is malformed, has an illegal move, or holds another game than `env`.
    """
    return list(open_games(Path(path), given_env(env)))


def open_games(path: Path, env: Env | None) -> Sequence[GameRecord]:
    """Returns a file's games. A format may put off reading each one until it is asked for."""
    if not (records := _format_of(path, env).read(path, env)):
        raise UserError(f"{path} holds no games; check the path")
    return records


def write_games(path: str | Path, records: Iterable[GameRecord]) -> None:
    """Writes games to a file, which replaces any that is there only once it is complete.

    Args:
        path: The file, whose suffix chooses the format: `.sgf`, `.pgn` or `.jsonl`.
        records: The games.

    Raises:
        UserError: If that format cannot hold these games, or if a record has a fault.
    """
    if isinstance(records, GameRecord):
        raise UserError("records is one game; give a list of them")
    path, records = Path(path), list(records)
    for record in records:
        _require_consistent(record)
        _format_of(path, record.env)
    contents = _format_of(path, None).encode(records)
    with writing_atomically(path) as draft:
        draft.write_bytes(contents)


def _require_consistent(record: GameRecord) -> None:
    """Refuses what no format could read back. Each format checks the moves itself."""
    if not isinstance(env := record.env, Env):
        raise UserError(f"a record's env is a {type(env).__name__}; give it make_env's result")
    for name, by_seat in (("players", record.players), ("result", record.result)):
        if by_seat is not None and len(by_seat) not in (0, env.num_players):
            raise UserError(f"a record's {name} must have an entry for each seat of {env.name}")
    if strays := record.comments.keys() - range(len(record.actions) + 1):
        raise UserError(
            f"a record of {len(record.actions)} moves has a comment at {strays.pop()!r}; "
            "give each by the number of moves before it"
        )


def _format_of(path: Path, env: Env | None) -> Format:
    suffixes = list(FORMATS) if env is None else suffixes_for(env)
    if path.suffix.lower() not in suffixes:
        games = "games" if env is None else f"games of {env.name}"
        raise UserError(f"{path} cannot hold {games}; give a {' or '.join(suffixes)} file")
    return FORMATS[path.suffix.lower()]
