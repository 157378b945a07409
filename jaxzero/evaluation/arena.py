"""Plays matches of many games at once, and summarises them with confidence intervals."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
from jax import Array

from jaxzero._utils.trees import concatenated, take_rows
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.emulator import Emulator
from jaxzero.errors import EngineError, UserError
from jaxzero.evaluation.device_batches import require_room_to_act, with_params_on_device
from jaxzero.evaluation.episodes import play_emulated
from jaxzero.evaluation.openings import OpeningRule
from jaxzero.evaluation.pools import FinishedGames, GameResults, match_batch_size, play_pools

MAX_GAMES = 1_000_000
Z_95 = 1.959964
"""The radius of a normal distribution's central 95% interval, in standard deviations."""


@dataclasses.dataclass(frozen=True)
class SeatResult:
    """The result of the games that the agent played from one seat. The fields are as in `Match`."""

    games: int
    wins: int
    draws: int
    losses: int
    mean_return: float
    score: float


@dataclasses.dataclass(frozen=True)
class Match:
    """The result of a match, from the point of view of the agent and not of its opponent.

    A win is a return above every opponent's, or above 0 in a one-player game, and a draw is a tie
    for the highest. The confidence intervals are 95% intervals, and take `independent_games` as
    the sample size.
    """

    games: int
    """The number of games played."""
    wins: int
    """The number of games that the agent won."""
    draws: int
    """The number of games that were drawn."""
    losses: int
    """The number of games that the agent lost."""
    mean_return: float
    """The agent's mean undiscounted return per game."""
    return_interval: tuple[float, float]
    """The interval for `mean_return`, by the normal approximation over the openings or deals."""
    score: float
    """The mean points per game and opponent: 1 for finishing ahead of it, and 0.5 for a tie.

    Equal agents score 0.5, however many players there are.
    """
    score_interval: tuple[float, float]
    """The Wilson interval for `score`. It is conservative when there are draws."""
    truncated: int
    """The number of games that reached the move limit. They are scored by their returns so far."""
    distinct_games: int
    """The number of games that differ in the agent's seat, in a position or in an action."""
    statistics: dict[str, float]
    """The mean of each figure that `Env.statistics` gives for the agent."""
    independent_games: int = 0
    """The number of games, with repeats counted once if nothing is random after the opening."""
    by_seat: tuple[SeatResult, ...] = ()
    """The result for each seat that the agent had, starting with the seat that moves first."""
    win_share: float = 0.0
    """The share of the games that the agent won. A draw is not a win."""
    win_interval: tuple[float, float] = (0.0, 1.0)
    """The Wilson interval for `win_share`."""
    opponent_return: float = 0.0
    """The mean undiscounted return of the opponent, over all of its seats."""


def play_match(
    env: Env,
    agent: Agent,
    opponent: Agent | None,
    games: int,
    key: Array,
    *,
    opening_moves: int = 0,
    opening_region: int | None = None,
) -> Match:
    """Plays a match between two agents, or plays episodes of a one-player game.

    `agent` takes each seat in turn, from the first, with the same cards or dice. `opponent` takes
    all the other seats, and has a separate memory in each.

    Args:
        env: The game to play.
        agent: The agent whose result is reported.
        opponent: The other agent, or `None` in a one-player game.
        games: The number of games, from 1 to 1,000,000.
        key: The random key for the openings, for chance and for the agents.
        opening_moves: The number of random moves that start each game. They are the same in
            each seat. Without any, two deterministic agents repeat one game for each seat.
        opening_region: In a game whose actions are cells, the side of the central square in which
            the random moves are made, as long as one of its cells is legal.

    Returns:
        The wins, draws, losses and mean return of `agent`, with confidence intervals.

    Raises:
        UserError: If the number of agents does not suit the game, if `games` or `opening_moves`
            is out of range, or if an agent chooses an illegal action.
        EngineError: If an outside engine fails. The error holds the finished games' results.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> env = jz.make_env("tic-tac-toe")
        >>> agent, opponent = jz.make_agent("minimax:2", env), jz.make_agent("random", env)
        >>> match = jz.play_match(env, agent, opponent, games=100, key=jax.random.key(0))
        >>> match.games, match.wins > match.losses
        (100, True)
    """
    [match] = play_matches(
        env,
        agent,
        [opponent],
        games,
        key,
        opening_moves=opening_moves,
        opening_region=opening_region,
    )
    return match


def play_matches(
    env: Env,
    agent: Agent,
    opponents: Sequence[Agent | None],
    games: int,
    key: Array,
    *,
    opening_moves: int = 0,
    opening_region: int | None = None,
) -> list[Match]:
    """Plays a match against each of several opponents, as `play_match` does against one.

    The matches are played together, and have the same openings, cards and dice.

    Args:
        env: The game to play.
        agent: The agent whose results are reported.
        opponents: The other agents, or `[None]` in a one-player game.
        games: The number of games in each match, from 1 to 1,000,000.
        key: The random key for the openings, for chance and for the agents.
        opening_moves: The number of random moves that start each game.
        opening_region: The side of the central square in which those moves are made.

    Returns:
        One `Match` for each opponent, in the same order.

    Raises:
        UserError: In the same cases as `play_match`.
    """
    arena = Arena(env, agent, opponents, games, OpeningRule(opening_moves, opening_region))
    try:
        arena.play(key)
    except EngineError as error:
        error.matches = arena.matches()
        raise
    return list(arena.matches().values())


