"""Othello. Actions are the cells, by rows, and then the pass."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry
from jaxzero.envs.symmetry import square_symmetries
from jaxzero.errors import UserError

DIRECTIONS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


class Othello(Env):
    """Othello, or Reversi. A player with no move must pass; if neither has one, most discs wins.

    The board is uint8 `[2, size]`: the current player's discs, then the opponent's. Each row is a
    bit mask whose lowest bit is the first column.

    Args:
        size: The number of rows and of columns: 4, 6 or 8, since a row must fit in a byte.
    """

    name = "othello"

    def __init__(self, size: int = 8) -> None:
        if not (isinstance(size, int | np.integer) and size in (4, 6, 8)):
            raise UserError(f"othello cannot have size={size!r:.40}; give 4, 6 or 8")
        self.size, self.num_actions, self.max_moves = size, size**2 + 1, 2 * (size**2 - 4)
        self._columns = (1 << np.arange(size)).astype(np.uint8)

    @property
    def action_names(self) -> list[str]:
        columns = "abcdefgh"[: self.size]
        return [f"{column}{row + 1}" for row in range(self.size) for column in columns] + ["pass"]

    def init(self, key: Array) -> State:
        board, middle = np.zeros((2, self.size), np.uint8), slice(self.size // 2 - 1, None)
        left, right = self._columns[middle][:2]
        board[:, middle][:, :2] = [right, left], [left, right]
        return self._make_state(jnp.asarray(board), jnp.int32(0))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs = state.board
        row, column = jnp.divmod(action, self.size)  # The pass lies below the last row.
        placed = jnp.where(jnp.arange(self.size) == row, jnp.asarray(self._columns)[column], 0)
        rays = self._shift(placed)
        unbroken = jnp.cumsum(~jnp.any(rays & theirs, axis=2), axis=0) == 0
        closed = jnp.any(unbroken[:-1] & jnp.any(rays & mine, axis=2)[1:], axis=0)
        flipped = jnp.sum(rays * (unbroken & closed)[..., None], axis=(0, 1), dtype=jnp.uint8)
        board = jnp.stack([theirs ^ flipped, mine | flipped | placed])
        return self._make_state(board, 1 - state.player)

    def observe(self, state: State) -> Array:
        """Returns the current player's and the opponent's discs, bool `[size, size, 2]`."""
        return state.board.T[:, None] & self._columns[:, None] != 0

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return square_symmetries(cells, actions)

    def _make_state(self, board: Array, player: Array) -> State:
        shifted = self._shift(board)
        # A move is legal next to a line of the opponent's discs that ends in one of our own.
        bracketing = shifted[:, -1]
        for distance in range(self.size - 3, 0, -1):
            bracketing = shifted[:, distance] | shifted[::-1, distance] & bracketing
        moves = jnp.bitwise_or.reduce(shifted[::-1, 0] & bracketing, axis=1) & ~(
            board[0] | board[1]
        )
        cells = (moves[..., None] & self._columns != 0).reshape(2, -1)
        over = ~cells.any()
        discs = jnp.bitwise_count(board).sum(axis=1, dtype=jnp.float32)
        rewards = over * jnp.sign(discs[0] - discs[1]) * jnp.where(jnp.arange(2) == player, 1, -1)
        return State(board, player, jnp.append(cells[0], ~cells[0].any()), rewards, over)

    def _shift(self, rows: Array) -> Array:
        """Moves the discs `[..., size]` by every distance in every direction.

        The result is `[..., distance - 1, direction, size]`. On a board smaller than 8, it may have
        stray bits beyond the last column.
        """
        offsets = np.multiply.outer(np.transpose(DIRECTIONS), range(1, self.size))
        down, right = offsets.swapaxes(1, 2)
        padded = jnp.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(self.size, self.size)])
        moved = padded[..., self.size + np.arange(self.size) - down[..., None]]
        up_bits, down_bits = (np.maximum(way * right, 0).astype(np.uint8) for way in (1, -1))
        return moved << up_bits[..., None] >> down_bits[..., None]
