"""Plays a position of Go out many times, to estimate who will own each point.

An agent's own moves would serve less well than these random ones, since an agent that only cares
who wins gives stones away once that is settled.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import random_legal
from jaxzero._utils.trees import select
from jaxzero.envs.base import State
from jaxzero.games.go.board import colour_of, neighbours, next_to, point_numbers
from jaxzero.games.go.rules import Go
from jaxzero.games.notations import BoardGame

PLAYOUTS = 128
"""The number of playouts in which each colour moves first."""
URGENT, CONTACT, SELF_ATARI = 30, 8, 0.01
"""How much likelier than usual a playout is to capture or rescue stones, to play next to the last
move, and to put its own stones in atari. With equal weights it would kill many live groups."""


def expected_owners(game: BoardGame, stones: np.ndarray) -> np.ndarray:
    """Returns each point's mean owner after playouts, `[size, size]`: +1 is Black and -1 White.

    Args:
        game: A game of Go.
        stones: Black's stones and White's, bool `[2, size, size]`.
    """
    starts = jax.device_get([game.set_up(stones[0], stones[1], player) for player in range(2)])
    return np.mean([_mean_owners(game.env, start) for start in starts], axis=0)


def area_lead(game: BoardGame, stones: np.ndarray) -> int:
    """Returns Black's lead in area before komi, if all `stones` `[2, size, size]` are alive."""
    return int(np.sum(_owners(game.env, game.set_up(stones[0], stones[1], 0)), dtype=int))


def moves_before_passing(game: BoardGame, state: State) -> np.ndarray:
    """Returns the sensible moves on the board, or else the pass, as a bool mask `[A]`."""
    return np.asarray(_moves_before_passing(game.env, state))


def compile_playouts(game: BoardGame, state: State) -> None:
    """Compiles the playouts for states like `state`, without the cost of playing any."""
    _mean_owners(game.env, state._replace(terminated=np.True_))  # type: ignore[arg-type]
    moves_before_passing(game, state)


_owners = jax.jit(Go.ownership_map, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _moves_before_passing(go: Go, state: State) -> Array:
    points = go.sensible_moves(state)[:-1]
    return jnp.append(points, ~points.any())


def _move_weights(go: Go, state: State) -> Array:
    board = state.board
    stones, liberties = board.chains * colour_of(state.player), board.liberties
    captures, rescues = (next_to(side & (liberties == 1)) for side in (stones < 0, stones > 0))
    # The new chain's liberties are estimated from the empty points and the chains that it touches.
    room = jnp.sum(jnp.stack(neighbours(stones == 0)), axis=0)
    room += next_to((stones > 0) & (liberties == 2)) + 2 * next_to((stones > 0) & (liberties > 2))
    weights = jnp.select([captures, room < 2, rescues], [URGENT, SELF_ATARI, URGENT], 1)
    weights *= jnp.where(next_to(point_numbers(stones) == board.last_move), CONTACT, 1)
    return jnp.append(weights, 1) * _moves_before_passing(go, state)


@functools.partial(jax.jit, static_argnums=0)
def _mean_owners(go: Go, start: State) -> Array:
    def move(playouts: tuple[Array, State]) -> tuple[Array, State]:
        moves, states = playouts
        key = jax.random.fold_in(jax.random.key(0), moves)
        actions = random_legal(key, jax.vmap(functools.partial(_move_weights, go))(states))
        reached = jax.vmap(go.step, (0, 0, None))(states, actions, key)
        return moves + 1, select(states.finished, states, reached)

    def is_unfinished(playouts: tuple[Array, State]) -> Array:
        moves, states = playouts
        return (moves < go.max_moves) & ~states.finished.all()

    starts = jax.tree.map(lambda x: jnp.broadcast_to(x, (PLAYOUTS, *x.shape)), start)
    _, ends = jax.lax.while_loop(is_unfinished, move, (jnp.int32(0), starts))
    return jax.vmap(go.ownership_map)(ends).mean(axis=0)
