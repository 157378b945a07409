"""Joins the embeddings of a tree's nodes, which are states or latents, into one array per dtype.

A game's state may have dozens of small fields. If they were kept apart, each would cost two kernels
in every simulation: one to fetch the parent's field, and one to store the child's.
"""

import dataclasses
import math
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import PyTreeDef

from jaxzero._utils.aliases import PyTree

MAX_JOINED_ELEMENTS = 16
"""A field with more elements than this keeps its own array, since joining it would copy it."""


@dataclasses.dataclass(frozen=True)
class Grouping:
    """The assignment of an embedding's leaves to shared arrays."""

    structure: PyTreeDef
    shapes: list[tuple[int, ...]]
    """The shape of each leaf, for one node."""
    groups: list[list[int]]
    """The indices of the leaves that each array holds."""

    @classmethod
    def of(cls, embeddings: PyTree) -> Self:
        """Returns the grouping for `embeddings` like these, whose leaves are `[B, N, ...]`."""
        leaves, structure = jax.tree.flatten(embeddings)
        groups: dict[object, list[int]] = {}
        for number, leaf in enumerate(leaves):
            is_small = math.prod(leaf.shape[2:]) <= MAX_JOINED_ELEMENTS
            groups.setdefault(str(leaf.dtype) if is_small else number, []).append(number)
        return cls(structure, [leaf.shape[2:] for leaf in leaves], list(groups.values()))

    def join(self, embeddings: PyTree) -> list[Array]:
        """Joins leaves `[..., *shape]` into one array `[..., elements]` for each group."""
        flat = [
            leaf.reshape(*leaf.shape[: leaf.ndim - len(shape)], math.prod(shape))
            for leaf, shape in zip(jax.tree.leaves(embeddings), self.shapes, strict=True)
        ]
        return [jnp.concatenate([flat[number] for number in group], -1) for group in self.groups]

    def split(self, arrays: list[Array]) -> PyTree:
        """Splits the arrays that `join` made back into the embeddings."""
        leaves = {}
        for array, group in zip(arrays, self.groups, strict=True):
            start = 0
            for number in group:
                shape = self.shapes[number]
                end = start + math.prod(shape)
                leaves[number] = array[..., start:end].reshape(array.shape[:-1] + shape)
                start = end
        return jax.tree.unflatten(self.structure, [leaves[number] for number in sorted(leaves)])
