"""Square boards that are stored as bits: an unsigned integer for each row, a bit for each column.

The lowest bit is the first column. Shifting the bits moves stones sideways, and `shift_rows` moves
them up or down, so one operation acts on a whole row.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array


def column_bits(size: int) -> np.ndarray:
    """Returns the bit of each column, `[size]`, in the narrowest unsigned type that holds a row."""
    return (1 << np.arange(size)).astype(np.min_scalar_type(2**size - 1))


def one_stone(action: Array, size: int) -> Array:
    """Returns the rows `[size]` that hold just cell `action`, or nothing if it is past the last."""
    row, column = jnp.divmod(action, size)
    stone = (1 << column).astype(column_bits(size).dtype)
    return jnp.where(jnp.arange(size) == row, stone, 0)


def unpack_rows(rows: Array) -> Array:
    """Returns the cells, bool `[size, size]`, of the rows `[size]`."""
    return rows[:, None] & column_bits(len(rows)) != 0


def unpack_planes(boards: Array) -> Array:
    """Returns the cells, bool `[size, size, planes]`, of the boards `[planes, size]`."""
    return boards.T[:, None] & column_bits(boards.shape[1])[:, None] != 0
