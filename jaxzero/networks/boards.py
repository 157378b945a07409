"""Finds the board in an observation, whether that is one array or a pytree of them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero._utils.trees import flatten_batch


class Board(NamedTuple):
    """A batch of observations, divided into what lies on the cells and what does not."""

    planes: Array
    """`[B, rows, columns, planes]`."""
    others: Array | None
    """Every other number, such as the pieces in hand, `[B, N]`; `None` if there is none."""


def board_shape(spec: Observation, planes_first: bool = False) -> tuple[int, int] | None:
    """Returns the rows and columns of the largest board in one observation, if it has any.

    A board is an array `[rows, columns]` or `[rows, columns, planes]`. With `planes_first`, the
    latter is `[planes, rows, columns]`.
    """
    shapes = [_cells_of(array.shape, planes_first) for array in jax.tree.leaves(spec)]
    return max(filter(None, shapes), key=lambda shape: shape[0] * shape[1], default=None)


def batch_board_shape(observations: Observation, planes_first: bool) -> tuple[int, int] | None:
    """Does the same as `board_shape`, for a batch of observations."""
    one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), observations)
    return board_shape(one, planes_first)


def read_board(observations: Observation, planes_first: bool = False) -> Board:
    """Joins every array of a batch that has the board's shape, and also joins all the rest."""
    shape, planes, others = batch_board_shape(observations, planes_first), [], []
    for array in jax.tree.leaves(observations):
        if _cells_of(array.shape[1:], planes_first) != shape:
            others.append(array)
        elif array.ndim == 3:
            planes.append(array[..., None])
        else:
            planes.append(array.transpose(0, 2, 3, 1) if planes_first else array)
    return Board(jnp.concatenate(planes, axis=3), flatten_batch(others) if others else None)


def _cells_of(shape: tuple[int, ...], planes_first: bool) -> tuple[int, int] | None:
    if len(shape) not in (2, 3):
        return None
    return (shape[-2], shape[-1]) if planes_first else (shape[0], shape[1])
