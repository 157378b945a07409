"""A number as a distribution over bins that widen away from 0 (Schrittwieser et al., 2020).

The paper averages the squashed numbers. That makes a rare large return count for less than it is
worth, so a model of chance averages the numbers themselves, which `exact_mean` asks for.
"""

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


def two_hot(x: Array, bins: int, limit: float, *, exact_mean: bool = False) -> Array:
    """Shares each of `x` between its two nearest bins, which span ±`limit`: `[..., bins]`."""
    place = (jnp.clip(squash(x) / squash(limit), -1, 1) + 1) * (bins - 1) / 2
    if exact_mean:
        below = jnp.minimum(jnp.floor(place), bins - 2)
        low, high = (unsquash(_centre(below + step, bins, limit)) for step in (0, 1))
        place = below + jnp.clip((x - low) / (high - low), 0, 1)
    return jnp.maximum(1 - jnp.abs(place[..., None] - jnp.arange(bins)), 0)


def expected(logits: Array, limit: float, *, exact_mean: bool = False) -> Array:
    """Returns the number `[...]` of `logits` `[..., bins]`: `two_hot` inverted, after softmax."""
    shares = jax.nn.softmax(logits.astype(jnp.float32))
    centres = jnp.linspace(-1, 1, logits.shape[-1]) * squash(limit)
    if exact_mean:
        return jnp.sum(shares * unsquash(centres), axis=-1)
    return unsquash(jnp.sum(shares * centres, axis=-1))


def _centre(index: Array, bins: int, limit: float) -> Array:
    return (2 * index / (bins - 1) - 1) * squash(limit)
