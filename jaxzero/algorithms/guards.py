"""Checks that the run loop adds to every iteration of a user's own algorithm."""

import jax
import jax.numpy as jnp
import optax

from jaxzero.algorithms.base import Metrics, has_diverged
from jaxzero.algorithms.state import TrainState
from jaxzero.errors import UserError

MOST_GAP = 1e-3
"""The most that a weight may differ between devices. Rounding alone stays far below it."""
ADD_UP = "jaxzero.sum_over_devices, or pass axis_name on to the learner and the rollout"


def with_guards(state: TrainState, metrics: Metrics, axis_name: str | None) -> Metrics:
    """Marks weights that are not finite as `diverged`, and adds the metric `device_gap`."""
    leaves = jax.tree.leaves(state.shared.params)
    weights = [x for x in leaves if jnp.issubdtype(x.dtype, jnp.floating) and x.size]
    diverged = has_diverged(metrics) | ~jnp.isfinite(optax.tree.sum(weights))
    if axis_name is None or not weights:
        return metrics | {"diverged": diverged}
    gaps = [jnp.max(jax.lax.pmax(x, axis_name) - jax.lax.pmin(x, axis_name)) for x in weights]
    diverged = jax.lax.pmax(jnp.int32(diverged), axis_name) > 0
    return metrics | {"diverged": diverged, "device_gap": jnp.max(jnp.stack(gaps))}


def require_equal_devices(gap: float) -> None:
    """Raises `UserError` if the devices' weights lie more than rounding apart."""
    if gap > MOST_GAP:
        raise UserError(
            f"the devices' weights differ by {gap:.2g}, so a psum is missing; add up the "
            f"gradients with {ADD_UP}"
        )
