"""Playing out a match's games, which wait on the host until their mover has a batch of them."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.trees import concatenated, take_rows
from jaxzero.agents.base import Agent, legal_actions
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, ChanceStreams, Games, TimeStep
from jaxzero.envs.faults import REWARD, require_no_fault, require_valid_timestep
from jaxzero.evaluation.batches import hashed_with_move
from jaxzero.evaluation.device_batches import batch_size
from jaxzero.games.registry import may_have_faults
from jaxzero.search.faults import faults_in_trees

POOL_BATCHES = 8
"""Per seat: how many batches of games are in progress together."""


class Results(NamedTuple):
    """Each array `[games]`."""

    returns: np.ndarray
    rival_returns: np.ndarray
    """The opponent's; zeros in a one-player game."""
    truncated: np.ndarray
    records: np.ndarray
    """A hash of each game's seat, positions and moves."""
    starts: np.ndarray
    """A hash of its seat and its first position."""
    statistics: dict[str, np.ndarray]


def match_batch(env: Env, players: Sequence[Agent], games: int) -> int:
    """How many positions each of `players` is handed at once, in a match of this many `games`."""
    openings = math.ceil(games / env.num_players)
    return math.ceil(openings / math.ceil(openings / batch_size(env, openings, players)))


def play_pools(
    env: Env, players: list[Agent], games: int, key: Array, opening_moves: int
) -> Results:
    """`[opponents, games]`, for the first of `players` against each of the rest, or alone."""
    seats, rivals = env.num_players, max(len(players) - 1, 1)
    batch, played = match_batch(env, players, games), []
    for first in range(0, games, size := POOL_BATCHES * batch * seats):
        count, pool_key = min(games - first, size), jax.random.fold_in(key, first)
        start_key, play_key = jax.random.split(pool_key)
        keys = jax.random.split(start_key, math.ceil(count / seats / batch))
        starts = [_start(BatchedEnv(env), batch, opening_moves, each) for each in keys]
        rival, game = np.divmod(np.arange(rivals * count), count)
        opening, seat = np.divmod(game, seats)
        pool, deals = take_rows(concatenated(starts), opening)
        results = _play_out(BatchedEnv(env), players, pool, deals, seat, 1 + rival, batch, play_key)
        played.append(jax.tree.map(lambda x: x.reshape(rivals, -1), results))
    return concatenated(played, axis=1)


def _play_out(
    batched: BatchedEnv,
    players: list[Agent],
    pool: Games,
    deals: ChanceStreams,
    seat: np.ndarray,
    rival: np.ndarray,
    batch: int,
    key: Array,
) -> Results:
    """For the first of `players`, who has a `seat` in each game, against the player `rival`.

    The games are kept on the host. Each player is handed batches of those in which it is to move,
    so it does not think in the other's turns, nor while the longest game ends.
    """
    env, count = batched.env, len(seat)
    own = [np.flatnonzero((side == 0) | (rival == side)) for side in range(len(players))]
    carries = [take_rows(x.init(batch), rows % batch) for x, rows in zip(players, own, strict=True)]
    returns, records = np.array(pool.state.rewards, float), seat.astype(np.int64)
    starts, begun = records.copy(), np.zeros(count, bool)
    while not pool.state.finished.all():
        for side, player in enumerate(players):
            movers = np.where(pool.state.player == seat, 0, rival)
            waiting = np.flatnonzero(~pool.state.finished & (movers == side))
            for start in range(0, len(waiting), batch):
                some = waiting[start : start + batch]
                lanes = np.resize(some, batch)  # One size, so that a player compiles once.
                kept = np.searchsorted(own[side], lanes)
                games, luck = take_rows((pool, deals), lanes)
                carry = take_rows(carries[side], kept)
                key, act_key, now = _observe(batched, games, key)
                require_valid_timestep(env, now)
                decision, carry = player.act(player.params, carry, act_key, now)
                if decision.tree is not None and may_have_faults(env):
                    require_no_fault(env, _faults_in_trees(env, decision.tree, now.moves))
                actions = legal_actions(decision, now)
                uploaded = Games(now.state, now.moves)
                _put((pool, deals), some, _advance(batched, uploaded, actions, luck))
                _put(carries[side], kept[: len(some)], carry)
                returns[some] += pool.state.rewards[some]
                if not begun[some].all():
                    first = hashed_with_move(starts[some], now, 0 * actions)
                    starts[some], begun[some] = np.where(begun[some], starts[some], first), True
                records[some] = hashed_with_move(records[some], now, actions)
    require_no_fault(env, REWARD * ~np.isfinite(returns))
    figures, mine = take_rows((_statistics(batched, pool), returns), (np.arange(count), seat))
    theirs = returns[np.arange(count), 1 - seat] if env.num_players == 2 else np.zeros(count)
    return Results(mine, theirs, np.asarray(pool.state.truncated), records, starts, figures)


def _put(tree: Any, which: np.ndarray, batch: Any) -> None:
    for whole, part in zip(jax.tree.leaves(tree), jax.tree.leaves(batch), strict=True):
        whole[which] = np.asarray(part)[: len(which)]


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _start(
    batched: BatchedEnv, batch: int, random_moves: int, key: Array
) -> tuple[Games, ChanceStreams]:
    games_key, deals_key = jax.random.split(key)
    deals = ChanceStreams(jax.random.bits(deals_key, (batch, 2)), jnp.zeros(batch, int))
    return batched.after_random_moves(games_key, batch, random_moves), deals


@functools.partial(jax.jit, static_argnums=0)
def _observe(batched: BatchedEnv, games: Games, key: Array) -> tuple[Array, Array, TimeStep]:
    key, act_key = jax.random.split(key)
    return key, act_key, batched.observe(games)


@functools.partial(jax.jit, static_argnums=0)
def _statistics(batched: BatchedEnv, games: Games) -> dict[str, Array]:
    return jax.vmap(batched.env.statistics)(games.state)


_advance = jax.jit(BatchedEnv.advance_by, static_argnums=0)
_faults_in_trees = jax.jit(faults_in_trees, static_argnums=0)
