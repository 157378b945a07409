"""Connect Four's board. A player's discs are uint8 `[7]`: a bit per cell, from the bottom up."""

import functools
import operator

import jax.numpy as jnp
import numpy as np
from jax import Array

ROWS, COLUMNS = 6, 7
ROW_BITS = (1 << np.arange(ROWS)[::-1]).astype(np.uint8)  # The top row first, as it is drawn.


def drop_disc(mine: Array, others: Array, column: Array) -> tuple[Array, Array]:
    """Returns a player's discs with one more in `column`, and the columns that still have room."""
    # A column fills from its lowest bit, so adding 1 carries into its first empty cell.
    mine |= jnp.where(jnp.arange(COLUMNS) == column, (mine | others) + 1, 0)
    return mine, (mine | others) < ROW_BITS[0]


def has_line(discs: Array, length: int) -> Array:
    """Returns whether one player's `discs` include `length` in a line."""

    def lines(right: int, first: int, up: int) -> Array:
        width = COLUMNS - right * (length - 1)
        cells = (discs[right * n :][:width] >> first + up * n for n in range(length))
        return functools.reduce(operator.and_, cells)

    sideways = lines(1, 0, 0) | lines(1, 0, 1) | lines(1, length - 1, -1)
    return jnp.any(jnp.concatenate([lines(0, 0, 1), sideways]) != 0)


def discs_as_planes(board: Array) -> Array:
    """Returns bool `[6, 7, players]`, from the top, for the discs `[players, 7]`."""
    return board.T & ROW_BITS[:, None, None] != 0
