"""The rules of 2048, a puzzle of sliding tiles for one player."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import CHANCE, Env, State, Symmetry
from jaxzero.viz.scene import Cell, Grid, Scene

SIDE = 4
EXPONENTS = 18
"""A cell is empty, or holds a tile from 2 to 2**17, which is the largest that the board allows."""
NEW_TILES = {2: 0.9, 4: 0.1}
"""The probability of each new tile."""
CELLS = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
LINES = np.array([CELLS.T, CELLS[:, ::-1], CELLS.T[:, ::-1], CELLS])
"""For up, right, down and left, the cells of each line from the edge that the tiles slide to."""
TILE_COLOURS = ("white", "white", "yellow", "yellow", "red", "red", "green", "green", "blue")


class Board(NamedTuple):
    """A position of 2048."""

    tiles: Array
    """The exponent of each cell's tile, or 0 for none, int8 `[16]`, row by row from the top."""
    due: Array
    """How many new tiles chance has yet to place, int8 `[]`."""


class Game2048(Env):
    """2048: slide all the tiles one way, and equal neighbours merge and score their sum.

    Chance then puts a 2 or a 4 on an empty cell. The game goes on past a tile of 2048, until no
    move changes the board.
    """

    name = "2048"
    num_players, num_actions, num_outcomes = 1, 4, len(NEW_TILES) * SIDE * SIDE
    max_moves, max_chance_moves = 100_000, 2
    max_return = 100_000
    """A very good score, which takes a tile of 8192."""
    action_names = ("u", "r", "d", "l")
    outcome_names = tuple(f"{c}{r}={tile}" for r in "1234" for c in "abcd" for tile in NEW_TILES)

    def init(self, key: Array) -> State:
        return _make_state(Board(jnp.zeros(SIDE * SIDE, jnp.int8), jnp.int8(2)))

    def step(self, state: State, action: Array, key: Array) -> State:
        lines, score = _slide(state.board.tiles[jnp.asarray(LINES)[action]])
        places = jnp.asarray(np.argsort(LINES.reshape(len(LINES), -1)))[action]
        return _make_state(Board(lines.ravel()[places], jnp.int8(1)), score)

    def chances(self, state: State) -> Array:
        empty = state.board.tiles == 0
        each = jnp.array(list(NEW_TILES.values()))
        return jnp.outer(empty / jnp.maximum(empty.sum(), 1), each).ravel()

    def chance_step(self, state: State, outcome: Array) -> State:
        cell, kind = jnp.divmod(outcome, len(NEW_TILES))
        tiles = jnp.where(CELLS.ravel() == cell, jnp.int8(kind + 1), state.board.tiles)
        return _make_state(Board(tiles, state.board.due - 1))

    def observe(self, state: State) -> Array:
        """Returns bool `[4, 4, 19]`: the empty cells, each tile, and whether a new tile is due."""
        planes = jnp.arange(EXPONENTS + 1)
        tiles = state.board.tiles.reshape(SIDE, SIDE, 1) == planes
        return jnp.where(planes == EXPONENTS, state.board.due > 0, tiles)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> Sequence[Symmetry]:
        mirrored = cells[:, ::-1], actions[[0, 3, 2, 1]]
        return [
            (np.rot90(board, turns), np.roll(directions, -turns))
            for board, directions in ((cells, actions), mirrored)
            for turns in range(4)
        ]

    def statistics(self, state: State) -> dict[str, Array]:
        largest = 2.0 ** state.board.tiles.max(keepdims=True)
        return {"largest_tile": largest, "reached_2048": largest >= 2048}

    def scene(self, state: State, seat: int) -> Scene:
        def cell(exponent: int) -> Cell:
            colour = TILE_COLOURS[min(exponent, len(TILE_COLOURS)) - 1]
            return Cell(str(2**exponent), colour) if exponent else Cell(".", "grey")

        rows = state.board.tiles.reshape(SIDE, SIDE).tolist()
        return [Grid([[cell(exponent) for exponent in row] for row in rows], cards=True)]

    def move_names(self, state: State) -> Sequence[str]:
        return "up", "right", "down", "left"


def _make_state(board: Board, score: Array | float = 0) -> State:
    lines = board.tiles[LINES]
    ahead, behind = lines[..., :-1], lines[..., 1:]
    legal = jnp.any((behind > 0) & ((ahead == 0) | (ahead == behind)), axis=(1, 2))
    player = jnp.where(board.due > 0, CHANCE, 0).astype(jnp.int32)
    rewards = jnp.full(1, score, jnp.float32)
    return State(board, player, legal, rewards, (board.due == 0) & ~legal.any())


def _slide(lines: Array) -> tuple[Array, Array]:
    """Slides each of `lines` `[4, 4]` towards its start. Returns them, and the points scored."""
    lines = _close_gaps(lines)
    equal = (lines[:, :-1] == lines[:, 1:]) & (lines[:, 1:] > 0)
    # A tile merges only once, and the pair that is nearer the edge goes first.
    first, second = equal[:, 0], equal[:, 1] & ~equal[:, 0]
    grows = jnp.column_stack([first, second, equal[:, 2] & ~second, jnp.zeros_like(first)])
    lines = jnp.where(jnp.roll(grows, 1, axis=1), 0, lines + grows)
    return _close_gaps(lines), jnp.sum(1 << lines.astype(jnp.int32), where=grows)


def _close_gaps(lines: Array) -> Array:
    places = jnp.cumsum(lines > 0, axis=1) - 1
    lands_on = places[:, None] == jnp.arange(SIDE)[:, None]
    return jnp.sum(lines[:, None] * lands_on, axis=2, dtype=lines.dtype)
