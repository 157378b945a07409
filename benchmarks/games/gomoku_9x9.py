"""Gomoku on a 9x9 board, written as a user would, with only what the first release made public.

Five or more stones in a row win. An action is a cell, counted row by row.
"""

import jax
import jax.numpy as jnp
import numpy as np

import jaxzero as jz

SIZE, LINE = 9, 5
Symmetry = tuple[np.ndarray, np.ndarray]


def has_line(stones: jax.Array) -> jax.Array:
    padded, found = jnp.pad(stones, LINE), jnp.zeros_like(stones)
    for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
        starts_line = stones
        for distance in range(1, LINE):
            row, column = LINE + distance * down, LINE + distance * right
            starts_line &= padded[row : row + SIZE, column : column + SIZE]
        found |= starts_line
    return found.any()


class Gomoku(jz.Env):
    num_actions = max_moves = SIZE**2

    def init(self, key: jax.Array) -> jz.State:
        board = jnp.zeros((2, SIZE, SIZE), bool)  # One plane of stones for each player.
        return jz.State(board, jnp.int32(0), jnp.ones(SIZE**2, bool), jnp.zeros(2), jnp.bool_(0))

    def step(self, state: jz.State, action: jax.Array, key: jax.Array) -> jz.State:
        board = state.board.at[state.player, action // SIZE, action % SIZE].set(True)
        won, legal = has_line(board[state.player]), state.legal.at[action].set(False)
        rewards = jz.win_rewards(state.player, won)
        return jz.State(board, 1 - state.player, legal, rewards, won | ~legal.any())

    def observe(self, state: jz.State) -> jax.Array:
        return jnp.stack([state.board[state.player], state.board[1 - state.player]], axis=-1)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return jz.square_symmetries(cells, actions)