class Arena:
    """One agent's matches against some opponents, whose finished games outlast an interruption.

    The arguments are those of `play_matches`. With `keep_moves`, `finished` has the games' moves.
    """

    def __init__(
        self,
        env: Env,
        agent: Agent,
        opponents: Sequence[Agent | None],
        games: int,
        opening: OpeningRule,
        *,
        keep_moves: bool = False,
    ) -> None:
        rivals = [rival for opponent in opponents for rival in seated(env, agent, opponent)[1:2]]
        _require_games_in_range(games)
        opening.check(env)
        if opponents and opening.moves and isinstance(env, Emulator):
            raise UserError(
                f"{env.name} is an emulator, which takes no opening_moves; set them to 0"
            )
        self.env, self.games, self.players = env, games, [agent, *rivals]
        self._opening, self._keep_moves, self._match_count = opening, keep_moves, len(opponents)
        self._finished: list[FinishedGames] = []

    def play(self, key: Array, on_finished: Callable[[FinishedGames], None] | None = None) -> None:
        """Plays the matches, and calls `on_finished` with each batch of games that has ended."""

        def report(games: FinishedGames) -> None:
            self._finished.append(games)
            if on_finished is not None:
                on_finished(games)

        if not self._match_count:
            return
        env, count, players = self.env, self.games, list(map(with_params_on_device, self.players))
        if isinstance(env, Emulator):
            results, zeros = play_emulated(env, players[0], count, key), np.zeros(count, int)
            report(FinishedGames(zeros, np.arange(count), results, zeros > 0, np.full(count, None)))
        else:
            play_pools(env, players, count, key, self._opening, report, self._keep_moves)

    def finished(self) -> FinishedGames | None:
        """Returns the games that have ended, by opponent and then by number, or `None` if none."""
        if not self._finished:
            return None
        games = concatenated(self._finished)
        self._finished = [games]
        return take_rows(games, np.lexsort((games.numbers, games.opponents)))

    def matches(self) -> dict[int, Match]:
        """Returns the result so far of each match that has a finished game, by its index."""
        if (games := self.finished()) is None:
            return {}
        matches = {}
        for index in range(self._match_count):
            # In a one-player game, every `None` among the opponents stands for the same games.
            rows = games.opponents == (index if self.env.num_players > 1 else 0)
            if rows.any():
                matches[index] = _summarise(
                    self.env, *take_rows((games.results, games.numbers), rows)
                )
        return matches


def usual_opening_moves(env: Env) -> int:
    """Returns how many random opening moves vary two agents' games, or 0 if chance does that."""
    return 0 if has_chance(env) or env.num_players == 1 else min(env.max_moves // 4, 4)


def require_playable(env: Env, players: Sequence[Agent], games: int) -> None:
    """Raises `UserError` if a match of this size would be refused, without playing it.

    The agents' params may be shapes in place of arrays.
    """
    _require_games_in_range(games)
    for player in players:
        require_room_to_act(env, player, match_batch_size(env, players, games))


def seated(env: Env, agent: Agent, opponent: Agent | None) -> list[Agent]:
    """Returns one agent for each seat, or raises `UserError` if the game needs another number."""
    if (opponent is None) != (env.num_players == 1):
        fix = "give an opponent" if opponent is None else "give no opponent"
        raise UserError(f"{env.name} is a {env.num_players}-player game; {fix}")
    return [agent] if opponent is None else [agent, *[opponent] * (env.num_players - 1)]


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Returns the 95% Wilson score interval for a proportion `share` seen in `trials` trials."""
    weight = Z_95**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)


def _require_games_in_range(games: int) -> None:
    if not 1 <= games <= MAX_GAMES:
        raise UserError(f"games is {games}; it must be from 1 to {MAX_GAMES}")


def _summarise(env: Env, results: GameResults, numbers: np.ndarray) -> Match:
    returns, (deals, seats) = results.returns, np.divmod(numbers, env.num_players)
    margins = returns[:, None] - results.opponent_returns
    total, independent = _count_outcomes(returns, margins), _count_independent_games(env, results)
    games, mean = total.games, total.mean_return
    deviations = np.bincount(deals, returns - mean)
    # A single deal has no variance, so its interval has a radius of 0.
    radius = Z_95 * float(np.linalg.norm(deviations)) / math.sqrt(games * independent)
    return Match(
        **dataclasses.asdict(total),
        return_interval=(mean - radius, mean + radius),
        score_interval=wilson_interval(total.score, independent),
        truncated=int(results.truncated.sum()),
        distinct_games=len(set(results.game_hashes)),
        statistics={name: float(values.mean()) for name, values in results.statistics.items()},
        independent_games=independent,
        by_seat=tuple(
            _count_outcomes(returns[seats == seat], margins[seats == seat])
            for seat in np.unique(seats)
        ),
        win_share=total.wins / games,
        win_interval=wilson_interval(total.wins / games, independent),
        opponent_return=float(results.opponent_returns.mean()),
    )


def _count_outcomes(returns: np.ndarray, margins: np.ndarray) -> SeatResult:
    """Sums up games from the agent's `returns`, and its leads `[games, opponents]`."""
    narrowest = margins.min(axis=1)
    games, wins, losses = len(margins), int(np.sum(narrowest > 0)), int(np.sum(narrowest < 0))
    score = int(margins.size + np.sign(margins).sum()) / (2 * margins.size)
    return SeatResult(games, wins, games - wins - losses, losses, float(returns.mean()), score)


def _count_independent_games(env: Env, results: GameResults) -> int:
    """Returns the sample size for the confidence intervals.

    An agent does not declare whether it is random, so it counts as random if one start has led to
    two different games. Every game then counts, since a repeat by luck is still a new sample.
    """
    starts = len(set(results.start_hashes))
    games = len(set(zip(results.start_hashes, results.game_hashes, results.returns, strict=True)))
    return starts if starts == games and not has_chance(env) else len(results.returns)
