"""Tells the user of each game that an engine has finished, and saves a match's games."""

import collections
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxzero._utils.files import require_new, writing_atomically
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.evaluation.arena import Arena
from jaxzero.evaluation.pools import FinishedGames
from jaxzero.records.base import GameRecord
from jaxzero.records.files import suffixes_for, write_games

OUTCOMES = {1: "won", 0: "drawn", -1: "lost"}
MAX_SAVED_GAMES = 10_000
PLAY_PER_SAVE = 10
"""The file is rewritten after a game only if play has lasted this many times the last writing."""


def require_savable(file: Path, env: Env, games: int) -> None:
    """Raises `UserError` unless `file` is new and can hold that many games of `env`."""
    if env.emulated:
        raise UserError(f"{env.name} is an emulator, whose games cannot be saved; try --video")
    if not 1 <= games <= MAX_SAVED_GAMES:
        raise UserError(
            f"--save-games holds 1 to {MAX_SAVED_GAMES:,} games, not {games:,}; "
            "change --games or --opponent"
        )
    require_new(file, *suffixes_for(env))
    with writing_atomically(file) as draft:  # A folder that is read-only should fail before play.
        draft.touch()
    file.unlink()


class GameLog:
    """Follows an arena's matches while they are played.

    Args:
        arena: The matches. It must keep their moves if there is a `file`.
        names: The names of the agent and then of its opponents.
        file: Where to save the finished games, if anywhere.
    """

    def __init__(self, arena: Arena, names: Sequence[str], file: Path | None) -> None:
        self._arena, self._names, self._file = arena, names, file
        self._outcomes: collections.Counter[tuple[int, str]] = collections.Counter()
        self._is_saved, self._next_save = True, 0.0

    def add(self, games: FinishedGames) -> None:
        """Takes note of some games that have just ended."""
        self._is_saved = False
        if time.monotonic() >= self._next_save:
            self.save()
        agent, *opponents = self._arena.players
        for row, opponent in enumerate(games.opponents.tolist() if opponents else []):
            if agent.engine or opponents[opponent].engine:
                print(self._tally(games, row), file=sys.stderr, flush=True)

    def save(self) -> None:
        """Writes all the games that have ended to the file, by opponent and then by number."""
        if self._file is None or self._is_saved or (games := self._arena.finished()) is None:
            return
        start = time.monotonic()
        write_games(self._file, [self._record(games, row) for row in range(len(games.numbers))])
        end = time.monotonic()
        self._is_saved, self._next_save = True, end + PLAY_PER_SAVE * (end - start)

    def _record(self, games: FinishedGames, row: int) -> GameRecord:
        env, results = self._arena.env, games.results
        sides = [(self._names[0], float(results.returns[row]))]
        if env.num_players > 1:
            name, seat = self._names[1 + games.opponents[row]], games.numbers[row] % env.num_players
            sides += [(name, each) for each in results.opponent_returns[row].tolist()]
            sides = sides[-seat:] + sides[:-seat]
        players, result = zip(*sides, strict=True)
        return GameRecord(
            env, games.moves[row], players=players, result=result, ending=_ending(games, row)
        )

    def _tally(self, games: FinishedGames, row: int) -> str:
        """Counts one game, and returns a line with its result and that of its match so far."""
        opponent, outcome = games.opponents[row], OUTCOMES[np.sign(games.results.returns[row])]
        self._outcomes[opponent, outcome] += 1
        how = f" by {ending}" if (ending := _ending(games, row)) else ""
        so_far = ", ".join(f"{self._outcomes[opponent, each]} {each}" for each in OUTCOMES.values())
        game = f"game {games.numbers[row] + 1} of {self._arena.games}"
        return f"{game} against {self._names[1 + opponent]}: {outcome}{how} ({so_far})"


def _ending(games: FinishedGames, row: int) -> str:
    if games.resigned[row]:
        return "resignation"
    return "move limit" if games.results.truncated[row] else ""
