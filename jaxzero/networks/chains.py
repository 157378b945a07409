"""Pools features over each chain of adjacent stones, however far across the board it reaches."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Chains(NamedTuple):
    """The chains in a batch of boards. Stones are joined along rows and columns."""

    labels: Array
    """int32 `[H, W, B]`: a number that a chain's stones share with no other cell of the batch."""
    sizes: Array
    """float32 `[H, W, B, 1]`: the stones in each cell's chain, or 0 if the cell has none."""
    lengths: Array
    """The same on a logarithmic scale, as an input for a network."""

    @classmethod
    def of(cls, planes: Array) -> Self:
        """Finds the chains in boards `[H, W, B, planes]`, whose first two planes are the stones.

        A single plane holds them as +1 and -1. Labels spread `H + W` steps, so a chain that winds
        further than that may count as several.
        """
        rows, columns, batch, _ = planes.shape
        colours = jnp.sign(planes[..., 0] - planes[..., 1:2].sum(axis=3)).astype(jnp.int8)
        joins = [(colours != 0) & (beside == colours) for beside in _neighbours(colours)]

        def spread(step: int, labels: Array) -> Array:
            for joined, beside in zip(joins, _neighbours(labels), strict=True):
                labels = jnp.maximum(labels, joined * beside)
            return labels

        cells = np.arange(rows * columns, dtype=np.min_scalar_type(rows * columns))
        start = jnp.broadcast_to(cells.reshape(rows, columns, 1), colours.shape)
        labels = jnp.int32(jax.lax.fori_loop(0, rows + columns, spread, start))
        labels = labels * batch + jnp.arange(batch)
        sizes = _sums(jnp.float32(colours != 0)[..., None], labels)
        return cls(labels, sizes, (jnp.log1p(sizes) / 2).astype(planes.dtype))

    def pool(self, x: Array) -> Array:
        """Gives each stone its chain's sum of `x` `[H, W, B, F]`, over the root of its size."""
        scale = (self.sizes > 0) * jax.lax.rsqrt(self.sizes + 1)
        return (_sums(jnp.float32(x), self.labels) * scale).astype(x.dtype)


def _neighbours(x: Array) -> list[Array]:
    padded = jnp.pad(x, [(1, 1), (1, 1), (0, 0)])
    return [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]


def _sums(x: Array, labels: Array) -> Array:
    """Returns, for each cell of `x` `[H, W, B, F]`, the sum over all cells with its label."""
    flat, rows = x.reshape(labels.size, -1), labels.ravel()
    exact = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    return jnp.zeros_like(flat).at[rows].add(flat, **exact).at[rows].get(**exact).reshape(x.shape)
