"""AlphaZero's loss."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.masks import mask_logits
from jaxzero.algorithms.common import Examples
from jaxzero.networks.base import Network


def policy_value_loss(
    network: Network, params: Params, examples: Examples, *, value_weight: float = 2.0
) -> tuple[Array, dict[str, Array]]:
    """Computes the cross-entropy with the search's policy, plus the squared error of the value.

    Args:
        network: a network that gives logits `[B, A]` and values `[B]`.
        params: its weights.
        examples: `observation` `[B, ...]`, `legal` and `policy` `[B, A]`, and `value` `[B]`.
        value_weight: the weight of the value loss.

    Returns:
        The losses `[B]`, and the metrics `policy_loss` and `value_loss`, each `[B]`.
    """
    logits, value, *_ = network.apply(params, examples["observation"])
    log_prior = jax.nn.log_softmax(mask_logits(logits, examples["legal"]))
    policy_loss = -jnp.sum(examples["policy"] * jnp.where(examples["legal"], log_prior, 0), axis=1)
    value_loss = jnp.square(value - examples["value"])
    losses = policy_loss + value_weight * value_loss
    return losses, {"policy_loss": policy_loss, "value_loss": value_loss}
