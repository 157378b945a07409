"""Tells the user of each game that an engine has finished."""

import collections
import sys
from collections.abc import Sequence

import numpy as np

from jaxzero.evaluation.arena import Arena
from jaxzero.evaluation.pools import FinishedGames

OUTCOMES = {1: "won", 0: "drawn", -1: "lost"}


class GameLog:
    """Follows the matches of `arena`, whose agent and then whose opponents have these `names`."""

    def __init__(self, arena: Arena, names: Sequence[str | None]) -> None:
        self._arena, self._names = arena, names
        self._tallies: dict[int, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )

    def add(self, games: FinishedGames) -> None:
        """Takes note of some games that have just ended."""
        if len(self._arena.players) > 1:
            agent, opponent = self._arena.players[0], self._arena.players[1 + games.opponents[0]]
            if agent.engine or opponent.engine:
                for row in range(len(games.numbers)):
                    self._print_game(games, row)

    def _print_game(self, games: FinishedGames, row: int) -> None:
        opponent, outcome = games.opponents[row], OUTCOMES[np.sign(games.results.returns[row])]
        tally = self._tallies[opponent]
        tally[outcome] += 1
        how = " by resignation" if games.resigned[row] else ""
        if games.results.truncated[row]:
            how = " at the move limit"
        so_far = ", ".join(f"{tally[each]} {each}" for each in OUTCOMES.values())
        print(
            f"game {games.numbers[row] + 1} of {self._arena.games} against "
            f"{self._names[1 + opponent]}: {outcome}{how} ({so_far})",
            file=sys.stderr,
            flush=True,
        )
