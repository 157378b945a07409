"""A 3x3 convolution for boards that needs a fraction of the multiplications (Winograd, Toom-Cook).

A convolution is a product of polynomials. Evaluating both at `n + 2` points along each axis turns
it into one matrix product over the channels at each point. On a 9x9 board that is 121 products,
where the direct method needs 729. The usual form (Lavin and Gray, 2016) has tiles of 2 to 4 cells.
Ours are as large as float32 allows, so that a small board is a single tile, and every stage is a
plain matrix product that XLA runs and differentiates at full speed on a CPU.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.networks.convolution import convolve

LARGEST_TILE = 9
"""The rounding error is then about 1e-4 of an output's size. Each further cell triples it."""
SMALLEST_BATCH = 4
"""With fewer boards, reading the transformed kernel takes longer than the direct method."""


class Transforms(NamedTuple):
    """The matrices for one axis of `cells` cells, which has `points` points over all its tiles."""

    inputs: np.ndarray
    """`[points, cells]`."""
    kernel: np.ndarray
    """`[points, 3]`."""
    outputs: np.ndarray
    """`[cells, points]`."""


def convolve_boards(x: Array, kernel: Array) -> Array:
    """Applies a 3x3 convolution with zero padding, in the way that is fastest on the device.

    Args:
        x: The input, `[H, W, B, I]`. With the batch inside, no stage needs a transpose.
        kernel: The weights, `[3, 3, I, O]`.

    Returns:
        The output, `[H, W, B, O]`.
    """
    if x.shape[2] < SMALLEST_BATCH or x.dtype != jnp.float32:
        return direct(x, kernel)
    return jax.lax.platform_dependent(x, kernel, cpu=winograd, default=direct)


def direct(x: Array, kernel: Array) -> Array:
    """Does the same as `convolve_boards`, always with XLA's own convolution."""
    return convolve(x.transpose(2, 0, 1, 3), kernel).transpose(1, 2, 0, 3)


def winograd(x: Array, kernel: Array) -> Array:
    """Does the same as `convolve_boards`, always with transforms."""
    rows, columns, batch, channels = x.shape
    down, across = transforms(rows), transforms(columns)
    points = len(down.inputs), len(across.inputs)
    weights = np.kron(down.kernel, across.kernel) @ kernel.reshape(9, -1)
    x = (down.inputs @ x.reshape(rows, -1)).reshape(points[0], columns, -1)
    x = _for_each_row(across.inputs, x).reshape(-1, batch, channels)
    y = x @ weights.reshape(len(x), channels, -1)
    y = _for_each_row(across.outputs, y.reshape(*points, -1))
    return (down.outputs @ y.reshape(points[0], -1)).reshape(rows, columns, batch, -1)


def _for_each_row(matrix: np.ndarray, rows: Array) -> Array:
    # Without the copies of the matrix, XLA would transpose `rows` to make this a single product.
    return jnp.matmul(np.broadcast_to(matrix, (len(rows), *matrix.shape)), rows)


@functools.cache
def transforms(cells: int) -> Transforms:
    """Returns the matrices for an axis of `cells` cells, divided into tiles of equal size."""
    inputs, kernel, outputs = [], [], []
    padded = np.eye(cells + 2)[:, 1:-1]
    for tile in np.array_split(np.arange(cells), -(-cells // LARGEST_TILE)):
        points = len(tile) + 2
        window = padded[tile[0] : tile[0] + points]
        inputs.append(np.linalg.inv(_evaluation(points, points)).T @ window)
        kernel.append(_evaluation(points, 3))
        outputs.append(_evaluation(points, len(tile)) @ window[1:-1])
    matrices = np.vstack(inputs), np.vstack(kernel), np.vstack(outputs).T
    return Transforms(*(matrix.astype(np.float32) for matrix in matrices))


def _evaluation(points: int, terms: int) -> np.ndarray:
    """Returns the matrix `[points, terms]` that evaluates a polynomial at each point.

    The points are the tangents of evenly spaced angles, which keeps the inverse well conditioned.
    """
    angles, powers = np.pi * np.arange(points)[:, None] / points, np.arange(terms)
    return np.sin(angles) ** powers * np.cos(angles) ** powers[::-1]
