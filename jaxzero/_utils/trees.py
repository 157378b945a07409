"""Operations on pytrees whose leaves share a leading batch axis."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree


def select(mask: Array, chosen: Any, other: Any) -> Any:
    """Lane by lane, the pytree `chosen` where `mask` `[B]` is set, and `other` elsewhere."""
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(mask, a, b), chosen, other)


def zeroed(mask: Array, tree: Any) -> Any:
    """`tree`, with zeros where `mask`, which has its leaves' leading axes, is set."""

    def cleared(x: Array) -> Array:
        where = jnp.expand_dims(mask, range(mask.ndim, x.ndim))
        return jnp.where(where, jnp.zeros((), x.dtype), x)

    return jax.tree.map(cleared, tree)


def differ(first: Any, second: Any) -> Array:
    """bool `[B]`: the lanes in which two pytrees differ."""
    unequal = jax.tree.map(lambda a, b: (a != b).reshape(len(a), -1).any(axis=1), first, second)
    return jnp.any(jnp.stack(jax.tree.leaves(unequal)), axis=0)


def over_sequences(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function` of batches, applied to `arguments` whose leaves are `[B, length, ...]`."""
    leading = jax.tree.leaves(arguments)[0].shape[:2]
    outputs = function(*jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), arguments))
    return jax.tree.map(lambda x: x.reshape(*leading, *x.shape[1:]), outputs)


def take_rows(tree: Any, which: Any) -> Any:
    return jax.tree.map(lambda x: np.asarray(x)[which], tree)


def concatenated(trees: Sequence[Any], axis: int = 0) -> Any:
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis), *trees)


def stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *each: np.stack(each), *trees)


def in_batches(function: Callable[..., Any], size: int, *arguments: Any) -> Any:
    """Applies `function` to all rows, in batches of one `size` so that it compiles only once."""
    count = len(jax.tree.leaves(arguments)[0])
    batches = np.resize(np.arange(count), (-(-count // size), size))
    return take_rows(
        concatenated([function(*take_rows(arguments, rows)) for rows in batches]), slice(count)
    )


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
