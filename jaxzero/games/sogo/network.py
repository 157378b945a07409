"""A network torso for Sogo, and other games where lines of beads on a square of pegs matter.

Each straight line through the cube is described by three counts: its cells that hold the current
player's beads, those that hold the opponent's, and those that are the lowest free cell of their
peg. The counts select a learned embedding from a table that all lines share.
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
    """A torso that sums the lines through each cell, and then has a per-peg layer and an MLP."""

    width: int
    blocks: int
    peg_channels: int

    @nn.compact
    def __call__(self, board: Array) -> Features:
        """Returns the features of `board` `[B, side, side, 2 * side]`, as `Sogo` observes it."""
        batch, side, _, _ = board.shape
        beads, pegs = board.reshape(batch, -1), board.reshape(batch, side**2, -1)
        weights, empty_board, crossings = _line_encoding(side)
        number = jnp.dot(beads.astype(jnp.float32), weights, precision=jax.lax.Precision.HIGHEST)
        table = self.param("lines", nn.initializers.normal(0.3), ((side + 1) ** 3 * CELL_CHANNELS,))
        embeddings = table.reshape(-1, CELL_CHANNELS) * 4
        lines = look_up(embeddings, (number + empty_board).astype(jnp.int32), board.dtype)
        cells = nn.relu(jnp.einsum("blc,lk->bkc", lines, crossings.astype(board.dtype) / 4))
        around = jnp.concatenate([cells.reshape(batch, side**2, -1), pegs], axis=2)
        by_peg = nn.relu(dense(self.peg_channels, around))
        x = dense(self.width, by_peg.sum(axis=1) / side) + dense(self.width, beads)
        return Features(residual_blocks(x, self.blocks), by_peg)


@functools.cache
def _line_encoding(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Encodes a line's three counts as the digits of a number, which is linear in the beads.

    Returns:
        The linear function's weights `[beads, lines]`, its value `[lines]` on an empty board, and
        which cells `[lines, pegs * levels]` each line crosses.
    """
    on_line = cube_lines(side).astype(np.float32)
    # Placing a bead makes the cell above it the lowest free cell, in place of its own.
    lowest = np.pad(on_line[..., 1:], [(0, 0), (0, 0), (0, 1)]) - on_line
    weights = np.concatenate([lowest + on_line * (side + 1) ** digit for digit in (1, 2)], axis=2)
    count = len(on_line)
    return weights.reshape(count, -1).T, on_line[..., 0].sum(axis=1), on_line.reshape(count, -1)
