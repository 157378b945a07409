"""Masking illegal actions, and choosing among the legal ones."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# Finite, as mctx's own mask is: minus infinity would put NaN in a softmax or a cross-entropy.
MASKED = np.finfo(np.float32).min


def mask_logits(logits: Array, legal: Array) -> Array:
    return jnp.where(legal, logits.astype(jnp.float32), MASKED)


def highest(values: Array) -> Array:
    """bool `[..., A]`: where `values` `[..., A]` tie for their highest. It is never empty.

    `values == values.max()` can be: a GPU may compute `values` twice, and round differently.
    """
    best = jnp.argmax(values, axis=-1, keepdims=True)
    ties = values >= jnp.take_along_axis(values, best, axis=-1, mode="promise_in_bounds")
    return ties | (jnp.arange(values.shape[-1]) == best)


def random_legal(key: Array, legal: Array) -> Array:
    """One uniformly drawn action `[...]` for each mask `[..., num_actions]`."""
    return nth_legal(jax.random.uniform(key, legal.shape[:-1]), legal)


def nth_legal(fraction: Array, legal: Array) -> Array:
    """The action that lies `fraction` (in [0, 1)) of the way through a mask, or weights."""
    rank = jnp.cumsum(legal, axis=-1)
    if legal.dtype != bool:  # Rounding may leave a step in the sums where a weight is 0.
        rank = jnp.where(legal > 0, rank, 0)
        return jnp.argmax(rank > fraction[..., None] * rank.max(axis=-1, keepdims=True), axis=-1)
    return jnp.argmax(rank > fraction[..., None] * rank[..., -1:], axis=-1)
