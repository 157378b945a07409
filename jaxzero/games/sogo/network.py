"""A torso for beads that two players stack on a square of pegs, where lines of them matter.

Each straight line through the cube is known only by how many of its cells hold the mover's beads,
hold the other's, or are the lowest free one on their peg. What that means is learned, and shared
by all lines.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.games.sogo.rules import cube_lines
from jaxzero.networks.torsos import Features, dense, look_up, residual_blocks

CELL_CHANNELS = 8


class Cube(nn.Module):
    """Lines through each cell, then a layer shared by the pegs, then a residual MLP."""

    width: int
    blocks: int
    peg_channels: int

    @nn.compact
    def __call__(self, board: Array) -> Features:
        """`board` is `[B, side, side, 2 * side]`: each peg's levels, for each player."""
        batch, side, _, _ = board.shape
        beads, pegs = board.reshape(batch, -1), board.reshape(batch, side**2, -1)
        weights, empty_board, crossings = _numbering(side)
        number = jnp.dot(beads.astype(jnp.float32), weights, precision=jax.lax.Precision.HIGHEST)
        table = self.param("lines", nn.initializers.normal(0.3), ((side + 1) ** 3 * CELL_CHANNELS,))
        views = table.reshape(-1, CELL_CHANNELS) * 4
        lines = look_up(views, (number + empty_board).astype(jnp.int32), board.dtype)
        cells = nn.relu(jnp.einsum("blc,lk->bkc", lines, crossings.astype(board.dtype) / 4))
        around = jnp.concatenate([cells.reshape(batch, side**2, -1), pegs], axis=2)
        by_peg = nn.relu(dense(self.peg_channels, around))
        x = dense(self.width, by_peg.sum(axis=1) / side) + dense(self.width, beads)
        return Features(residual_blocks(x, self.blocks), by_peg)


@functools.cache
def _numbering(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A line's three counts, as digits of one number that is a linear function of the beads.

    Returns:
        The function's weights `[beads, lines]`, its value `[lines]` on an empty board, and which
        cells `[lines, pegs * levels]` each line crosses.
    """
    on_line = cube_lines(side).astype(np.float32)
    # A bead takes its own cell from the lowest free ones, and adds the cell above.
    lowest = np.pad(on_line[..., 1:], [(0, 0), (0, 0), (0, 1)]) - on_line
    weights = np.concatenate([lowest + on_line * (side + 1) ** digit for digit in (1, 2)], axis=2)
    count = len(on_line)
    return weights.reshape(count, -1).T, on_line[..., 0].sum(axis=1), on_line.reshape(count, -1)
