"""Operations on pytrees whose leaves share a leading batch axis."""

import math
from collections.abc import Callable, Sequence
from types import EllipsisType

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree, TreeT

Index = int | np.integer | slice | Sequence[int] | np.ndarray | Array | EllipsisType | None
"""One entry of a NumPy index."""


def select(mask: Array, chosen: TreeT, other: PyTree) -> TreeT:
    """Returns the rows of `chosen` where `mask` `[B]` is true, and those of `other` elsewhere."""
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(mask, a, b), chosen, other)


def zero_where(mask: Array, tree: TreeT) -> TreeT:
    """Returns `tree` with zeros where `mask` is true. The mask has the leaves' leading axes."""

    def clear(x: Array) -> Array:
        where = jnp.expand_dims(mask, range(mask.ndim, x.ndim))
        return jnp.where(where, jnp.zeros((), x.dtype), x)

    return jax.tree.map(clear, tree)


def differ(first: PyTree, second: PyTree) -> Array:
    """Returns bool `[B]`, which is true for the rows in which two pytrees differ."""
    unequal = jax.tree.map(lambda a, b: (a != b).reshape(len(a), -1).any(axis=1), first, second)
    return jnp.any(jnp.stack(jax.tree.leaves(unequal)), axis=0)


def over_sequences(function: Callable[..., TreeT], *arguments: PyTree) -> TreeT:
    """Applies a `function` of batches to leaves `[B, length, ...]`, by merging those two axes."""
    leading = jax.tree.leaves(arguments)[0].shape[:2]
    outputs = function(*jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), arguments))
    return jax.tree.map(lambda x: x.reshape(*leading, *x.shape[1:]), outputs)


def take_rows(tree: TreeT, which: Index | tuple[Index, ...]) -> TreeT:
    """Indexes every leaf with `which`, which is any NumPy index, and returns NumPy arrays."""
    return jax.tree.map(lambda x: np.asarray(x)[which], tree)


def concatenated(trees: Sequence[TreeT], axis: int = 0) -> TreeT:
    """Concatenates the matching leaves of several pytrees, and returns NumPy arrays."""
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis), *trees)


def stacked(trees: Sequence[TreeT]) -> TreeT:
    """Stacks the matching leaves of several pytrees along a new first axis, as NumPy arrays."""
    return jax.tree.map(lambda *each: np.stack(each), *trees)


def in_batches(function: Callable[..., PyTree], size: int, *arguments: PyTree) -> PyTree:
    """Applies `function` to all rows, in batches of one `size` so that it compiles only once.

    The last batch is padded with repeated rows, whose results are dropped. The results are NumPy
    arrays.
    """
    count = batch_size(arguments)
    batches = np.resize(np.arange(count), (math.ceil(count / size), size))
    results = [function(*take_rows(arguments, rows)) for rows in batches]
    return take_rows(concatenated(results), slice(count))


def batch_size(tree: PyTree) -> int:
    """Returns the length of the leading axis, which all leaves of `tree` share."""
    return len(jax.tree.leaves(tree)[0])


def count_elements(tree: PyTree) -> int:
    """Returns how many numbers a pytree of arrays, or of their shapes, holds."""
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def flatten_batch(tree: PyTree, batch_axes: int = 1) -> Array:
    """Joins all the numbers of each item into one vector, from leaves `[B, ...]` to `[B, N]`."""
    flat = [x.reshape(*x.shape[:batch_axes], -1) for x in jax.tree.leaves(tree)]
    return flat[0] if len(flat) == 1 else jnp.concatenate(flat, axis=-1)


def describe_arrays(tree: PyTree) -> str:
    """Returns dtypes and shapes for a message, such as `bool[6, 7]` or `{hand: int32[5]}`."""
    described = jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)
    return str(described).replace("'", "")


def path_name(path: jax.tree_util.KeyPath) -> str:
    """Returns the name under which files hold the leaf at `path`, such as `observation/hand`."""
    return jax.tree_util.keystr(path, simple=True, separator="/")
