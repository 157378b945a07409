"""Tic-tac-toe. Actions are the cells, by rows."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry
from jaxzero.envs.symmetry import square_symmetries
from jaxzero.games.placing import after_placing

# Each octal digit is one row of the board.
LINES = np.array([0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o124, 0o421], np.uint16)
CELLS = (1 << np.arange(9)).astype(np.uint16)


class TicTacToe(Env):
    """Tic-tac-toe, or noughts and crosses.

    The board is uint16 `[2]`, with a bit per cell: the current player's marks, then the opponent's.
    """

    name = "tic-tac-toe"
    num_actions = 9
    max_moves = 9

    def init(self, key: Array) -> State:
        board = jnp.zeros(2, jnp.uint16)
        return State(board, jnp.int32(0), jnp.ones(9, bool), jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs = state.board[0] | jnp.asarray(CELLS)[action], state.board[1]
        won = jnp.any(mine & LINES == LINES)
        legal = (mine | theirs) & CELLS == 0
        return after_placing(state.player, mine, theirs, legal, won)

    def observe(self, state: State) -> Array:
        """Returns the current player's and the opponent's marks, bool `[3, 3, 2]`."""
        return state.board & CELLS.reshape(3, 3, 1) != 0

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return square_symmetries(cells, actions)
