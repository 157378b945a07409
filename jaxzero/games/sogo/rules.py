"""Sogo: four in a line in a 4x4x4 cube, with gravity. Actions are the pegs, by rows."""

import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry, moves_left, observed
from jaxzero.envs.scenes import make_cells, stone_colours, stone_order
from jaxzero.envs.symmetry import square_symmetries
from jaxzero.games.placing import after_placing
from jaxzero.viz.scene import Grid, Scene

SIDE = 4
PEGS = (1 << np.arange(SIDE * SIDE)).astype(np.uint16)


def cube_lines(side: int) -> np.ndarray:
    """Returns the cells of every straight line through a cube, bool `[lines, pegs, levels]`."""
    rising = np.arange(side)
    # Along a line, each coordinate stays put, rises or falls.
    courses = [*(np.full(side, place) for place in rising), rising, rising[::-1]]
    lines = np.zeros((len(courses) ** 3, side**2, side), bool)
    for line, (rows, columns, levels) in zip(
        lines, itertools.product(courses, repeat=3), strict=True
    ):
        line[rows * side + columns, levels] = True
    return np.unique(lines[lines.sum(axis=(1, 2)) == side], axis=0)


LINES = np.sum(cube_lines(SIDE) * PEGS[:, None], axis=1, dtype=np.uint16).T
"""The beads of the 76 winning lines, `[4, 76]`, as a bit mask of pegs for each level."""


class Sogo(Env):
    """Sogo, in which two players drop beads onto 16 pegs, and four in any straight line win.

    The board is uint16 `[2, 4]`: the current player's beads, then the opponent's. Each level, from
    the bottom, is a mask with a bit per peg.
    """

    name = "sogo"
    num_actions = SIDE**2
    max_moves = SIDE**3
    action_names = tuple(column + row for row in "1234" for column in "abcd")

    def init(self, key: Array) -> State:
        board = jnp.zeros((2, SIDE), jnp.uint16)
        return State(board, jnp.int32(0), jnp.ones(len(PEGS), bool), jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs = state.board
        taken, peg = mine | theirs, jnp.asarray(PEGS)[action]
        supported = jnp.append(peg, taken[:-1])
        mine |= peg & supported & ~taken
        won = jnp.all(mine[:, None] & LINES == LINES, axis=0).any()
        legal = (mine | theirs)[-1] & PEGS == 0
        return after_placing(state.player, mine, theirs, legal, won)

    def observe(self, state: State) -> Array:
        """Returns bool `[4, 4, 8]`: each peg's levels, for the current player and the opponent."""
        return state.board.ravel() & PEGS.reshape(SIDE, SIDE, 1) != 0

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return square_symmetries(cells, actions)

    def scene(self, state: State, seat: int) -> Scene:
        beads = observed(self, state).reshape(SIDE, SIDE, 2, SIDE).transpose(3, 0, 1, 2)
        colours = stone_colours(beads, stone_order(int(state.player)))
        heights, pegs = np.sum(colours != "", axis=0), np.arange(SIDE**2).reshape(SIDE, SIDE)
        legal, names = moves_left(state), self.action_names
        return [
            Grid(
                make_cells(colours[level], pegs, heights == level, legal, names),
                f"level {level + 1}",
            )
            for level in range(SIDE)
        ]
