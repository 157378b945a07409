"""DQN's loss."""

from typing import Any

import jax.numpy as jnp
import optax
from jax import Array

from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.dqn.networks import QNetwork


def q_loss(
    network: QNetwork, params: Any, examples: Examples, *, huber: float = 0.0
) -> tuple[Array, dict[str, Array]]:
    """The error of each played move's Q-value, or with atoms its cross-entropy; a mean per run."""
    outputs, _ = network.along(
        params, examples["frames"], examples.get("memory"), examples["first"]
    )
    played = examples["action"][..., None] == jnp.arange(network.num_actions)
    outputs, target = jnp.sum(outputs * played[..., None], axis=2), examples["target"]
    if network.config.atoms > 1:
        error = network.q_values(outputs) - jnp.sum(target * network.atoms, axis=2)
        losses = optax.softmax_cross_entropy(outputs, target)
    else:
        error = (outputs - target)[..., 0]
        losses = optax.huber_loss(error, delta=huber) if huber else optax.l2_loss(error)
    losses, error = (jnp.mean(x * examples["has_move"], axis=1) for x in (losses, abs(error)))
    return losses, {"value_error": error}
