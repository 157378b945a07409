"""Round-robin tournaments, with Elo ratings."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import jax
import numpy as np

from jaxzero.agents.outside import EngineConfig
from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import Env
from jaxzero.errors import EngineError
from jaxzero.evaluation.arena import Arena, Match, usual_opening_moves
from jaxzero.evaluation.openings import OpeningRule
from jaxzero.evaluation.ratings import elo_ratings
from jaxzero.runs.entrants import Entrant, Entries, make_entrants
from jaxzero.runs.user_algorithms import GivenAlgorithms, resolve_algorithms
from jaxzero.viz.curves import AXIS_LABELS, Axis, axis_named
from jaxzero.viz.figures import render_png, save_figure
from jaxzero.viz.ratings import Band, plot_ratings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True)
class Rating:
    """One agent's result in a tournament.

    Attributes:
        agent: The agent's name.
        elo: Its Elo rating. The mean over the entrants is 0.
        elo_interval: The 95% confidence interval for its lead over that mean.
        games: How many games it played. With three or more players, this and the next two count
            only the games in which it had one seat.
        score: Its points per game and opponent: 1 for finishing ahead, and 0.5 for a tie.
        mean_return: Its mean return per game.
        run: The folder or file of a trained agent, and otherwise `None`.
        seconds: How long a trained agent had trained.
        env_steps: How many environment steps a trained agent had trained for.
        updates: How many gradient updates a trained agent had made.
    """

    agent: str
    elo: float
    elo_interval: tuple[float, float]
    games: int
    score: float
    mean_return: float
    run: str | None
    seconds: float | None
    env_steps: int | None = None
    updates: int | None = None


@dataclasses.dataclass(frozen=True)
class Tournament:
    """The result of `tournament`. In a notebook it draws itself, as `plot` does.

    Attributes:
        ratings: A rating for each agent, with the strongest first.
        matches: The match of each pair of names, once, from the first agent's side. With more
            than two players the second takes all other seats, and so each pair has two matches.
    """

    ratings: list[Rating]
    matches: dict[tuple[str, str], Match] = dataclasses.field(repr=False)

    def plot(self, file: str | Path | None = None, *, against: Axis = "minutes") -> "Figure":
        """Plots the ratings with their confidence intervals.

        A run whose snapshots played is a curve over its training, and every other agent is then a
        horizontal line. If no snapshots played, the figure is a ranked list.

        Args:
            file: Where to save the figure, if anywhere. The suffix chooses the format.
            against: The x-axis of the curves: `"minutes"`, `"env_steps"` or `"updates"`.

        Returns:
            A matplotlib figure.
        """
        axis = axis_named(against, ("minutes", "env_steps", "updates"))
        curves: dict[str, list[tuple[float, Band]]] = {}
        levels = {}
        by_training = sorted(self.ratings, key=lambda rating: rating.seconds or 0)
        for rating in self.ratings:
            if rating.run and sum(other.run == rating.run for other in self.ratings) > 1:
                curves[rating.run] = [
                    (_training_behind(each, axis), Band(each.elo, *each.elo_interval))
                    for each in by_training
                    if each.run == rating.run
                ]
            else:
                levels[rating.agent] = Band(rating.elo, *rating.elo_interval)
        return save_figure(plot_ratings(curves, levels, AXIS_LABELS[axis]), file)

    def _repr_png_(self) -> bytes:
        return render_png(self.plot())


def tournament(
    agents: Entries,
    *,
    env: str | Env | None = None,
    games: int = 100,
    simulations: int | None = None,
    snapshots: int | None = None,
    opening_moves: int | None = None,
    seed: int = 0,
    algorithm: GivenAlgorithms | None = None,
    opening_region: int | None = None,
    engine: EngineConfig | None = None,
) -> Tournament:
    """Plays every agent against every other, and fits Elo ratings to the results.

    A rating predicts who finishes ahead of whom. With more than two players, each agent of a pair
    plays a match alone against copies of the other. If the players' interests partly agree, compare
    their mean returns too.

    Args:
        agents: Names as `make_agent` takes them, `Run`s, or folders of seeds or of a sweep, which
            enter all their runs. A dict gives each agent a name, and may hold your own `Agent`s.
        env: The game. It is needed if it is your own, or if all the agents are bots.
        games: How many games each match has, with the seats split evenly.
        simulations: The search budget of every trained agent. By default each has its own, and
            with 0 the raw networks play.
        snapshots: How many of each run's snapshots to enter, evenly spread and ending with its last
            weights. The default is ten for a run that is alone, and otherwise none.
        opening_moves: How many random moves start each game. Without them, two trained agents would
            repeat one game. The default is four, or fewer in a short game, and none in a game with
            chance.
        seed: The seed of the openings, the chance events and the agents' random choices.
        algorithm: Your own algorithm as `load` takes it, or a list of several. Each is used only
            for the runs that need it.
        opening_region: In a game whose actions are cells, the side of the central square in which
            the random moves are made.
        engine: How many processes each outside engine gets, and how long it may think.

    Returns:
        The ratings, and the result of every match.

    Raises:
        UserError: If there are fewer than 2 or more than 64 agents, or if they do not all play the
            same game, which must have two or more players.
        EngineError: If an outside engine fails. The error holds the finished games' results.

    Example:
        >>> import jaxzero as jz
        >>> result = jz.tournament(["random", "minimax:2"], env="tic-tac-toe", games=20)
        >>> [rating.agent for rating in result.ratings]
        ['minimax:2', 'random']
    """
    algorithms = resolve_algorithms(algorithm)
    game, entrants = make_entrants(agents, env, simulations, snapshots, algorithms, engine)
    round_robin = RoundRobin(game, entrants, games, opening_moves, opening_region)
    try:
        return round_robin.play(checked("seed", seed, Whole))
    except EngineError as error:
        error.matches = round_robin.matches()
        raise


class RoundRobin:
    """The matches of a tournament, whose finished games outlast an interruption."""

    def __init__(
        self,
        env: Env,
        entrants: Mapping[str, Entrant],
        games: int,
        opening_moves: int | None,
        opening_region: int | None,
    ) -> None:
        moves = usual_opening_moves(env) if opening_moves is None else opening_moves
        opening, names = OpeningRule(moves, opening_region), list(entrants)
        self._entrants, self._games, self._seats = entrants, games, env.num_players
        self._rivals = {
            name: (names[:place] if env.num_players > 2 else []) + names[place + 1 :]
            for place, name in enumerate(names)
        }
        self._arenas = {
            name: Arena(
                env, entrants[name].agent, [entrants[x].agent for x in rivals], games, opening
            )
            for name, rivals in self._rivals.items()
        }

    def play(self, seed: int) -> Tournament:
        """Plays each entrant against its rivals, and fits the ratings."""
        for number, arena in enumerate(self._arenas.values(), start=1):
            arena.play(jax.random.fold_in(jax.random.key(seed), number))
        matches = self.matches()
        if any(match.independent_games <= self._seats < self._games for match in matches.values()):
            logging.getLogger("jaxzero").warning(
                "warning: some pairs repeated their games, which count only once; "
                "give more opening moves"
            )
        return Tournament(_fit_ratings(self._entrants, matches, self._games), matches)

    def matches(self) -> dict[tuple[str, str], Match]:
        """Returns the result so far of each pair that has finished a game."""
        return {
            (name, self._rivals[name][rival]): match
            for name, arena in self._arenas.items()
            for rival, match in arena.matches().items()
        }


def _training_behind(rating: Rating, axis: str) -> float:
    if axis == "minutes":
        return (rating.seconds or 0) / 60
    return (rating.env_steps if axis == "env_steps" else rating.updates) or 0


def _fit_ratings(
    entrants: Mapping[str, Entrant], matches: Mapping[tuple[str, str], Match], games: int
) -> list[Rating]:
    names = list(entrants)
    scores, points, returns = np.zeros((3, len(names), len(names)))
    for pair, match in matches.items():
        first, second = map(names.index, pair)
        points[first, second] += match.score * match.independent_games
        points[second, first] += (1 - match.score) * match.independent_games
        scores[first, second], returns[first, second] = match.score, match.mean_return
        if pair[::-1] not in matches:
            scores[second, first], returns[second, first] = 1 - match.score, match.opponent_return
    elo, radius = np.array(elo_ratings(points)).tolist()
    rivals = len(names) - 1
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
            env_steps=entrant.env_steps,
            updates=entrant.updates,
        )
        for at, (name, entrant) in enumerate(entrants.items())
    ]
    return sorted(ratings, key=lambda rating: -rating.elo)
