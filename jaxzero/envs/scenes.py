"""Draws a game that defines no `scene`, using only its observation."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxzero._utils.aliases import Observation
from jaxzero.viz.scene import SEATS, Cell, Grid, cards

MAX_SIDE = 32
"""The most rows or columns in an array that is drawn as a board."""
MAX_NUMBERS = 64
"""The most numbers in an array that is listed as numbers."""
MAX_ARRAYS = 16
"""The most arrays of a pytree observation that are shown."""
NUMBERS_IN_A_ROW = 8


def default_scene(
    observation: Observation, colours: Sequence[str], legal: np.ndarray, names: Sequence[str]
) -> list[Grid]:
    """Returns a grid for each array of an observation, with its place in the pytree as the title.

    An array is drawn as a board if it has a plane of stones for each player, from the current one
    on, or holds two players' stones as +1 and -1. Any other array is listed as numbers.

    Args:
        observation: One observation, as NumPy arrays.
        colours: The colour of each player, from the current one on.
        legal: The legal actions, bool `[num_actions]`.
        names: The name of each action.
    """
    arrays = jax.tree.leaves_with_path(observation)
    grids = []
    for path, array in arrays[:MAX_ARRAYS]:
        title = jax.tree_util.keystr(path, simple=True, separator=".")
        board = _board_cells(array, colours, legal, names)
        grids.append(_list_numbers(array, title) if board is None else Grid(board, title))
    if len(arrays) > MAX_ARRAYS:
        grids.append(cards("", Cell(f"{len(arrays) - MAX_ARRAYS} more arrays are not shown")))
    return grids


def stone_order(player: int, num_players: int = 2) -> list[str]:
    """Returns the players' colours, from `player` on. Beyond six players, the colours repeat."""
    return [SEATS[(player + turn) % num_players % len(SEATS)] for turn in range(num_players)]


def stone_planes(array: np.ndarray, num_players: int, num_actions: int) -> np.ndarray | None:
    """Returns a grid as planes, the first of which are the players' stones, if it is a board."""
    planes = np.atleast_3d(array)
    if planes.shape[2] == 1 and np.isin(planes, (-1, 0, 1)).all() and planes.dtype.kind in "if":
        planes = np.concatenate([planes > 0, planes < 0], axis=2)
    if planes.shape[2] >= num_players + 2 and not _actions_are_cells(planes, num_actions):
        return None
    return planes if np.isin(planes[..., :num_players], (0, 1)).all() else None


def _actions_are_cells(planes: np.ndarray, num_actions: int) -> bool:
    return num_actions - planes[..., 0].size in (0, 1)  # The extra action is a pass.


def stone_colours(planes: np.ndarray, order: Sequence[str]) -> np.ndarray:
    """Returns each cell's colour `[...]`, from planes of stones `[..., N]` in that `order`."""
    stones = list(np.moveaxis(planes[..., : len(order)] != 0, -1, 0))
    return np.select(stones, order[: len(stones)], "")


def make_cells(
    colours: np.ndarray,
    actions: np.ndarray,
    labelled: np.ndarray,
    legal: np.ndarray,
    names: Sequence[str],
) -> list[list[Cell]]:
    """Returns the rows of a board's `Grid`.

    Args:
        colours: Each cell's colour, or "" if it is empty, `[rows, columns]`.
        actions: The action that a click on each cell takes, or -1 for none, `[rows, columns]`.
        labelled: Which cells show their action's name while they are empty, `[rows, columns]`.
        legal: The legal actions, bool `[num_actions]`.
        names: The name of each action.
    """

    def cell(colour: str, action: int, has_label: bool) -> Cell:
        if action < 0 or not legal[action]:
            return Cell(colour=colour)
        return Cell(names[action] if has_label and not colour else "", colour, action)

    rows = zip(colours.tolist(), actions.tolist(), labelled.tolist(), strict=True)
    return [list(map(cell, *row)) for row in rows]


def _board_cells(
    array: np.ndarray, order: Sequence[str], legal: np.ndarray, names: Sequence[str]
) -> list[list[Cell]] | None:
    """Returns `array` as the cells of a board, or `None` if it does not look like one."""
    if array.ndim not in (2, 3) or max(array.shape[:2]) > MAX_SIDE:
        return None
    if (planes := stone_planes(array, len(order), len(legal))) is None:
        return None
    rows, columns, depth = planes.shape
    colours = np.where(planes[..., 0], "grey", "") if depth == 1 else stone_colours(planes, order)
    actions = np.full((rows, columns), -1)
    labelled = np.ones((rows, columns), bool)
    if _actions_are_cells(planes, len(legal)):
        actions[:] = np.arange(rows * columns).reshape(rows, columns)
    elif len(legal) == columns:
        actions[:] = np.arange(columns)
        labelled = np.cumsum(colours == "", axis=0) == 1  # The first empty cell of each column.
    return make_cells(colours, actions, labelled, legal, names)


def _list_numbers(array: np.ndarray, title: str) -> Grid:
    if array.size > MAX_NUMBERS:
        if title:
            return cards(title, Cell(f"{array.size:,} numbers"))
        return cards("", Cell("This game has no scene, and its observation is too large to show"))
    cells = [Cell(f"{float(number):.3g}") for number in array.ravel()]
    rows = [cells[at : at + NUMBERS_IN_A_ROW] for at in range(0, len(cells), NUMBERS_IN_A_ROW)]
    return Grid(rows, title or "observation", cards=True)
