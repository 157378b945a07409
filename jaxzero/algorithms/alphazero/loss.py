"""AlphaZero's loss."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import mask_logits
from jaxzero.algorithms.common.examples import Examples
from jaxzero.networks.base import Network


def policy_value_loss(
    network: Network, params: Any, examples: Examples, *, value_weight: float = 2.0
) -> tuple[Array, dict[str, Array]]:
    """Cross-entropy with the search's policy over the legal moves, plus squared value error."""
    logits, value, *_ = network.apply(params, examples["observation"])
    log_prior = jax.nn.log_softmax(mask_logits(logits, examples["legal"]))
    policy_loss = -jnp.sum(examples["policy"] * jnp.where(examples["legal"], log_prior, 0), axis=1)
    value_loss = jnp.square(value - examples["value"])
    losses = policy_loss + value_weight * value_loss
    return losses, {"policy_loss": policy_loss, "value_loss": value_loss}
