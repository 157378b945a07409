"""Functions that mask illegal actions and choose among the legal ones."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

MASKED = np.finfo(np.float32).min
"""The logit of an illegal action, as in mctx. Minus infinity would put NaN in a cross-entropy."""


def mask_logits(logits: Array, legal: Array) -> Array:
    """Masks the logits of illegal actions, so that a softmax gives them probability 0.

    The mask is the lowest finite float32. Minus infinity would give NaN in an entropy or a
    cross-entropy, where it is multiplied by 0.

    Args:
        logits: `[..., num_actions]`, of any floating-point dtype.
        legal: bool `[..., num_actions]`, which is true for the legal actions.

    Returns:
        float32 `[..., num_actions]`, with the logits of the legal actions unchanged.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> logits = jz.mask_logits(jnp.zeros(3), jnp.array([True, False, True]))
        >>> jax.nn.softmax(logits).tolist()
        [0.5, 0.0, 0.5]
    """
    return jnp.where(legal, logits.astype(jnp.float32), MASKED)


def highest(values: Array) -> Array:
    """Returns a mask `[..., A]` of the `values` that tie for the maximum along the last axis.

    The mask always has a true entry. `values == values.max()` may have none, because a GPU can
    compute `values` twice and round them differently.
    """
    best = jnp.argmax(values, axis=-1, keepdims=True)
    ties = values >= jnp.take_along_axis(values, best, axis=-1, mode="promise_in_bounds")
    return ties | (jnp.arange(values.shape[-1]) == best)


def random_legal(key: Array, legal: Array) -> Array:
    """Samples one legal action uniformly for each mask in a batch.

    Args:
        key: One random key for the whole batch.
        legal: bool `[..., num_actions]`, which is true for the legal actions. It may instead hold
            weights that are 0 or more, and then actions are sampled in proportion to them.

    Returns:
        The actions, int32 `[...]`. A mask with no legal action gives action 0.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> legal = jnp.array([[False, True, False], [False, False, True]])
        >>> jz.random_legal(jax.random.key(0), legal).tolist()
        [1, 2]
    """
    return nth_legal(jax.random.uniform(key, legal.shape[:-1]), legal)


def nth_legal(fraction: Array, legal: Array) -> Array:
    """Returns the action that lies `fraction`, in [0, 1), of the way through a mask or weights."""
    rank = jnp.cumsum(legal, axis=-1)
    if legal.dtype != bool:  # Rounding may leave a step in the sums where a weight is 0.
        rank = jnp.where(legal > 0, rank, 0)
        return jnp.argmax(rank > fraction[..., None] * rank.max(axis=-1, keepdims=True), axis=-1)
    return jnp.argmax(rank > fraction[..., None] * rank[..., -1:], axis=-1)
