"""The scene of a game of black and white stones, such as Go, Othello, Hex or Gomoku."""

import string
from collections.abc import Mapping

import numpy as np

from jaxzero.envs.base import Env, State, moves_left, observed
from jaxzero.viz.scene import Cell, Grid, Style

SIDES = ("black", "white")


def black_and_white(env: Env, state: State) -> tuple[np.ndarray, np.ndarray]:
    """Returns each side's stones, bool `[size, size]`, from an observation's first two planes."""
    planes, player = observed(env, state), int(state.player)
    return planes[..., player] != 0, planes[..., 1 - player] != 0


def lead_text(lead: float) -> str:
    """Returns Black's lead in the usual notation: `B+2.5`, `W+12`, or `0` for a draw."""
    return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"


def stone_board(
    env: Env,
    state: State,
    style: Style,
    *,
    last_move: int | None = None,
    title: str = "",
    empty_cells: Mapping[int, Cell] | None = None,
) -> Grid:
    """Returns a square board whose coordinates come from action names such as `D4`.

    Args:
        env: The game. Its first actions are the cells, by rows, and player 0 is Black.
        state: The state of one game, as NumPy arrays.
        style: How the board is drawn.
        last_move: The action whose stone is marked.
        title: The caption above the board.
        empty_cells: What some cells show while they have no stone, by their actions.
    """
    black, white = black_and_white(env, state)
    size, legal, names = len(black), moves_left(state), env.action_names
    colours = np.select([black, white], SIDES, "").ravel().tolist()

    def cell(action: int) -> Cell:
        if colours[action]:
            return Cell(colour=colours[action], marked=action == last_move)
        empty = (empty_cells or {}).get(action, Cell())
        return empty._replace(action=action if legal[action] else None)

    return Grid(
        [[cell(row * size + column) for column in range(size)] for row in range(size)],
        title,
        style=style,
        row_labels=[names[row * size].lstrip(string.ascii_letters) for row in range(size)],
        column_labels=[name.rstrip(string.digits) for name in names[:size]],
        sides=SIDES,
    )
