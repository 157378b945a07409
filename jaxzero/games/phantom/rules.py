"""The rules of Phantom Tic-Tac-Toe, in which a player does not see the opponent's marks."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry, moves_left, win_rewards
from jaxzero.envs.scenes import make_cells
from jaxzero.envs.symmetry import square_symmetries
from jaxzero.viz.scene import SEATS, Grid, Scene

CELLS = 9
GRID = np.arange(CELLS).reshape(3, 3)
LINES = np.array([*GRID, *GRID.T, GRID.diagonal(), GRID[::-1].diagonal()])


class Board(NamedTuple):
    """What each player has done, with player 0 first."""

    marks: Array
    """The cells that each player holds, bool `[2, 9]`."""
    tries: Array
    """The order in which each player has tried the cells, int8 `[2, 9]`: from 1, or 0 if not."""


class PhantomTicTacToe(Env):
    """Tic-tac-toe on a hidden board. A player who tries a taken cell learns so, and moves again."""

    name = "phantom-tic-tac-toe"
    num_actions, max_moves = CELLS, 2 * CELLS - 1
    hidden_information = True

    def init(self, key: Array) -> State:
        board = Board(jnp.zeros((2, CELLS), bool), jnp.zeros((2, CELLS), jnp.int8))
        return State(board, jnp.int32(0), jnp.ones(CELLS, bool), jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        marks, tries = state.board
        tried = jnp.outer(np.arange(2) == state.player, np.arange(CELLS) == action)
        placed = tried & ~marks.any(axis=0)
        marks, tries = marks | placed, jnp.where(tried, tries.max(axis=1, keepdims=True) + 1, tries)
        won, player = marks[:, LINES].all(axis=2).any(), state.player ^ placed.any()
        rewards, over = win_rewards(state.player, won), won | marks.any(axis=0).all()
        return State(Board(marks, tries), player, _own(tries, player) == 0, rewards, over)

    def observe(self, state: State) -> Array:
        """Returns bool `[3, 3, 11]`, which is all that the current player knows.

        The planes are their marks, the opponent's marks that they have met, whether they are the
        second player, and the cell of each of their first eight tries.
        """
        mine, tries = (_own(x, state.player) for x in state.board)
        is_second = jnp.broadcast_to(state.player == 1, CELLS)
        known = jnp.stack([mine, (tries > 0) & ~mine, is_second], axis=1)
        return jnp.hstack([known, tries[:, None] == np.arange(1, CELLS)]).reshape(3, 3, -1)

    def observe_all(self, state: State) -> Array:
        """Returns bool `[3, 3, 4]`: the current player's marks and tries, then the opponent's."""
        sides = [
            _own(x, each) != 0 for each in (state.player, 1 - state.player) for x in state.board
        ]
        return jnp.stack(sides, axis=1).reshape(3, 3, -1)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return square_symmetries(cells, actions)

    def scene(self, state: State, seat: int) -> Scene:
        known = state.board.marks & ((state.board.tries[seat] > 0) | state.finished)
        colours = np.select(list(known), SEATS[:2], "").reshape(3, 3)
        legal = moves_left(state) & (state.player == seat)
        return [Grid(make_cells(colours, GRID, np.ones((3, 3), bool), legal, self.action_names))]


def _own(pair: Array, player: Array) -> Array:
    """Returns `pair[player]`, without the gather that indexing would be in a batch."""
    return jnp.where(player == 0, pair[0], pair[1])
