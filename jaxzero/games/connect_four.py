"""Connect Four. Actions are the columns, from the left."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry
from jaxzero.envs.symmetry import mirror_symmetries
from jaxzero.games.columns import COLUMNS, ROWS, discs_as_planes, drop_disc, has_line
from jaxzero.games.placing import after_placing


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
        mine, legal = drop_disc(mine, theirs, action)
        return after_placing(state.player, mine, theirs, legal, has_line(mine, 4))

    def observe(self, state: State) -> Array:
        """Returns the current player's and the opponent's discs, bool `[6, 7, 2]`, from the top."""
        return discs_as_planes(state.board)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return mirror_symmetries(cells, actions)
