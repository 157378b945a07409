"""Plays a match's games, which wait in a pool on the host until their player takes a batch."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import concatenated, take_rows
from jaxzero.agents.base import Agent, legal_actions
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, ChanceStreams, Games, TimeStep
from jaxzero.envs.faults import REWARD, require_no_fault, require_valid_timestep
from jaxzero.evaluation.device_batches import batch_size, observation_bytes
from jaxzero.games.registry import may_have_faults
from jaxzero.search.faults import faults_in_trees

POOL_BATCHES = 8
"""The number of batches of games that are in progress together, for each seat."""


class GameResults(NamedTuple):
    """The result of each game in a match. Every array is `[games]`."""

    returns: np.ndarray
    """The return of the agent that is being evaluated."""
    opponent_returns: np.ndarray
    """The opponent's return, or zeros in a one-player game."""
    truncated: np.ndarray
    """Whether the game reached the move limit."""
    game_hashes: np.ndarray
    """A hash of the agent's seat and of all the game's observations and actions."""
    start_hashes: np.ndarray
    """A hash of the agent's seat and the game's first observation."""
    statistics: dict[str, np.ndarray]
    """The agent's figures from `Env.statistics`."""


def match_batch_size(env: Env, players: Sequence[Agent], games: int) -> int:
    """Returns how many positions each player gets in one call, in a match of `games` games."""
    openings = math.ceil(games / env.num_players)
    batches = math.ceil(openings / batch_size(env, openings, players))
    return math.ceil(openings / batches)


def extend_hashes(hashes: np.ndarray, now: TimeStep, actions: np.ndarray | int = 0) -> np.ndarray:
    """Returns the games' `hashes` `[N]` after one more observation and action in each.

    The batch `now` may be padded, in which case only its first `N` rows are used.
    """
    observation_hashes = np.array([hash(row) for row in observation_bytes(now.observation)])
    return hashes * 1_000_003 + (actions + observation_hashes)[: len(hashes)]


def play_pools(
    env: Env, players: list[Agent], games: int, key: Array, opening_moves: int
) -> GameResults:
    """Plays `games` games between the first of `players` and each of the others.

    Returns:
        Results with leaves `[opponents, games]`, or `[1, games]` in a one-player game.
    """
    batched, seats, opponents = BatchedEnv(env), env.num_players, max(len(players) - 1, 1)
    batch, parts = match_batch_size(env, players, games), []
    pool_size = POOL_BATCHES * batch * seats
    for first in range(0, games, pool_size):
        count = min(games - first, pool_size)
        start_key, play_key = jax.random.split(jax.random.fold_in(key, first))
        keys = jax.random.split(start_key, math.ceil(count / seats / batch))
        openings = [_make_openings(batched, batch, opening_moves, each) for each in keys]
        opponent, game = np.divmod(np.arange(opponents * count), count)
        opening, seat = np.divmod(game, seats)
        pool, streams = take_rows(concatenated(openings), opening)
        results = _play_pool(batched, players, pool, streams, seat, 1 + opponent, batch, play_key)
        parts.append(jax.tree.map(lambda x: x.reshape(opponents, -1), results))
    return concatenated(parts, axis=1)


