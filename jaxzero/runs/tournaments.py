"""Everyone against everyone, with Elo ratings."""

import dataclasses
import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import Env
from jaxzero.evaluation.arena import Match, play_matches, usual_opening_moves
from jaxzero.evaluation.ratings import elo_ratings
from jaxzero.runs.entrants import Entrant, Entries, enter
from jaxzero.viz.figures import saved
from jaxzero.viz.ratings import plot_ratings


@dataclasses.dataclass(frozen=True)
class Rating:
    agent: str
    elo: float
    """The entrants' mean is 0."""
    elo_interval: tuple[float, float]
    """95%, for its lead over that mean."""
    games: int
    score: float
    """A point for a win and half for a draw, per game."""
    mean_return: float
    run: str | None
    """For a trained agent: its folder or file, and the `seconds` for which it had trained."""
    seconds: float | None


@dataclasses.dataclass(frozen=True)
class Tournament:
    ratings: list[Rating]
    """The strongest first."""
    matches: dict[tuple[str, str], Match] = dataclasses.field(repr=False)
    """Each pairing once, from the first one's side."""

    def plot(self, file: str | Path | None = None) -> Any:
        """A matplotlib figure: each run's strength over time, if its snapshots played."""
        courses: dict[str, dict[float, Any]] = {}
        others = {}
        for each in self.ratings:
            band = each.elo, *each.elo_interval
            if each.run and sum(other.run == each.run for other in self.ratings) > 1:
                courses.setdefault(each.run, {})[(each.seconds or 0) / 60] = band
            else:
                others[each.agent] = band
        return saved(plot_ratings(courses, others), file)

    def _repr_png_(self) -> bytes:
        return self.plot()._repr_png_()


def tournament(
    agents: Entries,
    *,
    env: str | Env | None = None,
    games: int = 100,
    simulations: int | None = None,
    snapshots: int | None = None,
    opening_moves: int | None = None,
    seed: int = 0,
) -> Tournament:
    """Plays `games` games between each pair of `agents`, with the seats split evenly.

    Args:
        agents: names as `make_agent` takes them, folders of seeds, or runs; or a dict that gives
            each a name, and may hold your own `Agent`s.
        simulations: for every trained agent; by default each one's own.
        snapshots: enter this many of each run's, evenly spread and ending with its last weights.
            By default ten for a run that is alone, and otherwise none.
        opening_moves: random ones, without which two trained agents would repeat one game. By
            default four, or fewer in a short game, and none in a game with chance.
    """
    game, entrants = enter(agents, env, simulations, snapshots)
    if opening_moves is None:
        opening_moves = usual_opening_moves(game)
    names, field = list(entrants), [each.agent for each in entrants.values()]
    matches: dict[tuple[str, str], Match] = {}
    for later, name in enumerate(names, start=1):
        key = jax.random.fold_in(jax.random.key(checked("seed", seed, Whole)), later)
        played = play_matches(
            game, field[later - 1], field[later:], games, key, opening_moves=opening_moves
        )
        matches |= dict(zip(itertools.product([name], names[later:]), played, strict=True))
    if any(match.independent_games <= 2 < games for match in matches.values()):
        logging.getLogger("jaxzero").warning(
            "warning: some pairs repeated their games, which count only once; "
            "give more opening moves"
        )
    return Tournament(_ratings(entrants, matches, games), matches)


def _ratings(
    entrants: Mapping[str, Entrant], matches: Mapping[tuple[str, str], Match], games: int
) -> list[Rating]:
    names = list(entrants)
    scores, evidence, returns = np.zeros((3, len(names), len(names)))
    for pair, match in matches.items():
        first, second = map(names.index, pair)
        scores[first, second], scores[second, first] = match.score, 1 - match.score
        evidence[first, second] = evidence[second, first] = match.independent_games
        returns[first, second], returns[second, first] = match.mean_return, -match.mean_return
    (elo, radius), rivals = np.array(elo_ratings(scores * evidence)).tolist(), len(names) - 1
    ratings = [
        Rating(
            agent=name,
            elo=elo[at],
            elo_interval=(elo[at] - radius[at], elo[at] + radius[at]),
            games=games * rivals,
            score=float(scores[at].sum()) / rivals,
            mean_return=float(returns[at].sum()) / rivals,
            run=entrant.run,
            seconds=entrant.seconds,
        )
        for at, (name, entrant) in enumerate(entrants.items())
    ]
    return sorted(ratings, key=lambda rating: -rating.elo)
