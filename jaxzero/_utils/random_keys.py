"""Converts typed PRNG keys (`jax.random.key`) to plain uint32 arrays, and back.

NumPy and the file formats cannot hold a typed key. The key's data has one more axis, at the end.
"""

import jax
import jax.numpy as jnp

from jaxzero._utils.aliases import PyTree, TreeT


def unwrap_keys(tree: TreeT) -> TreeT:
    """Replaces each typed key in a pytree of arrays, or of their shapes, with the key's data."""

    def unwrap(key: jax.Array | jax.ShapeDtypeStruct) -> jax.Array | jax.ShapeDtypeStruct:
        if isinstance(key, jax.ShapeDtypeStruct):
            return jax.eval_shape(jax.random.key_data, key)
        return jax.random.key_data(key)

    return jax.tree.map(lambda leaf: unwrap(leaf) if is_key(leaf) else leaf, tree)


def wrap_keys(tree: TreeT, like: PyTree) -> TreeT:
    """Undoes `unwrap_keys`, by making a typed key of each leaf that is one in `like`."""

    def wrap(data: jax.Array, key: jax.ShapeDtypeStruct) -> jax.Array:
        return jax.random.wrap_key_data(data, impl=jax.random.key_impl(jnp.zeros((), key.dtype)))

    return jax.tree.map(lambda leaf, old: wrap(leaf, old) if is_key(old) else leaf, tree, like)


def is_key(leaf: object) -> bool:
    """Returns whether `leaf` is a typed key, or the shape of one."""
    return jnp.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)
