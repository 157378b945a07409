"""Connect Three, for three players (Petosa and Balch, 2019). Actions are the columns."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry, win_rewards
from jaxzero.envs.symmetry import mirror_symmetries
from jaxzero.games.columns import COLUMNS, ROWS, discs_as_planes, drop_disc, has_line

PLAYERS = 3


class ConnectThree(Env):
    """Three players take turns on Connect Four's board. Three in a line win 1, and cost others 0.5.

    The board is uint8 `[3, 7]`: the current player's discs, and then the others' in turn order.
    """

    name = "connect-three"
    num_players, num_actions, max_moves = PLAYERS, COLUMNS, ROWS * COLUMNS

    def init(self, key: Array) -> State:
        board, legal = jnp.zeros((PLAYERS, COLUMNS), jnp.uint8), jnp.ones(COLUMNS, bool)
        return State(board, jnp.int32(0), legal, jnp.zeros(PLAYERS), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, following, last = state.board
        mine, legal = drop_disc(mine, following | last, action)
        won, board = has_line(mine, 3), jnp.stack([following, last, mine])
        rewards = win_rewards(state.player, won, PLAYERS)
        return State(board, (state.player + 1) % PLAYERS, legal, rewards, won | ~legal.any())

    def observe(self, state: State) -> Array:
        """Returns each player's discs, bool `[6, 7, 3]`, with the current player's first."""
        return discs_as_planes(state.board)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return mirror_symmetries(cells, actions)
