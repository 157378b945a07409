"""DQN's loss."""

import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.dqn.networks import QNetwork


def q_loss(
    network: QNetwork, params: Params, examples: Examples, *, huber: float = 0.0
) -> tuple[Array, dict[str, Array]]:
    """Computes the TD error of each played move's Q-value, or with atoms its cross-entropy.

    Args:
        network: the Q-network, whose `along` gives outputs `[B, T, A, atoms]`.
        params: its weights.
        examples: sequences of `T` moves: `frames` `[B, T, frames, ...]`; `action`, `first` and
            `has_move` `[B, T]`; `target` `[B, T, atoms]`; and any `memory` `[B, memory]`.
        huber: the delta of the Huber loss. With 0, all errors are squared.

    Returns:
        Each sequence's mean loss `[B]`, and the metric `value_error` `[B]`.
    """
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
