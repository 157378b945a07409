"""Networks for 2048: n-tuple tables (Szubert and Jaśkowski, 2014), and a torso of its lines."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.games.game_2048.rules import CELLS, EXPONENTS, LINES, Game2048
from jaxzero.networks.torsos import Features, dense, look_up, residual_blocks

SHAPES = np.array([[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 4, 5], [1, 2, 5, 6], [5, 6, 9, 10]])
"""The cells that each table reads: two rows and three squares. Symmetries give all the others."""
KINDS = 16
"""The tiles that a table tells apart. Any larger one counts as 32,768."""
VALUE_UNIT = 0.01
"""The share of `max_return` that a weight of 1 adds to a value, so that one learning rate suits
the policy too."""


class Tuples(nn.Module):
    """Tables with a row for each way to fill four cells, which are read in all eight symmetries.

    A row has a logit for each move, a value for a player's turn, and a value for an afterstate.
    """

    game: Game2048

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array, Array]:
        """Returns logits `[B, 4]`, a value `[B]`, and all six sums as features `[B, 6]`."""
        actions = self.game.num_actions
        symmetries = self.game.symmetries(CELLS, np.arange(actions))
        images, moves = map(np.array, zip(*symmetries, strict=True))
        entries = KINDS ** SHAPES.shape[1]
        table = self.param("head", nn.initializers.zeros, (len(SHAPES) * entries, actions + 2))

        planes = observation.reshape(len(observation), CELLS.size, -1)
        tiles = jnp.sum(planes[..., :EXPONENTS] * np.minimum(range(EXPONENTS), KINDS - 1), axis=2)
        # One matrix product reads the tiles of every shape as the digits of a row's number.
        reads = images.reshape(len(images), -1)[:, SHAPES, None] == CELLS.ravel()
        digits = np.einsum("isdc,d->cis", reads, KINDS ** np.arange(SHAPES.shape[1]))
        numbers = jnp.tensordot(tiles.astype(jnp.float32), digits, 1, precision="highest")
        rows = numbers.astype(jnp.int32) + entries * np.arange(len(SHAPES))

        by_image = look_up(table, rows, table.dtype).sum(axis=2)
        turned_back = moves[..., None] == np.arange(actions)
        logits = jnp.tensordot(by_image[..., :actions], turned_back.astype(np.float32), 2)
        values = VALUE_UNIT * by_image[..., actions:].sum(axis=1)
        value = jnp.where(planes[:, 0, EXPONENTS], values[:, 1], values[:, 0])
        return logits, value, jnp.hstack([logits, values])


class Directions(nn.Module):
    """A torso that reads the board once from each side, line by line, with the same weights.

    Its `parts` are the features of the four moves. It is not told how tiles slide or merge.
    """

    width: int
    blocks: int
    line_channels: int

    @nn.compact
    def __call__(self, observation: Array) -> Features:
        cells = observation.reshape(len(observation), CELLS.size, -1)
        lines = cells[:, LINES].reshape(len(cells), *LINES.shape[:2], -1)
        sides = nn.relu(dense(self.line_channels, lines)).reshape(len(cells), len(LINES), -1)
        sides = residual_blocks(dense(self.width, sides), self.blocks)
        return Features(sides.mean(axis=1), sides)
