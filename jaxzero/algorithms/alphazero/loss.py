"""AlphaZero's loss."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.algorithms.alphazero.examples import Examples
from jaxzero.config.errors import UserError
from jaxzero.networks.base import Network
from jaxzero.search.model import mask_logits

Loss = Callable[[Network, Any, Examples], tuple[Array, dict[str, Array]]]
"""`(network, params, examples) -> (losses [B], metrics)`, each metric `[B]` too.

It is per example so that the algorithm can leave out empty draws and average over devices.
"""


def check_loss(loss: Loss, network: Network, spec: dict[str, jax.ShapeDtypeStruct]) -> None:
    """Raises `UserError` unless a user's own `loss` keeps the examples apart."""

    def of_three(key: Array) -> Any:
        examples = {name: jnp.zeros((3, *x.shape), x.dtype) for name, x in spec.items()}
        return loss(network, network.init(key, examples["observation"]), examples)

    found = jax.eval_shape(of_three, jax.random.key(0))
    is_pair = isinstance(found, tuple) and len(found) == 2 and isinstance(found[1], dict)
    if not is_pair or any(x.shape != (3,) for x in jax.tree.leaves(found)):
        raise UserError(
            f"for 3 examples the loss gives shapes {jax.tree.map(jnp.shape, found)}; "
            "return a loss per example, and a dict of metrics with a number per example too"
        )


def policy_value_loss(
    network: Network, params: Any, examples: Examples, *, value_weight: float = 1.0
) -> tuple[Array, dict[str, Array]]:
    """Cross-entropy with the search's policy over the legal moves, plus squared value error."""
    logits, value, *_ = network.apply(params, examples["observation"])
    log_prior = jax.nn.log_softmax(mask_logits(logits, examples["legal"]))
    policy_loss = -jnp.sum(examples["policy"] * jnp.where(examples["legal"], log_prior, 0), axis=1)
    value_loss = jnp.square(value - examples["value"])
    losses = policy_loss + value_weight * value_loss
    return losses, {"policy_loss": policy_loss, "value_loss": value_loss}
