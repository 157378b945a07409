"""Connect Four. Actions are the columns, from the left."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry
from jaxzero.envs.symmetry import mirror_symmetries
from jaxzero.games.placing import after_placing

ROWS, COLUMNS = 6, 7
ROW_BITS = (1 << np.arange(ROWS)[::-1]).astype(np.uint8)  # The top row first, as it is drawn.


class ConnectFour(Env):
    """Connect Four on the standard board of six rows and seven columns.

    The board is uint8 `[2, 7]`: the current player's discs, then the opponent's. Each column is a
    bit mask whose lowest bit is the bottom row.
    """

    name = "connect-four"
    num_actions = COLUMNS
    max_moves = ROWS * COLUMNS

    def init(self, key: Array) -> State:
        board = jnp.zeros((2, COLUMNS), jnp.uint8)
        return State(board, jnp.int32(0), jnp.ones(COLUMNS, bool), jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs = state.board
        # A column fills from its lowest bit, so adding 1 carries into its first empty cell.
        mine |= jnp.where(jnp.arange(COLUMNS) == action, (mine | theirs) + 1, 0)
        won = has_four(mine)
        legal = (mine | theirs) < ROW_BITS[0]
        return after_placing(state.player, mine, theirs, legal, won)

    def observe(self, state: State) -> Array:
        """Returns the current player's and the opponent's discs, bool `[6, 7, 2]`, from the top."""
        return state.board.T & ROW_BITS[:, None, None] != 0

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return mirror_symmetries(cells, actions)


def has_four(columns: Array) -> Array:
    """Returns whether one player's discs, uint8 `[7]`, include four in a line."""
    vertical = columns & columns >> 1 & columns >> 2 & columns >> 3
    a, b, c, d = (columns[start : start + 4] for start in range(4))
    across = a & b & c & d
    rising = a & b >> 1 & c >> 2 & d >> 3
    falling = a >> 3 & b >> 2 & c >> 1 & d
    return jnp.any(jnp.concatenate([vertical, across | rising | falling]) != 0)
