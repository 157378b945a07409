"""A game's symmetries as index tables, to apply to batches on the device."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero.envs.base import Env, observation_spec


class Symmetries(NamedTuple):
    """Row `s` says where each place takes its content from, under symmetry `s`."""

    cells: PyTree
    """For each array of the observation, a table `[S, size of that array]`."""
    actions: np.ndarray
    """`[S, num_actions]`."""


def symmetry_tables(env: Env) -> Symmetries:
    places = jax.tree.map(lambda x: np.arange(x.size).reshape(x.shape), observation_spec(env))
    cells, actions = zip(*env.symmetries(places, np.arange(env.num_actions)), strict=True)
    return Symmetries(
        cells=jax.tree.map(lambda _, *each: np.stack(list(map(np.ravel, each))), places, *cells),
        actions=np.stack(list(map(np.ravel, actions))),
    )


def in_turn(table: np.ndarray, count: int, first: Array | int = 0) -> Array:
    """int32 `[count]`: the symmetry that `rearrange` gives each item of a batch."""
    return (first + jnp.arange(count)) % len(table)


def rearrange(batch: PyTree, table: PyTree, first: Array | int = 0) -> PyTree:
    """The items of `batch` `[B, ...]`, or its sequences of items, under each symmetry in turn.

    The items that share a symmetry are laid side by side, so that a gather moves whole rows.
    Gathering single elements is slow on an accelerator.

    Args:
        table: one of the two in `Symmetries`.
        first: the symmetry of the first item.
    """
    return jax.tree.map(lambda array, own: _rearranged(array, own, first), batch, table)


def _rearranged(batch: Array, table: np.ndarray, first: Array | int) -> Array:
    symmetries, places = table.shape
    flat = batch.reshape(len(batch), -1, places)
    padded = jnp.pad(flat, [(0, -len(batch) % symmetries), (0, 0), (0, 0)])
    rows = padded.reshape(-1, symmetries, *flat.shape[1:]).transpose(1, 3, 0, 2)
    sources = np.arange(symmetries)[:, None], jnp.asarray(table)[in_turn(table, symmetries, first)]
    moved = rows.at[sources].get(mode="promise_in_bounds").transpose(2, 0, 3, 1)
    return moved.reshape(padded.shape)[: len(batch)].reshape(batch.shape)


def mirror_symmetries(cells: np.ndarray, actions: np.ndarray) -> list[tuple[Any, Any]]:
    """Returns the identity and the left-right mirror, for a board whose actions are its columns."""
    return [(cells, actions), (cells[:, ::-1], actions[::-1])]


def square_symmetries(cells: np.ndarray, actions: np.ndarray) -> list[tuple[Any, Any]]:
    """The 8 symmetries of a square board whose first actions are its cells, by rows.

    Any further action, such as a pass, stays where it is.
    """
    side = len(cells)
    board, others = actions[: side * side].reshape(side, side), actions[side * side :]
    return [
        (np.rot90(cells[::flip], turns), np.append(np.rot90(board[::flip], turns), others))
        for flip in (1, -1)
        for turns in range(4)
    ]
