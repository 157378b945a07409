"""Catch on a 24x24 screen, by the rules of Kaixhin's rlenvs at its default level."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, observed
from jaxzero.viz.video import grid_picture

SIDE = 24
PLACES = np.arange(1, SIDE + 1)
"""The numbers of the rows and of the columns, which count from 1."""


class Board(NamedTuple):
    """The positions of the ball and the paddle."""

    row: Array
    """The ball's row."""
    x: Array
    """The ball's column, as a real number."""
    drift: Array
    """The change in `x` at each move."""
    paddle: Array
    """The left one of the paddle's two columns."""


class Catch(Env):
    """Catch, in which a ball falls for 23 moves and earns 1 if it lands on the paddle.

    The ball must land between the paddle's two columns. The screen rounds the ball's column down
    and does not show its drift, so the game has hidden information.
    """

    name = "catch"
    num_players, num_actions, max_moves = 1, 3, SIDE - 1
    hidden_information = True
    action_names = ("s", "l", "r")

    def init(self, key: Array) -> State:
        across, slant = jax.random.uniform(key, (2,))
        board = Board(
            jnp.int32(1), jnp.floor(across * SIDE) + 1, (2 * slant - 1) / 3, jnp.int32(12)
        )
        return State(board, jnp.int32(0), jnp.ones(3, bool), jnp.zeros(1), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        row, x, drift, paddle = state.board
        paddle = jnp.clip(paddle + (action == 2) - (action == 1), 1, SIDE - 1)
        row, x = row + 1, x + drift
        at_right, at_left = x >= SIDE, (x < 2) & (drift < 0)
        x = jnp.where(at_right, SIDE, jnp.where(at_left, 5 / 3, x))
        board = Board(row, x, jnp.where(at_right | at_left, -drift, drift), paddle)
        caught = (row == SIDE) & (paddle <= x) & (x <= paddle + 1)
        return state._replace(
            board=board, rewards=jnp.float32(caught)[None], terminated=row == SIDE
        )

    def observe(self, state: State) -> Array:
        """Returns the screen, bool `[24, 24]`."""
        row, x, _, paddle = state.board
        rows, columns = PLACES[:, None], PLACES
        ball = (rows == row) & (columns == jnp.floor(x))
        return ball | (rows == SIDE) & ((columns == paddle) | (columns == paddle + 1))

    def picture(self, state: State) -> np.ndarray:
        return grid_picture(observed(self, state))
