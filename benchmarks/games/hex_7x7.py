"""Hex on a 7x7 board, written as a user would, with only what the first release made public.

The first player joins top to bottom, and the second left to right. There is no swap rule.
"""

import jax
import jax.numpy as jnp
import numpy as np

import jaxzero as jz

SIZE = 7
Symmetry = tuple[np.ndarray, np.ndarray]


def joins_top_to_bottom(stones: jax.Array) -> jax.Array:
    def spread(_: int, reached: jax.Array) -> jax.Array:
        p = jnp.pad(reached, 1)  # Neighbours: up, down, left, right, up-right and down-left.
        near = p[:-2, 1:-1] | p[2:, 1:-1] | p[1:-1, :-2] | p[1:-1, 2:] | p[:-2, 2:] | p[2:, :-2]
        return reached | (near & stones)

    top = stones.at[1:].set(False)
    longest_chain = (SIZE**2 + 1) // 2  # All of the first player's stones.
    return jax.lax.fori_loop(1, longest_chain, spread, top)[-1].any()


class Hex(jz.Env):
    num_actions = max_moves = SIZE**2

    def init(self, key: jax.Array) -> jz.State:
        board = jnp.zeros((2, SIZE, SIZE), bool)  # One plane of stones for each player.
        return jz.State(board, jnp.int32(0), jnp.ones(SIZE**2, bool), jnp.zeros(2), jnp.bool_(0))

    def step(self, state: jz.State, action: jax.Array, key: jax.Array) -> jz.State:
        board = state.board.at[state.player, action // SIZE, action % SIZE].set(True)
        won = joins_top_to_bottom(jnp.where(state.player == 0, board[0], board[1].T))
        legal = state.legal.at[action].set(False)
        return jz.State(board, 1 - state.player, legal, jz.win_rewards(state.player, won), won)

    def observe(self, state: jz.State) -> jax.Array:
        mine, theirs = state.board[state.player], state.board[1 - state.player]
        goes_across = jnp.full((SIZE, SIZE), state.player == 1)
        return jnp.stack([mine, theirs, goes_across], axis=-1)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        # Only the half turn keeps both the neighbours and each player's edges.
        return [(cells, actions), (cells[::-1, ::-1], actions[::-1])]
