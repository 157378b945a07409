"""The stones of a Go board, grouped in chains whose liberties are counted with no flood fill.

Each array over the points is flat, `[size * size]`, since a CPU is far faster on long rows.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

NO_MOVE = -1
MAX_LIBERTIES = 255
IN_BOUNDS = "promise_in_bounds"
SIDES = ((-1, 0), (1, 0), (0, -1), (0, 1))
"""The steps to a point's neighbours, as rows down and columns to the right."""


class Board(NamedTuple):
    """A Go position, which takes two bytes for each point up to 11x11, and three beyond that."""

    chains: Array
    """The id of each stone's chain: positive for Black, negative for White, and 0 for no stone.

    Its magnitude is 1 plus the number of a point in the chain. A chain's stones leave the board
    together, so no other chain can have that id, however long the game.
    """
    liberties: Array
    """The liberties of each stone's chain, up to `MAX_LIBERTIES`, or 0 for no stone, as uint8."""
    last_move: Array
    """The last action, int16 `[]`, or `NO_MOVE`."""


def point_numbers(points: Array) -> np.ndarray:
    """Returns the action that plays on each of a board's `points`."""
    return np.arange(len(points), dtype=np.int16)


def is_on_board(size: int, step: tuple[int, int]) -> np.ndarray:
    """Returns the points from which `step` stays on the board."""
    reached = np.indices((size, size)).reshape(2, -1).T + step
    return np.all((reached >= 0) & (reached < size), axis=1)


def neighbours(points: Array, steps: tuple[tuple[int, int], ...] = SIDES) -> list[Array]:
    """Returns, for each step, what lies that step away from each point, or 0 off the board."""
    size = math.isqrt(len(points))
    padded = jnp.pad(points, size + 1)
    starts = [size + 1 + size * down + right for down, right in steps]
    return [
        padded[start : start + len(points)] * is_on_board(size, step)
        for start, step in zip(starts, steps, strict=True)
    ]


def next_to(points: Array) -> Array:
    """Returns which points are next to any of `points`, which is a mask."""
    above, below, left, right = neighbours(points)
    return above | below | left | right


def colour_of(player: Array) -> Array:
    """Returns the sign of a player's chain ids, int8 `[]`."""
    return (1 - 2 * player).astype(jnp.int8)


def empty_board(size: int) -> Board:
    """Returns a board with no stones."""
    chains = jnp.zeros(size * size, np.min_scalar_type(-size * size - 1))
    return Board(chains, jnp.zeros(size * size, jnp.uint8), jnp.int16(NO_MOVE))


@jax.jit
def board_of(colours: Array) -> Board:
    """Returns the board whose points are +1 for Black, -1 for White and 0 for no stone."""
    board = empty_board(math.isqrt(len(colours)))

    def take_largest_id_in_reach(_: Array, chains: Array) -> Array:
        return jnp.max(jnp.stack([chains, *neighbours(chains)]) * colours, axis=0) * colours

    ids = (point_numbers(colours) + 1) * colours
    chains = jax.lax.fori_loop(0, len(ids), take_largest_id_in_reach, ids)
    chains = chains.astype(board.chains.dtype)
    return board._replace(chains=chains, liberties=_count_liberties(chains))


def place(board: Board, action: Array, colour: Array) -> tuple[Board, Array]:
    """Returns the board after a move or a pass, and the point that ko forbids, or `NO_MOVE`."""
    size = math.isqrt(len(board.chains))
    beside = jnp.asarray(_adjacent_points(size))[action]
    is_real = beside != NO_MOVE
    ids = jnp.where(is_real, board.chains[beside], 0)
    dies = (ids * colour < 0) & (board.liberties[beside] == 1)
    new_id = (action + 1).astype(ids.dtype) * colour
    renamed = jnp.where(dies, 0, jnp.where(ids * colour > 0, new_id, ids))
    chains = board.chains
    for old, new in zip(ids, renamed, strict=True):
        chains = jnp.where(board.chains == old, new, chains)
    # A scatter makes XLA store the ids. After a select, it would compute them again for each use.
    chains = chains.at[action].set(new_id, mode="drop")

    # It is a ko if a stone that was surrounded by the opponent has captured exactly one stone.
    captured = jnp.sum((chains == 0) & (board.chains != 0), dtype=jnp.int16)
    is_ko = (captured == 1) & jnp.all((ids * colour < 0) | ~is_real)
    ko = jnp.where(is_ko, jnp.max(beside * dies), NO_MOVE)
    return Board(chains, _count_liberties(chains), action.astype(jnp.int16)), ko


def playable(board: Board, colour: Array) -> Array:
    """Returns the empty points where a stone would not be suicide."""
    # An empty point, an own chain with a liberty to spare, or a capture gives the stone a liberty.
    gives_liberty = (board.chains * colour > 0) == (board.liberties > 1)
    return (board.chains == 0) & next_to(gives_liberty)


def _adjacent_points(size: int) -> np.ndarray:
    """Returns the points beside each action, or `NO_MOVE` for none, `[size * size + 1, 4]`."""
    table = np.full((size * size + 1, len(SIDES)), NO_MOVE, np.int16)
    for side, (down, right) in enumerate(SIDES):
        [points] = np.nonzero(is_on_board(size, (down, right)))
        table[points, side] = points + size * down + right
    return table


def _count_liberties(chains: Array) -> Array:
    """Lets each empty point add one to every distinct chain beside it."""
    ids = jnp.abs(chains)
    around = neighbours(ids)
    counts = jnp.zeros(len(ids) + 1, jnp.int32)
    for side, chain in enumerate(around):
        is_new = ids == 0
        for earlier in around[:side]:
            is_new &= chain != earlier
        counts = counts.at[chain * is_new].add(1, mode=IN_BOUNDS, wrap_negative_indices=False)
    # Entry 0 has taken the points that are no liberties, and is what an empty point looks up.
    capped = jnp.minimum(counts, MAX_LIBERTIES).astype(jnp.uint8).at[0].set(0)
    return capped.at[ids].get(mode=IN_BOUNDS, wrap_negative_indices=False)
