"""What learning does in every algorithm: from a loss per example to gradients over all devices."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import total
from jaxzero.algorithms.common.examples import Examples
from jaxzero.errors import UserError

Loss = Callable[[Any, Any, Examples], tuple[Array, dict[str, Array]]]
"""`(network, params, examples) -> (losses [B], metrics)`, each metric `[B]` too.

It is per example so that the algorithm can weigh examples and average over devices.
"""


def check_loss(loss: Loss, network: Any, params: Any, spec: Examples) -> dict[str, Any]:
    """Raises `UserError` unless a user's own `loss` keeps the examples apart. Gives its metrics.

    Args:
        params, spec: the shapes of the weights, and of one example.
    """
    three = {name: jax.ShapeDtypeStruct((3, *x.shape), x.dtype) for name, x in spec.items()}
    found = jax.eval_shape(lambda params, examples: loss(network, params, examples), params, three)
    is_pair = isinstance(found, tuple) and len(found) == 2 and isinstance(found[1], dict)
    if not is_pair or any(x.shape != (3,) for x in jax.tree.leaves(found)):
        raise UserError(
            f"for 3 examples the loss gives shapes {jax.tree.map(jnp.shape, found)}; "
            "return a loss per example, and a dict of metrics with a number per example too"
        )
    return found[1]


def check_prioritised_loss(algorithm: Any) -> None:
    """`check_loss` for an algorithm whose loss also gives its replay the priorities."""

    def params_and_example(key: Array) -> tuple[object, object]:
        state = algorithm.init(key)
        examples, _ = algorithm.sample(state, key, 1)
        return state.shared.params, jax.tree.map(lambda x: x[0], examples)

    shapes = jax.eval_shape(params_and_example, jax.random.key(0))
    metrics = check_loss(algorithm.loss, algorithm.network, *shapes)
    replay = algorithm.config.replay
    if replay.capacity and replay.priority_exponent and "value_error" not in metrics:
        raise UserError(
            "the loss has no metric 'value_error', from which priorities are made; "
            "return one, or set replay.priority_exponent to 0"
        )


def mean_gradients(
    loss: Callable[[Any, Examples], tuple[Array, Metrics]],
    params: Any,
    examples: Examples,
    weights: Array,
    axis_name: str | None,
) -> tuple[Any, Metrics, Metrics]:
    """The gradient of the weighted mean loss over every device's examples.

    Args:
        weights: `[B]`, with 0 for an empty draw.

    Returns:
        The gradient; the metrics' means, likewise; and this device's metrics, `[B]` each.
    """

    def summed(params: Any, examples: Examples) -> tuple[Array, tuple[Metrics, Metrics]]:
        losses, metrics = loss(params, examples)
        sums = jax.tree.map(lambda x: jnp.sum(x * weights), metrics | {"loss": losses})
        return sums["loss"], (sums, metrics)

    # An empty draw is all zeros, of which a user's loss may make NaN; and NaN * 0 is NaN.
    valid = weights > 0
    stand_in = jnp.where(valid, jnp.arange(len(valid)), valid.argmax())
    examples = jax.tree.map(lambda x: x[stand_in], examples)
    grads, (sums, each) = jax.grad(summed, has_aux=True)(params, examples)
    sums = jax.tree.map(lambda x: jnp.where(valid.any(), x, 0), (grads, sums))
    sums, weight = total((sums, jnp.sum(weights, dtype=jnp.float32)), axis_name)
    grads, means = jax.tree.map(lambda x: x / jnp.where(weight > 0, weight, 1), sums)
    return grads, means, each


def learning_metrics(of_updates: Metrics, params: Any, rate: Array, learnt: Array) -> Metrics:
    """An iteration's metrics, from those of its updates, which count only if it `learnt`."""
    return jax.tree.map(lambda x: jnp.where(learnt, x.mean(), jnp.nan), of_updates) | {
        "diverged": diverged(of_updates, params),
        "updates": len(of_updates["loss"]) * learnt,
        "learning_rate_share": rate,
    }


def diverged(of_updates: Metrics, params: Any) -> Array:
    return ~jnp.isfinite(of_updates["loss"].sum() + optax.tree.sum(params))


def idle_metrics() -> Metrics:
    """Those of an iteration that is set to make no updates."""
    return {"updates": jnp.int32(0), "diverged": jnp.bool_(False)}
