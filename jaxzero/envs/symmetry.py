"""Turns a game's symmetries into index tables, and applies them to batches on the device."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero._utils.trees import describe_arrays
from jaxzero.envs.base import Env, Symmetry, observation_spec
from jaxzero.errors import UserError


class Symmetries(NamedTuple):
    """Index tables for `S` symmetries. Row `s` says where each entry takes its value from."""

    cells: PyTree
    """For each array of the observation, a table `[S, size of that array]`."""
    actions: np.ndarray
    """The table for the actions, `[S, num_actions]`."""


def symmetry_tables(env: Env) -> Symmetries:
    """Returns the index tables for the symmetries that `env.symmetries` lists."""
    indices = jax.tree.map(lambda x: np.arange(x.size).reshape(x.shape), observation_spec(env))
    cells, actions = zip(*env.symmetries(indices, np.arange(env.num_actions)), strict=True)
    return Symmetries(
        cells=jax.tree.map(lambda _, *each: np.stack(list(map(np.ravel, each))), indices, *cells),
        actions=np.stack(list(map(np.ravel, actions))),
    )


def cell_table(env: Env, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the table `[S, rows * columns]` for the cells of the observed board of `shape`."""
    spec, cells = observation_spec(env), math.prod(shape)
    for array, table in zip(*map(jax.tree.leaves, (spec, symmetry_tables(env).cells)), strict=True):
        if len(shape) == 2 and array.shape[:2] == shape:
            return table.reshape(len(table), cells, -1)[..., 0] // (array.size // cells)
        if len(shape) == 2 and array.shape[-2:] == shape:
            return table[:, :cells] % cells
    raise UserError(
        f"{env.name} observes {describe_arrays(spec)}, which has no board of shape {list(shape)}; "
        "give a number for each cell, as [rows, columns]"
    )


def in_turn(table: np.ndarray, count: int, first: Array | int = 0) -> Array:
    """Returns the symmetry that `rearrange` applies to each item of a batch, int32 `[count]`."""
    return (first + jnp.arange(count)) % len(table)


def rearrange(batch: PyTree, table: PyTree, first: Array | int = 0) -> PyTree:
    """Applies the symmetries to the items of a batch in turn: `first`, `first + 1`, and so on.

    Args:
        batch: Observations, or arrays over the actions, with leaves `[B, ...]`. An item may also
            be a sequence of them, all of which then get the same symmetry.
        table: `Symmetries.cells` for observations, or `Symmetries.actions`.
        first: The symmetry of the first item.
    """
    return jax.tree.map(lambda array, own: _rearrange_array(array, own, first), batch, table)


def _rearrange_array(batch: Array, table: np.ndarray, first: Array | int) -> Array:
    # Gathering single elements is slow on an accelerator. So the items that share a symmetry are
    # laid side by side, and the gather moves whole rows.
    symmetries, places = table.shape
    flat = batch.reshape(len(batch), -1, places)
    padded = jnp.pad(flat, [(0, -len(batch) % symmetries), (0, 0), (0, 0)])
    rows = padded.reshape(-1, symmetries, *flat.shape[1:]).transpose(1, 3, 0, 2)
    sources = np.arange(symmetries)[:, None], jnp.asarray(table)[in_turn(table, symmetries, first)]
    moved = rows.at[sources].get(mode="promise_in_bounds").transpose(2, 0, 3, 1)
    return moved.reshape(padded.shape)[: len(batch)].reshape(batch.shape)


def mirror_symmetries(cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
    """Returns the identity and the left-right mirror, for a board whose actions are its columns."""
    return [(cells, actions), (cells[:, ::-1], actions[::-1])]


def square_symmetries(cells: Observation, actions: np.ndarray) -> list[Symmetry]:
    """Returns the eight rotations and reflections of a square board, for `Env.symmetries`.

    Args:
        cells: The observation's indices, `[side, side, ...]`, or a pytree of indices. In a pytree,
            the board is the largest square array that has an action for each cell. Every array
            `[side, side, ...]` of that size is rearranged, and the others are left as they are.
        actions: The actions' indices, `[num_actions]`. The first `side * side` actions must be the
            board's cells, row by row. Any further action, such as a pass, stays where it is.

    Returns:
        Eight pairs of rearranged `(cells, actions)`, starting with the identity.

    Raises:
        ValueError: If `cells` holds no such board.

    Example:
        >>> import jaxzero as jz
        >>> import numpy as np
        >>> pairs = jz.square_symmetries(np.arange(4).reshape(2, 2), np.arange(5))
        >>> len(pairs), pairs[1][1].tolist()
        (8, [1, 3, 0, 2, 4])
    """
    squares = [len(x) for x in jax.tree.leaves(cells) if x.ndim >= 2 and len(x) == x.shape[1]]
    side = max((side for side in squares if side * side <= len(actions)), default=0)
    if not side:
        raise ValueError("square_symmetries needs a square board with an action for each cell")
    on_board, others = actions[: side * side].reshape(side, side), actions[side * side :]

    def symmetry(flip: int, turns: int) -> Symmetry:
        def move(array: np.ndarray) -> np.ndarray:
            return np.rot90(array[::flip], turns) if array.shape[:2] == (side, side) else array

        return jax.tree.map(move, cells), np.append(move(on_board), others)

    return [symmetry(flip, turns) for flip in (1, -1) for turns in range(4)]
