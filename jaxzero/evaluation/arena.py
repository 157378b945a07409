"""Plays matches of many games at once, and summarises them with confidence intervals."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jax import Array

from jaxzero._utils.trees import take_rows
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.emulator import Emulator
from jaxzero.errors import UserError
from jaxzero.evaluation.device_batches import require_room_to_act, with_params_on_device
from jaxzero.evaluation.episodes import play_emulated
from jaxzero.evaluation.pools import GameResults, match_batch_size, play_pools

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

    A win is a return above the opponent's, or above 0 in a one-player game. Both confidence
    intervals are 95% intervals, and take `independent_games` as the sample size.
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
    """The interval for `mean_return`, by the normal approximation over pairs of swapped seats."""
    score: float
    """The mean points per game, where a win is worth 1 and a draw 0.5."""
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


def play_match(
    env: Env,
    agent: Agent,
    opponent: Agent | None,
    games: int,
    key: Array,
    *,
    opening_moves: int = 0,
) -> Match:
    """Plays a match between two agents, or plays episodes of a one-player game.

    Games are played in pairs that swap the seats and share the same cards or dice. If `games` is
    odd, `agent` moves first in the extra game.

    Args:
        env: The game to play.
        agent: The agent whose result is reported.
        opponent: The other agent, or `None` in a one-player game.
        games: The number of games, from 1 to 1,000,000.
        key: The random key for the openings, for chance and for the agents.
        opening_moves: The number of random moves that start each game. Both games of a pair get
            the same ones. Without any, two deterministic agents repeat the same two games.

    Returns:
        The wins, draws, losses and mean return of `agent`, with confidence intervals.

    Raises:
        UserError: If the number of agents does not suit the game, if `games` or `opening_moves`
            is out of range, or if an agent chooses an illegal action.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> env = jz.make_env("tic-tac-toe")
        >>> agent, opponent = jz.make_agent("minimax:2", env), jz.make_agent("random", env)
        >>> match = jz.play_match(env, agent, opponent, games=100, key=jax.random.key(0))
        >>> match.games, match.wins > match.losses
        (100, True)
    """
    return play_matches(env, agent, [opponent], games, key, opening_moves=opening_moves)[0]


def play_matches(
    env: Env,
    agent: Agent,
    opponents: Sequence[Agent | None],
    games: int,
    key: Array,
    *,
    opening_moves: int = 0,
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

    Returns:
        One `Match` for each opponent, in the same order.

    Raises:
        UserError: In the same cases as `play_match`.
    """
    rivals = [rival for opponent in opponents for rival in seated(env, agent, opponent)[1:]]
    _require_games_in_range(games)
    if not 0 <= opening_moves < env.max_moves:
        raise UserError(f"opening_moves is {opening_moves}; it must be 0 to {env.max_moves - 1}")
    if not opponents:
        return []
    agent, *rivals = map(with_params_on_device, [agent, *rivals])
    if not isinstance(env, Emulator):
        results = play_pools(env, [agent, *rivals], games, key, opening_moves)
    elif opening_moves:
        raise UserError(f"{env.name} is an emulator, which takes no opening_moves; set them to 0")
    else:
        results = take_rows(play_emulated(env, agent, games, key), np.newaxis)
    rows = range(len(opponents)) if rivals else [0] * len(opponents)
    return [_summarise(env, take_rows(results, row)) for row in rows]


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
    players = [agent] if opponent is None else [agent, opponent]
    if env.num_players != len(players):
        fixes = {1: "give no opponent", 2: "give an opponent"}
        fix = fixes.get(env.num_players, "choose a game for one or two players")
        raise UserError(f"{env.name} is a {env.num_players}-player game; {fix}")
    return players


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Returns the 95% Wilson score interval for a proportion `share` seen in `trials` trials."""
    weight = Z_95**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)


def _require_games_in_range(games: int) -> None:
    if not 1 <= games <= MAX_GAMES:
        raise UserError(f"games is {games}; it must be from 1 to {MAX_GAMES}")


def _summarise(env: Env, results: GameResults) -> Match:
    returns, seats = results.returns, env.num_players
    margins = returns if env.zero_sum else returns - results.opponent_returns
    total, independent = _count_outcomes(returns, margins), _count_independent_games(env, results)
    games, mean = total.games, total.mean_return
    pair_deviations = np.bincount(np.arange(games) // seats, returns - mean)
    # A single pair has no variance, so its interval has a radius of 0.
    radius = Z_95 * float(np.linalg.norm(pair_deviations)) / math.sqrt(games * independent)
    return Match(
        **dataclasses.asdict(total),
        return_interval=(mean - radius, mean + radius),
        score_interval=wilson_interval(total.score, independent),
        truncated=int(results.truncated.sum()),
        distinct_games=len(set(results.game_hashes)),
        statistics={name: float(values.mean()) for name, values in results.statistics.items()},
        independent_games=independent,
        by_seat=tuple(
            _count_outcomes(returns[seat::seats], margins[seat::seats])
            for seat in range(min(seats, games))
        ),
    )


def _count_outcomes(returns: np.ndarray, margins: np.ndarray) -> SeatResult:
    games, wins, losses = len(margins), int(np.sum(margins > 0)), int(np.sum(margins < 0))
    score = (games + wins - losses) / (2 * games)
    return SeatResult(games, wins, games - wins - losses, losses, float(returns.mean()), score)


def _count_independent_games(env: Env, results: GameResults) -> int:
    """Returns the sample size for the confidence intervals.

    An agent does not declare whether it is random, so it counts as random if one start has led to
    two different games. Every game then counts, since a repeat by luck is still a new sample.
    """
    starts = len(set(results.start_hashes))
    games = len(set(zip(results.start_hashes, results.game_hashes, results.returns, strict=True)))
    return starts if starts == games and not has_chance(env) else len(results.returns)
