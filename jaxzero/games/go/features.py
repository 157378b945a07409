"""What a network sees of a Go position, and which moves are worth a search's time."""

import math

import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import State
from jaxzero.games.go.board import colour_of, is_on_board, neighbours, next_to, point_numbers

COUNTED_LIBERTIES = (1, 2, 3, 4)
DIAGONALS = ((-1, -1), (-1, 1), (1, -1), (1, 1))


def observe(state: State) -> Array:
    """Returns the planes that `Go.observe` lists, bool `[size, size, 10]`."""
    chains, liberties, last_move = state.board
    stones = chains * colour_of(state.player)
    planes = [
        stones > 0,
        stones < 0,
        *(liberties == count for count in COUNTED_LIBERTIES),
        (stones == 0) & ~state.legal[:-1],
        point_numbers(stones) == last_move,
        state.player == 1,
        last_move == len(stones),
    ]
    size = math.isqrt(len(stones))
    return jnp.stack(jnp.broadcast_arrays(*planes), axis=-1).reshape(size, size, -1)


def sensible_moves(state: State) -> Array:
    """Returns the moves that `Go.sensible_moves` describes, bool `[num_actions]`."""
    chains, liberties, last_move = state.board
    stones, size = chains * colour_of(state.player), math.isqrt(len(chains))
    enclosed = ~next_to((stones <= 0) | (liberties == 1))
    # An eye is false if the opponent has two of its diagonal points, or one on the board's edge.
    on_edge = ~(is_on_board(size, (-1, -1)) & is_on_board(size, (1, 1)))
    flaws = sum(neighbours((stones < 0).astype(jnp.int8), DIAGONALS)) + on_edge
    moves = state.legal[:-1] & ~(enclosed & (flaws < 2))
    may_pass = (last_move == len(moves)) | (4 * moves.sum() < len(moves))
    return jnp.append(moves, may_pass)