def _play_pool(
    batched: BatchedEnv,
    players: list[Agent],
    pool: Games,
    streams: ChanceStreams,
    seat: np.ndarray,
    opponent: np.ndarray,
    batch: int,
    key: Array,
) -> GameResults:
    """Plays every game of `pool` to its end, in place, and returns the first player's results.

    Each player gets batches of only those games in which it is to move. So it spends no time on
    its opponent's turns, nor on finished games while the longest one ends.

    Args:
        batched: The game.
        players: The agent that is being evaluated, and then its opponents.
        pool: The games, as NumPy arrays with leaves `[N, ...]`.
        streams: Each game's random numbers for chance.
        seat: The seat of `players[0]` in each game, `[N]`.
        opponent: The index in `players` of each game's opponent, `[N]`.
        batch: The number of positions in each call of an agent.
        key: The random key for the agents.
    """
    env, count = batched.env, len(seat)
    games_of = [np.flatnonzero((side == 0) | (opponent == side)) for side in range(len(players))]
    carries = [
        take_rows(player.init(batch), rows % batch)
        for player, rows in zip(players, games_of, strict=True)
    ]
    returns, game_hashes = np.array(pool.state.rewards, float), seat.astype(np.int64)
    start_hashes, begun = game_hashes.copy(), np.zeros(count, bool)
    while not pool.state.finished.all():
        for side, player in enumerate(players):
            side_to_move = np.where(pool.state.player == seat, 0, opponent)
            waiting = np.flatnonzero(~pool.state.finished & (side_to_move == side))
            for start in range(0, len(waiting), batch):
                rows = waiting[start : start + batch]
                padded = np.resize(rows, batch)  # With one batch size, a player compiles once.
                carry_rows = np.searchsorted(games_of[side], padded)
                games, own_streams = take_rows((pool, streams), padded)
                carry = take_rows(carries[side], carry_rows)
                key, act_key, now = _observe(batched, games, key)
                require_valid_timestep(env, now)
                decision, carry = player.act(player.params, carry, act_key, now)
                if decision.tree is not None and may_have_faults(env):
                    require_no_fault(env, _faults_in_trees(env, decision.tree, now.moves))
                actions = legal_actions(decision, now)
                on_device = Games(now.state, now.moves)
                _set_rows((pool, streams), rows, _advance(batched, on_device, actions, own_streams))
                _set_rows(carries[side], carry_rows[: len(rows)], carry)
                returns[rows] += pool.state.rewards[rows]
                if not begun[rows].all():
                    first_hashes = extend_hashes(start_hashes[rows], now)
                    start_hashes[rows] = np.where(begun[rows], start_hashes[rows], first_hashes)
                    begun[rows] = True
                game_hashes[rows] = extend_hashes(game_hashes[rows], now, actions)
    require_no_fault(env, REWARD * ~np.isfinite(returns))
    every_game = np.arange(count)
    return GameResults(
        returns=returns[every_game, seat],
        opponent_returns=returns[every_game, 1 - seat] if env.num_players == 2 else np.zeros(count),
        truncated=np.asarray(pool.state.truncated),
        game_hashes=game_hashes,
        start_hashes=start_hashes,
        statistics=take_rows(_statistics(batched, pool), (every_game, seat)),
    )


def _set_rows(tree: PyTree, rows: np.ndarray, batch: PyTree) -> None:
    """Writes `batch`, less any padding at its end, into those `rows` of the host arrays `tree`."""
    for whole, part in zip(jax.tree.leaves(tree), jax.tree.leaves(batch), strict=True):
        whole[rows] = np.asarray(part)[: len(rows)]


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _make_openings(
    batched: BatchedEnv, batch: int, random_moves: int, key: Array
) -> tuple[Games, ChanceStreams]:
    games_key, streams_key = jax.random.split(key)
    streams = ChanceStreams(jax.random.bits(streams_key, (batch, 2)), jnp.zeros(batch, int))
    return batched.after_random_moves(games_key, batch, random_moves), streams


@functools.partial(jax.jit, static_argnums=0)
def _observe(batched: BatchedEnv, games: Games, key: Array) -> tuple[Array, Array, TimeStep]:
    key, act_key = jax.random.split(key)
    return key, act_key, batched.observe(games)


@functools.partial(jax.jit, static_argnums=0)
def _statistics(batched: BatchedEnv, games: Games) -> dict[str, Array]:
    return jax.vmap(batched.env.statistics)(games.state)


_advance = jax.jit(BatchedEnv.advance_by, static_argnums=0)
_faults_in_trees = jax.jit(faults_in_trees, static_argnums=0)
