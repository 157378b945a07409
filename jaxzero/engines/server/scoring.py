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
URGENT, CONTACT, SELF_ATARI = 30, 8, 0.01
"""How much likelier than usual a playout is to capture or rescue stones, to play next to the last
move, and to put its own stones in atari."""
LAST_MOVE_PLANE = 7
"""The plane of Go's observation that marks the last move."""
DEAD_BELOW = -0.1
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


def _playout_weights(env: Env, state: State) -> Array:
    """Returns a weight for each move, `[A]`. Without these, random play kills many live groups."""
    planes = env.observe(state).astype(jnp.int8)
    mine, theirs, in_atari, has_two_liberties = (planes[..., plane] for plane in range(4))
    captures = _neighbours_among(theirs * in_atari) > 0
    rescues = _neighbours_among(mine * in_atari) > 0
    joins_safety = _neighbours_among(mine * (1 - in_atari - has_two_liberties)) > 0
    joins_two_liberties = _neighbours_among(mine * has_two_liberties) > 0
    liberties = _neighbours_among(1 - mine - theirs) + joins_two_liberties + 2 * joins_safety
    weights = jnp.select([captures, liberties < 2, rescues], [URGENT, SELF_ATARI, URGENT], 1)
    weights *= jnp.where(_neighbours_among(planes[..., LAST_MOVE_PLANE]) > 0, CONTACT, 1)
    return jnp.append(weights, 1) * _playout_moves(env, state)


def _neighbours_among(points: Array) -> Array:
    """Counts each point's neighbours among `points`, which is 0 or 1 and `[size, size]`."""
    padded = jnp.pad(points, 1)
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]


@functools.partial(jax.jit, static_argnums=0)
def _mean_owners(env: Env, start: State) -> Array:
    def move(playouts: tuple[Array, State]) -> tuple[Array, State]:
        moves, states = playouts
        key = jax.random.fold_in(jax.random.key(0), moves)
        actions = random_legal(key, jax.vmap(functools.partial(_playout_weights, env))(states))
        reached = jax.vmap(env.step, (0, 0, None))(states, actions, key)
        return moves + 1, select(states.finished, states, reached)

    def is_unfinished(playouts: tuple[Array, State]) -> Array:
        moves, states = playouts
        return (moves < env.max_moves) & ~states.finished.all()

    starts = jax.tree.map(lambda x: jnp.broadcast_to(x, (PLAYOUTS, *x.shape)), start)
    _, ends = jax.lax.while_loop(is_unfinished, move, (jnp.int32(0), starts))
    return jax.vmap(env.ownership)(ends).mean(axis=0)
