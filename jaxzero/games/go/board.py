"""The stones of a Go board, grouped in chains whose liberties are counted with no flood fill."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

NO_MOVE = -1


class Board(NamedTuple):
    """A Go position, which takes two bytes for each point up to 11x11, and three beyond that."""

    chains: Array
    """The id of each stone's chain, `[size, size]`: positive for Black, and 0 for no stone.

    Its magnitude is 1 plus the number of a point in the chain. A chain's stones leave the board
    together, so no other chain can have that id, however long the game.
    """
    liberties: Array
    """The liberties of each stone's chain, uint8 `[size, size]`, or 0 for no stone."""
    last_move: Array
    """The last action, int16 `[]`, or `NO_MOVE`."""


def neighbours(points: Array, edge: int) -> list[Array]:
    """Returns what lies above, below, left and right of `points`, and `edge` off the board."""
    padded = jnp.pad(points, 1, constant_values=edge)
    return [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]


def next_to(points: Array) -> Array:
    """Returns which points are next to any of `points`, both bool `[size, size]`."""
    above, below, left, right = neighbours(points, False)
    return above | below | left | right


def point_numbers(size: int) -> np.ndarray:
    """Returns the action that plays on each point, `[size, size]`."""
    return np.arange(size * size, dtype=np.int16).reshape(size, size)


def colour_of(player: Array) -> Array:
    """Returns the sign of a player's chain ids, int8 `[]`."""
    return (1 - 2 * player).astype(jnp.int8)


def board_of(black: np.ndarray, white: np.ndarray) -> Board:
    """Returns the board with the given stones, each bool `[size, size]`."""
    size, colours = len(black), black.astype(int) - white
    ids = (point_numbers(size) + 1) * colours
    for _ in range(np.count_nonzero(colours)):
        padded = np.pad(ids, 1)
        around = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:], ids]
        ids = np.max(around * colours, axis=0) * colours
    chains = jnp.asarray(ids, np.min_scalar_type(-size * size - 1))
    return Board(chains, _count_liberties(chains), jnp.int16(NO_MOVE))


def place(board: Board, action: Array, colour: Array) -> tuple[Board, Array]:
    """Returns the board after a move or a pass, and the point that ko forbids, as a mask."""
    chains = board.chains
    here = point_numbers(len(chains)) == action
    touched = jnp.zeros_like(here)
    for around in neighbours(chains, 0):
        touched |= chains == jnp.sum(around * here, dtype=chains.dtype)
    captured = touched & (chains * colour < 0) & (board.liberties == 1)
    joined = here | touched & (chains * colour > 0)
    new_id = (action + 1).astype(chains.dtype) * colour
    chains = jnp.where(joined, new_id, jnp.where(captured, 0, chains))
    liberties = _count_liberties(chains)
    is_ko = (captured.sum() == 1) & (jnp.sum(liberties * joined) == 1)
    return Board(chains, liberties, jnp.asarray(action, jnp.int16)), captured & is_ko


def playable(board: Board, colour: Array) -> Array:
    """Returns the empty points where a stone would not be suicide, bool `[size, size]`."""
    own = board.chains * colour > 0
    gives_liberty = jnp.where(own, board.liberties > 1, board.liberties <= 1)
    return (board.chains == 0) & next_to(gives_liberty)


def _count_liberties(chains: Array) -> Array:
    above, below, left, right = (
        jnp.where(chains == 0, around, 0).reshape(-1, 1, 1) for around in neighbours(chains, 0)
    )
    is_liberty = (above == chains) | (below == chains) | (left == chains) | (right == chains)
    counts = jnp.minimum(is_liberty.sum(axis=0, dtype=jnp.int16), 255)
    return jnp.where(chains == 0, 0, counts).astype(jnp.uint8)
