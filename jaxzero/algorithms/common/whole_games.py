"""Plays a batch of games to their ends, on the device."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.loops import any_lane, long_loop
from jaxzero._utils.trees import select, zero_where
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep


class History(NamedTuple):
    """The moves of whole games. Leaves are `[max_moves, B, ...]`, with zeros after a game's end."""

    made: Array
    """Whether the game was still going, so that a move was made."""
    extras: PyTree
    rewards: Array
    """What the move paid to each player."""


class Played(NamedTuple):
    """Games as far as they have been played."""

    games: Games
    returns: Array
    """Each player's total reward, `[B, players]`."""
    history: PyTree
    """A `History`, or `None` if there were no extras to keep."""
    turn: Array


def play_to_end(
    env: Env,
    games: Games,
    act: Callable[[TimeStep, Array], tuple[Array, PyTree]],
    key: Array,
    wanted: Array | bool = True,
) -> Played:
    """Plays `games` until all have ended, and starts no new ones.

    Args:
        env: The game.
        games: The positions to start from.
        act: Selects the moves: `(timestep, key) -> (actions [B], extras)`. It is also given
            finished games, and what it returns for those is dropped.
        key: A random key.
        wanted: If this is false, no move is made. Under `vmap`, a `cond` would play every time.
    """
    batched = BatchedEnv(env)

    def move(played: Played) -> Played:
        now = batched.observe(played.games)
        act_key, step_key = jax.random.split(jax.random.fold_in(key, played.turn))
        (action, extras), made = act(now, act_key), wanted & ~now.finished
        after = batched.advance(played.games, action, step_key)
        new, history = zero_where(~made, History(made, extras, after.state.rewards)), played.history
        if history is not None:
            history = jax.tree.map(lambda x, y: x.at[played.turn].set(y, mode="drop"), history, new)
        games = select(made, after, played.games)
        return Played(games, played.returns + new.rewards, history, played.turn + 1)

    def unfinished(played: Played) -> Array:
        return any_lane(wanted & ~played.games.state.finished)

    _, extras = jax.eval_shape(act, jax.eval_shape(batched.observe, games), key)
    one = None if extras is None else History(games.state.terminated, extras, games.state.rewards)
    history = jax.tree.map(lambda x: jnp.zeros((env.max_moves, *x.shape), x.dtype), one)
    start = Played(games, jnp.zeros_like(games.state.rewards), history, jnp.int32(0))
    return long_loop(unfinished, move, start)
