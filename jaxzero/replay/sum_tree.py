"""Sum trees, which sample from a set of weights, and change them, in logarithmic time."""

import functools
import itertools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

FAN = 16
"""The children of each node. They fill one cache line, so cost no more to fetch than one would."""


class SumTrees(NamedTuple):
    """A sum tree for each lane.

    A sum is always recomputed from its children, so rounding errors do not build up.
    """

    levels: tuple[Array, ...]
    """The levels, each float32 `[lanes, rows, FAN]`, from the weights up to a single row."""

    @classmethod
    def of(cls, weights: Array) -> Self:
        """Builds the trees over `weights` `[lanes, count]`."""
        levels: list[Array] = []
        while not levels or weights.shape[1] > 1:
            padded = jnp.pad(weights, [(0, 0), (0, -weights.shape[1] % FAN)])
            levels.append(padded.reshape(len(weights), -1, FAN))
            weights = levels[-1].sum(axis=2)
        return cls(tuple(levels))

    @property
    def totals(self) -> Array:
        """float32 `[lanes]`: the sum of each lane's weights."""
        return self.levels[-1].sum(axis=(1, 2))

    def weights(self, lane: Array, leaf: Array) -> Array:
        """Returns the weight at each `lane` and `leaf`."""
        return self.levels[0][lane, leaf // FAN, leaf % FAN]

    def draw(self, lane: Array, fractions: Array) -> Array:
        """Samples leaves `[B]` in proportion to their weights.

        Args:
            lane: int32 `[B]`: the tree to draw each leaf from.
            fractions: Uniform random numbers `[levels, B]`. Each level has its own, because one
                float32 has too few bits for a large tree.
        """
        node = jnp.zeros_like(lane)
        for level, fraction in zip(reversed(self.levels), fractions, strict=True):
            node = node * FAN + _choose_child(_read_rows(level, lane, node), fraction)
        return node

    def set(self, lane: Array, leaf: Array, weights: Array, where: Array) -> Self:
        """Sets `weights` at each `lane` and `leaf` that `where` marks. All four broadcast."""
        levels, written = [], jnp.where(where, lane, len(self.levels[0]))
        for level in self.levels:
            leaf, column = jax.lax.div(leaf, FAN), jax.lax.rem(leaf, FAN)
            place = level.at[written, leaf, column]
            levels.append(place.set(weights, mode="drop", wrap_negative_indices=False))
            weights = _read_rows(levels[-1], lane, leaf).sum(axis=-1)
        return type(self)(tuple(levels))


def _read_rows(level: Array, lane: Array, row: Array) -> Array:
    return level.at[lane, row].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _choose_child(rows: Array, fraction: Array) -> Array:
    """Returns the column `[B]` that lies `fraction` of the way through each row's total weight.

    A row with no weight gives 0. The partial sums are added strictly in order, which `cumsum` does
    not promise, so that a child with no weight is never chosen.
    """
    *sums, whole = itertools.accumulate(rows[:, column] for column in range(FAN))
    passed = ((part <= fraction * whole).astype(jnp.int32) for part in sums)
    return jnp.where(whole > 0, functools.reduce(jnp.add, passed), 0)
