"""Othello. Actions are the cells, by rows, and then the pass."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State
from jaxzero.envs.symmetry import square_symmetries

DIRECTIONS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


class Othello(Env):
    """The board is uint8 `[2, side]`: the mover's discs, then the other player's.

    Each row is a mask whose lowest bit is the first column, so `side` is at most 8. A player with
    no move must pass. When neither has one, whoever has more discs wins.
    """

    def __init__(self, side: int = 6) -> None:
        self.side, self.num_actions, self.max_moves = side, side**2 + 1, 2 * (side**2 - 4)
        self._columns = (1 << np.arange(side)).astype(np.uint8)

    @property
    def name(self) -> str:
        return f"othello-{self.side}x{self.side}"

    @property
    def action_names(self) -> list[str]:
        columns = "abcdefgh"[: self.side]
        return [f"{column}{row + 1}" for row in range(self.side) for column in columns] + ["pass"]

    def init(self, key: Array) -> State:
        board, middle = np.zeros((2, self.side), np.uint8), slice(self.side // 2 - 1, None)
        left, right = self._columns[middle][:2]
        board[:, middle][:, :2] = [right, left], [left, right]
        return self._position(jnp.asarray(board), jnp.int32(0))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs = state.board
        row, column = jnp.divmod(action, self.side)  # The pass lies below the last row.
        placed = jnp.where(jnp.arange(self.side) == row, jnp.asarray(self._columns)[column], 0)
        rays = self._shifted(placed)
        unbroken = jnp.cumsum(~jnp.any(rays & theirs, axis=2), axis=0) == 0
        closed = jnp.any(unbroken[:-1] & jnp.any(rays & mine, axis=2)[1:], axis=0)
        flipped = jnp.sum(rays * (unbroken & closed)[..., None], axis=(0, 1), dtype=jnp.uint8)
        board = jnp.stack([theirs ^ flipped, mine | flipped | placed])
        return self._position(board, 1 - state.player)

    def observe(self, state: State) -> Array:
        """bool `[side, side, 2]`: the mover's discs, then the other player's."""
        return state.board.T[:, None] & self._columns[:, None] != 0

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[tuple[Any, Any]]:
        return square_symmetries(cells, actions)

    def _position(self, board: Array, player: Array) -> State:
        seen = self._shifted(board)
        bracketing = seen[:, -1]
        for distance in range(self.side - 3, 0, -1):
            bracketing = seen[:, distance] | seen[::-1, distance] & bracketing
        moves = jnp.bitwise_or.reduce(seen[::-1, 0] & bracketing, axis=1) & ~(board[0] | board[1])
        cells = (moves[..., None] & self._columns != 0).reshape(2, -1)
        over = ~cells.any()
        discs = jnp.bitwise_count(board).sum(axis=1, dtype=jnp.float32)
        rewards = over * jnp.sign(discs[0] - discs[1]) * jnp.where(jnp.arange(2) == player, 1, -1)
        return State(board, player, jnp.append(cells[0], ~cells[0].any()), rewards, over)

    def _shifted(self, rows: Array) -> Array:
        """`[..., side]` to `[..., distance - 1, direction, side]`; stray bits pass the edge."""
        down, right = np.multiply.outer(np.transpose(DIRECTIONS), range(1, self.side)).swapaxes(
            1, 2
        )
        padded = jnp.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(self.side, self.side)])
        moved = padded[..., self.side + np.arange(self.side) - down[..., None]]
        up_bits, down_bits = (np.maximum(way * right, 0).astype(np.uint8) for way in (1, -1))
        return moved << up_bits[..., None] >> down_bits[..., None]
