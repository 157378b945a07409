"""Gomoku. Actions are the cells, by rows from the top."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.arguments import require_whole_number
from jaxzero.envs.base import Env, State, Symmetry
from jaxzero.envs.symmetry import square_symmetries
from jaxzero.games.bitboards import column_bits, one_stone, unpack_planes
from jaxzero.games.placing import after_placing
from jaxzero.games.stone_boards import stone_board
from jaxzero.viz.scene import Scene

LINE = 5
"""The number of stones in a row that wins."""
COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"


class Gomoku(Env):
    """Freestyle Gomoku: five or more stones in a row win, and no move is forbidden.

    The board is two bitboards, `[2, size]`: the current player's stones, then the opponent's.
    Cells are named as in Go, from A1 at the bottom left and with no column I.

    Args:
        size: The number of rows and of columns, from 5 to 25.
    """

    name = "gomoku"

    def __init__(self, size: int = 9) -> None:
        require_whole_number("gomoku", "size", size, LINE, len(COLUMNS))
        self.size = size
        self.num_actions = self.max_moves = size**2

    @property
    def action_names(self) -> list[str]:
        rows = range(self.size, 0, -1)
        return [f"{column}{row}" for row in rows for column in COLUMNS[: self.size]]

    def init(self, key: Array) -> State:
        board = jnp.zeros((2, self.size), column_bits(self.size).dtype)
        legal = jnp.ones(self.num_actions, bool)
        return State(board, jnp.int32(0), legal, jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs = state.board[0] | one_stone(action, self.size), state.board[1]
        legal = state.legal & (jnp.arange(self.num_actions) != action)
        return after_placing(state.player, mine, theirs, legal, has_five(mine))

    def observe(self, state: State) -> Array:
        """Returns the current player's and the opponent's stones, bool `[size, size, 2]`."""
        return unpack_planes(state.board)

    def resized(self, size: int) -> "Gomoku":
        return type(self)(size=size)

    def scene(self, state: State, seat: int) -> Scene:
        return [stone_board(self, state, "crossings")]

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return square_symmetries(cells, actions)


def has_five(rows: Array) -> Array:
    """Returns whether one player's bitboard `[size]` has five stones in a line."""
    size, below = len(rows), jnp.pad(rows, (0, LINE - 1))
    across = down = falling = rising = rows
    for step in range(1, LINE):
        row = below[step : step + size]
        across, down = across & rows >> step, down & row
        falling, rising = falling & row >> step, rising & row << step
    return jnp.bitwise_or.reduce(across | down | falling | rising) != 0
