"""What a network sees of a Go position, and which moves are worth a search's time."""

import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import State
from jaxzero.games.go.board import colour_of, neighbours, next_to, point_numbers

COUNTED_LIBERTIES = (1, 2, 3, 4)


def observe(state: State) -> Array:
    """Returns the planes that `Go.observe` lists, bool `[size, size, 10]`."""
    chains, liberties, last_move = state.board
    stones = chains * colour_of(state.player)
    planes = [
        stones > 0,
        stones < 0,
        *(liberties == count for count in COUNTED_LIBERTIES),
        (stones == 0) & ~state.legal[:-1].reshape(stones.shape),
        point_numbers(len(stones)) == last_move,
        state.player == 1,
        last_move == stones.size,
    ]
    return jnp.stack(jnp.broadcast_arrays(*planes), axis=-1)


def sensible_moves(state: State) -> Array:
    """Returns the moves that `Go.sensible_moves` describes, bool `[num_actions]`."""
    chains, liberties, last_move = state.board
    stones = chains * colour_of(state.player)
    enclosed = ~next_to((stones <= 0) | (liberties == 1))
    # An eye is false if the opponent has two of its diagonal points, or one on the board's edge.
    theirs = jnp.pad(stones < 0, 1).astype(jnp.int8)
    diagonals = theirs[:-2, :-2] + theirs[:-2, 2:] + theirs[2:, :-2] + theirs[2:, 2:]
    on_edge = jnp.any(jnp.stack(neighbours(jnp.zeros(stones.shape, bool), True)), axis=0)
    moves = state.legal[:-1] & ~(enclosed & (diagonals + on_edge < 2)).ravel()
    may_pass = (last_move == stones.size) | (4 * moves.sum() < stones.size)
    return jnp.append(moves, may_pass)
