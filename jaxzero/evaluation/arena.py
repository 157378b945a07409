"""Matches of an agent against opponents, or alone, many games at once."""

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
from jaxzero.evaluation.pools import Results, match_batch, play_pools

MAX_GAMES = 1_000_000
Z_95 = 1.959964


@dataclasses.dataclass(frozen=True)
class SeatResult:
    """The part of a match that the first agent played from one seat."""

    games: int
    wins: int
    draws: int
    losses: int
    mean_return: float
    score: float


@dataclasses.dataclass(frozen=True)
class Match:
    """A result, from the first agent's side. Intervals are 95%, and count `independent_games`.

    A win is a return above the opponent's, or above 0 in a one-player game.
    """

    games: int
    wins: int
    draws: int
    losses: int
    mean_return: float
    return_interval: tuple[float, float]
    """By the normal approximation, over pairs of games with the seats swapped."""
    score: float
    """A point for a win and half for a draw, per game."""
    score_interval: tuple[float, float]
    """Wilson's. With draws it is wider than it need be."""
    truncated: int
    """Games that hit the move limit, scored as they stood."""
    distinct_games: int
    """Games that differ in the agent's seat, or in a position or a move."""
    statistics: dict[str, float]
    """The means of the game's own `statistics`."""
    independent_games: int = 0
    """All of them; but where nothing is random after the opening, a repeated game counts once."""
    by_seat: tuple[SeatResult, ...] = ()
    """For each seat that the agent had, the first mover's first."""


def play_match(
    env: Env,
    agent: Agent,
    opponent: Agent | None,
    games: int,
    key: Array,
    *,
    opening_moves: int = 0,
) -> Match:
    """Plays `games` games, with `agent` moving first in half of them (and in the odd one).

    The two games of a pair swap seats, and have the same cards or dice.

    Args:
        opponent: `None` in a one-player game.
        opening_moves: start each game with this many random moves, the same for both seatings.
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
    """As `play_match` against each of `opponents`, all at once and on the same deals."""
    others = [other for each in opponents for other in seated(env, agent, each)[1:]]
    _require_games(games)
    if not 0 <= opening_moves < env.max_moves:
        raise UserError(f"opening_moves is {opening_moves}; it must be 0 to {env.max_moves - 1}")
    if not opponents:
        return []
    agent, *others = map(with_params_on_device, [agent, *others])
    if not isinstance(env, Emulator):
        results = play_pools(env, [agent, *others], games, key, opening_moves)
    elif opening_moves:
        raise UserError(f"{env.name} is an emulator, which takes no opening_moves; give none")
    else:
        results = take_rows(play_emulated(env, agent, games, key), np.newaxis)
    rows = range(len(opponents)) if others else [0] * len(opponents)
    return [_summary(env, take_rows(results, row)) for row in rows]


def usual_opening_moves(env: Env) -> int:
    """Enough random moves to vary the games of two agents. Chance, if there is any, does that."""
    return 0 if has_chance(env) or env.num_players == 1 else min(env.max_moves // 4, 4)


def require_playable(env: Env, players: Sequence[Agent], games: int) -> None:
    """Raises now the `UserError` that matches of this size would. Weights may be mere shapes."""
    _require_games(games)
    for player in players:
        require_room_to_act(env, player, match_batch(env, players, games))


def _require_games(games: int) -> None:
    if not 1 <= games <= MAX_GAMES:
        raise UserError(f"games is {games}; it must be from 1 to {MAX_GAMES}")


def _summary(env: Env, results: Results) -> Match:
    returns, seats = results.returns, env.num_players
    lead = returns if env.zero_sum else returns - results.rival_returns
    whole, independent = _tally(returns, lead), _independent_games(env, results)
    games, mean = whole.games, whole.mean_return
    by_pair = np.bincount(np.arange(games) // seats, returns - mean)
    # One pair has no spread, and gives 0.
    radius = Z_95 * float(np.linalg.norm(by_pair)) / math.sqrt(games * independent)
    return Match(
        **dataclasses.asdict(whole),
        return_interval=(mean - radius, mean + radius),
        score_interval=wilson_interval(whole.score, independent),
        truncated=int(results.truncated.sum()),
        distinct_games=len(set(results.records)),
        statistics={name: float(each.mean()) for name, each in results.statistics.items()},
        independent_games=independent,
        by_seat=tuple(_tally(returns[s::seats], lead[s::seats]) for s in range(min(seats, games))),
    )


def _tally(returns: np.ndarray, lead: np.ndarray) -> SeatResult:
    games, wins, losses = len(lead), int(np.sum(lead > 0)), int(np.sum(lead < 0))
    score = (games + wins - losses) / (2 * games)
    return SeatResult(games, wins, games - wins - losses, losses, float(returns.mean()), score)


def _independent_games(env: Env, results: Results) -> int:
    """An agent does not say whether it is random. It shows that, if one start leads to two games.

    Random agents that happen to repeat a game have still drawn a new sample.
    """
    starts = len(set(results.starts))
    games = len(set(zip(results.starts, results.records, results.returns, strict=True)))
    return starts if starts == games and not has_chance(env) else len(results.returns)


def seated(env: Env, agent: Agent, opponent: Agent | None) -> list[Agent]:
    players = [agent] if opponent is None else [agent, opponent]
    if env.num_players != len(players):
        fix = {1: "give no opponent", 2: "give an opponent"}.get(env.num_players, "choose another")
        raise UserError(f"{env.name} is a {env.num_players}-player game; {fix}")
    return players


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    weight = Z_95**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)
