"""Judges which stones are dead when a game of Go ends with some still on the board.

The position is played out many times with random sensible moves. An agent's own moves would serve
less well, since one that only cares who wins gives stones away once that is settled.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import ndimage

from jaxzero._utils.masks import random_legal
from jaxzero._utils.trees import select
from jaxzero.engines.server.board import BLACK, WHITE, Board
from jaxzero.envs.base import Env, State

PLAYOUTS = 128
"""The number of playouts in which each colour moves first."""
DEAD_BELOW = -0.3
"""A chain is dead if its points' mean ownership, from its own side, is below this."""


def expected_owners(board: Board) -> np.ndarray:
    """Returns each point's mean owner after playouts, `[size, size]`: +1 is Black and -1 White."""
    game = board.game
    starts = jax.device_get([game.set_up(*board.stones, colour) for colour in (BLACK, WHITE)])
    return np.mean([_mean_owners(game.env, start) for start in starts], axis=0)


def dead_stones(board: Board) -> np.ndarray:
    """Returns the dead stones of both colours, bool `[size, size]`. Only Go has any."""
    dead = np.zeros_like(board.stones[BLACK])
    if board.game.kind == "go":
        owners = expected_owners(board)
        for stones, sign in zip(board.stones, (1, -1), strict=True):
            for chain in chains_of(stones):
                dead |= chain & (sign * owners[chain].mean() < DEAD_BELOW)
    return dead


def chains_of(stones: np.ndarray) -> list[np.ndarray]:
    """Splits one colour's stones, bool `[size, size]`, into a mask for each chain."""
    labels, count = ndimage.label(stones)
    return [labels == label for label in range(1, count + 1)]


def area_lead(board: Board) -> int:
    """Returns Black's lead in area before komi, once the dead stones have been removed."""
    alive = board.game.set_up(*(board.stones & ~dead_stones(board)), BLACK)
    return int(np.sum(_owners(board.game.env, alive), dtype=int))


def cleanup_moves(board: Board, colour: int) -> np.ndarray | None:
    """Returns the moves `[A]` for a player who must capture all dead stones before passing.

    The result is `None`, for any move, if the opponent has no dead stones or no move would help.
    """
    if not np.any(dead_stones(board) & board.stones[1 - colour]):
        return None
    moves = np.asarray(_playout_moves(board.game.env, board.state_for(colour)))
    return None if moves[-1] else moves


def compile_cleanup(board: Board) -> None:
    """Compiles what `cleanup_moves` needs, without the cost of any playout."""
    _mean_owners(board.game.env, board.state._replace(terminated=np.True_))
    _playout_moves(board.game.env, board.state)


_owners = jax.jit(lambda env, state: env.ownership(state), static_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _playout_moves(env: Env, state: State) -> Array:
    """Returns the sensible moves on the board, or the pass if there are none."""
    points = env.sensible_moves(state)[:-1]
    return jnp.append(points, ~points.any())


@functools.partial(jax.jit, static_argnums=0)
def _mean_owners(env: Env, start: State) -> Array:
    def move(playouts: tuple[Array, State]) -> tuple[Array, State]:
        moves, states = playouts
        key = jax.random.fold_in(jax.random.key(0), moves)
        actions = random_legal(key, jax.vmap(functools.partial(_playout_moves, env))(states))
        reached = jax.vmap(env.step, (0, 0, None))(states, actions, key)
        return moves + 1, select(states.finished, states, reached)

    def is_unfinished(playouts: tuple[Array, State]) -> Array:
        moves, states = playouts
        return (moves < env.max_moves) & ~states.finished.all()

    starts = jax.tree.map(lambda x: jnp.broadcast_to(x, (PLAYOUTS, *x.shape)), start)
    _, ends = jax.lax.while_loop(is_unfinished, move, (jnp.int32(0), starts))
    return jax.vmap(env.ownership)(ends).mean(axis=0)
