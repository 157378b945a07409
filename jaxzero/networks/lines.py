"""A torso for games in which two players put stones on a grid and lines of them matter.

Its first stage is a small network that looks three cells each way along a line, shared by every
cell and all four directions. It sees stones only, and knows no rules. There are just 1,600 such
views, so it runs once on all of them, and positions look their views up. XLA moves that table
out of a search's loop.
"""

import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.networks.torsos import Features, dense, look_up, residual_blocks

REACH = 3
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
# A side is what lies one way from a cell, up to the edge: 0 for empty, or 1 + a stone's plane.
SIDES = [side for cells in range(REACH + 1) for side in itertools.product(range(3), repeat=cells)]
VIEWS = len(SIDES) ** 2
VIEW_WIDTH, CELL_CHANNELS = 32, 8


class Lines(nn.Module):
    """Lines through each cell, then a layer shared by the columns, then a residual MLP."""

    width: int
    blocks: int
    column_channels: int

    @nn.compact
    def __call__(self, board: Array) -> Features:
        batch, rows, columns, _ = board.shape
        stones = board.reshape(batch, -1)
        lines = look_up(self.table(), view_numbers(board), board.dtype)
        cells = nn.relu(lines.sum(axis=1)).reshape(batch * columns, rows * CELL_CHANNELS)
        by_column = nn.relu(dense(self.column_channels, cells)).reshape(batch, columns, -1)
        x = dense(self.width, by_column.sum(axis=1) * 2 / columns) + dense(self.width, stones)
        return Features(residual_blocks(x, self.blocks), by_column)

    @nn.nowrap
    def table(self) -> Array:
        """Returns the features of each view, from an empty cell and then from each stone."""
        # Standardising each unit over the views keeps it alive. Without that, most die early.
        x = jnp.asarray(_all_views())
        for _ in range(2):
            x = nn.relu(nn.standardize(dense(VIEW_WIDTH, x), axis=0))
        views = dense(CELL_CHANNELS, x).reshape(len(SIDES), len(SIDES), -1)
        either_way = nn.standardize((views + views.swapaxes(0, 1)).reshape(VIEWS, -1), axis=0) / 2
        stones = self.param("stones", lambda key: jnp.eye(2, CELL_CHANNELS).ravel() / 4)
        # A stone looks the same whatever its view; the copies keep the numbering linear.
        return jnp.concatenate([either_way, jnp.repeat(stones.reshape(2, -1), VIEWS, axis=0)])


def view_numbers(board: Array) -> Array:
    """Returns each view's row in the table, as int32 `[B, directions, cells]` by column."""
    weights, empty_board = _numbering(*board.shape[1:3])
    stones = board.reshape(len(board), -1).astype(jnp.float32)
    number = jnp.dot(stones, weights, precision=jax.lax.Precision.HIGHEST) + empty_board
    return number.astype(jnp.int32).reshape(len(board), len(DIRECTIONS), -1)


@functools.cache
def _numbering(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns view numbers as a linear function of the stones, and their values with none.

    A side, read from its far end, is a numeral in bijective base 3, which is its place in `SIDES`.
    A stone on the cell itself adds `VIEWS` or twice that.
    """
    weights = np.zeros((rows, columns, 2, len(DIRECTIONS), columns, rows), np.float32)
    empty_board = np.zeros(weights.shape[3:], np.float32)
    for direction, column, row in np.ndindex(empty_board.shape):
        down, right = DIRECTIONS[direction]
        weights[row, column, :, direction, column, row] = VIEWS, 2 * VIEWS
        for (way, scale), gap in itertools.product([(-1, len(SIDES)), (1, 1)], range(REACH)):
            y, x = row + way * (gap + 1) * down, column + way * (gap + 1) * right
            if 0 <= y < rows and 0 <= x < columns:
                place = scale * 3**gap
                weights[y, x, :, direction, column, row] = place, 2 * place
                empty_board[direction, column, row] += place
    return weights.reshape(rows * columns * 2, -1), empty_board.ravel()


@functools.cache
def _all_views() -> np.ndarray:
    """Returns all views `[VIEWS, 4 * REACH]`: a sign per cell and plane, both set past the edge."""
    cells = np.array([(3,) * (REACH - len(side)) + side for side in SIDES])
    signs = np.stack([cells % 2, cells // 2], axis=-1).reshape(len(SIDES), -1) * 2 - 1
    return np.array([[*left, *right] for left in signs for right in signs], np.float32)
