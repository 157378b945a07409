"""A number as a distribution over bins that widen away from 0 (Schrittwieser et al., 2020)."""

import jax
import jax.numpy as jnp
from jax import Array

SLOPE = 1e-3


def squash(x: Array | float) -> Array:
    """Computes `sign(x) * (sqrt(|x| + 1) - 1) + SLOPE * x`, in a form that is exact near 0."""
    return x / (jnp.sqrt(jnp.abs(x) + 1) + 1) + SLOPE * x


def unsquash(y: Array) -> Array:
    """Inverts `squash`. With `r = sqrt(|x| + 1) - 1`, `|y|` is a quadratic in `r`."""
    linear = 1 + 2 * SLOPE
    root = 2 * y / (linear + jnp.sqrt(linear**2 + 4 * SLOPE * jnp.abs(y)))
    return root * (jnp.abs(root) + 2)


def two_hot(x: Array, bins: int, limit: float) -> Array:
    """Shares each of `x` between its two nearest bins, which span ±`limit`: `[..., bins]`."""
    place = (jnp.clip(squash(x) / squash(limit), -1, 1) + 1) * (bins - 1) / 2
    return jnp.maximum(1 - jnp.abs(place[..., None] - jnp.arange(bins)), 0)


def expected(logits: Array, limit: float) -> Array:
    """Returns the number `[...]` of `logits` `[..., bins]`: `two_hot` inverted, after softmax."""
    centres = jnp.linspace(-1, 1, logits.shape[-1]) * squash(limit)
    return unsquash(jnp.sum(jax.nn.softmax(logits.astype(jnp.float32)) * centres, axis=-1))
