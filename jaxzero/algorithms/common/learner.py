"""From a loss to new weights: gradients, their sum over devices, the optimiser and the average."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxzero._utils.aliases import Params, PyTree, TreeT
from jaxzero._utils.trees import batch_size, describe_arrays
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import device_count, sum_over_devices
from jaxzero.algorithms.common.optimizer import make_optimizer, rate_share, require_optimizer
from jaxzero.algorithms.config import OptimizerConfig, RunConfig
from jaxzero.algorithms.state import Clock
from jaxzero.config.base import Decay, checked
from jaxzero.errors import UserError
from jaxzero.networks import modes


class LearnerState(NamedTuple):
    """What a `Learner` changes. It can be a state's `shared`.

    To share more among the devices, such as a target network, define a named tuple with these four
    fields and your own. A learner takes any such tuple.
    """

    params: Params
    """The weights that play: the exponential moving average (EMA) of `latest`."""
    latest: Params
    """The weights that the optimiser moves, or `None` if it moves `params` themselves."""
    optimizer: PyTree
    """The optimiser's state."""
    clock: Clock
    """How much of the budget is spent, which the learning rate's schedule reads."""


class Update(NamedTuple):
    """What one update measured."""

    metrics: Metrics
    """The means of `loss` and of the loss's own metrics, over the examples of all devices."""
    per_example: Metrics
    """The loss's own metrics for this device's examples, each `[B]`, as priorities need them."""


@dataclasses.dataclass(frozen=True, eq=False)
class Learner:
    """Minimises a loss, in the same way on one device as on many.

    It takes the gradient, sums it over the devices, applies the optimiser at the rate that the
    schedule gives, keeps a moving average of the weights, and notices divergence. It runs a network
    with BatchNorm or dropout in training mode.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> def loss(params, examples):
        ...     return jnp.square(params["slope"] * examples["x"] - examples["y"]), {}
        >>> learner = jz.Learner(loss, jz.OptimizerConfig(name="adamw", learning_rate=0.1))
        >>> state = learner.init({"slope": jnp.zeros(())}, jz.RunConfig())
        >>> x = jnp.linspace(-1, 1, 64)
        >>> examples, key = {"x": x, "y": 3 * x}, jax.random.key(0)
        >>> state, metrics = learner.fit(state, examples, key, batch=16, epochs=50)
        >>> round(float(state.params["slope"]), 1), int(metrics["updates"])
        (3.0, 200)
    """

    loss: Callable[[Params, PyTree], tuple[Array, Metrics]]
    """The function `(params, examples) -> (losses [B], metrics)`, where each metric is `[B]` too.

    It gives a loss per example so that the learner can weigh them and average over devices.
    """
    config: OptimizerConfig = OptimizerConfig()
    """The optimiser's settings, and the learning rate's schedule."""
    average: float = 0.0
    """The decay per update of the moving average of the weights. With 0 it is the latest ones."""
    optimizer: optax.GradientTransformation | None = None
    """An optax optimiser to use in place of the config's. The schedule still scales its updates."""

    def __post_init__(self) -> None:
        require_optimizer(self.optimizer)
        if isinstance(self.average, int | float):  # A sweep gives a tracer.
            checked("average", self.average, Decay)

    def init(self, params: Params, config: RunConfig) -> LearnerState:
        """Makes the state of a new run.

        Args:
            params: The first weights.
            config: The run's settings, whose budget starts the clock.

        Returns:
            The learner's state.
        """
        optimizer = make_optimizer(self.config, self.optimizer).init(modes.trainable(params))
        latest = jax.tree.map(jnp.copy, params)  # One buffer cannot be donated twice.
        return LearnerState(params, latest, optimizer, Clock.start(config))

    def fit(
        self,
        state: TreeT,
        examples: PyTree,
        key: Array,
        axis_name: str | None = None,
        *,
        batch: int,
        epochs: int = 1,
    ) -> tuple[TreeT, Metrics]:
        """Does an iteration's learning from fresh data, in shuffled minibatches.

        Args:
            state: A `LearnerState`, or a named tuple with its fields and more.
            examples: This device's examples, with leaves `[N, ...]`.
            key: A random key that differs from device to device.
            axis_name: The name that the phase was given.
            batch: The examples in an update, over all devices. Any that do not fill a last batch
                are left out of that epoch.
            epochs: How many times to go through the examples.

        Returns:
            The new state, whose clock has moved on, and the metrics of `finish`.
        """
        count, devices = batch_size(examples), device_count(axis_name)
        if any(jnp.shape(x)[:1] != (count,) for x in jax.tree.leaves(examples)):
            raise UserError(f"the examples are {describe_arrays(examples):.400}; give one length")
        if not 0 < batch <= count * devices or batch % devices or epochs < 1:
            raise UserError(
                f"cannot make {epochs} epochs in batches of {batch} from {count * devices} "
                f"examples; give at least 1, and a batch up to that size that {devices} divides"
            )
        own_batch = batch // devices
        order_key, updates_key = jax.random.split(key)
        orders = jax.vmap(lambda key: jax.random.permutation(key, count))(
            jax.random.split(order_key, epochs)
        )
        batches = orders[:, : count - count % own_batch].reshape(-1, own_batch)

        def update(state: TreeT, inputs: tuple[Array, Array]) -> tuple[TreeT, Metrics]:
            rows, key = inputs
            chosen = jax.tree.map(lambda x: jnp.asarray(x)[rows], examples)
            state, measured = self.update(state, chosen, key, axis_name)
            return state, measured.metrics

        keys = jax.random.split(updates_key, len(batches))
        return self.finish(*jax.lax.scan(update, state, (batches, keys)))

    def update(
        self,
        state: TreeT,
        examples: PyTree,
        key: Array,
        axis_name: str | None = None,
        *,
        weights: Array | None = None,
        ready: Array | None = None,
        rate: ArrayLike = 1.0,
    ) -> tuple[TreeT, Update]:
        """Makes one gradient update.

        Args:
            state: A `LearnerState`, or a named tuple with its fields and more.
            examples: This device's batch, with leaves `[B, ...]`.
            key: A random key, for dropout.
            axis_name: The name that the phase was given.
            weights: Each example's weight in the mean loss, `[B]`, such as `Sample.valid`.
            ready: A bool `[]` that is the same on all devices. If it is false, the weights and the
                optimiser stay as they are, as they should while a replay buffer is empty.
            rate: A further factor on the learning rate.

        Returns:
            The new state, and what the update measured.
        """
        old: PyTree = state
        params = learning_params(old)
        gradients, reports, measured = self.gradients(params, examples, key, weights, axis_name)
        trainable, optimizer = modes.trainable(params), make_optimizer(self.config, self.optimizer)
        steps, optimizer_state = optimizer.update(gradients, old.optimizer, trainable)
        rate *= rate_share(self.config, old.clock.progress)
        if ready is not None:
            # Empty gradients would use up Adam's warm-up, and make its first real steps too large.
            rate, reports = jax.tree.map(lambda x: x * ready, (rate, reports))
            optimizer_state = optax.tree.where(ready, optimizer_state, old.optimizer)
        params = modes.updated(params, optax.tree.add_scale(trainable, rate, steps), reports)
        if old.latest is None:
            return old._replace(params=params, optimizer=optimizer_state), measured
        average = optax.incremental_update(params, old.params, 1 - self.average)
        return old._replace(params=average, latest=params, optimizer=optimizer_state), measured

    def finish(
        self, state: TreeT, metrics: Metrics, ready: ArrayLike = True
    ) -> tuple[TreeT, Metrics]:
        """Ends an iteration's learning, after a scan of `update`.

        Args:
            state: The state after the updates.
            metrics: The `Update.metrics` of each, stacked to `[updates]`.
            ready: Whether the updates counted, as `update` was told.

        Returns:
            The state with its clock moved on; and the means of the metrics, together with
            `updates`, `diverged` and `learning_rate_share`.
        """
        old: PyTree = state
        means = jax.tree.map(lambda x: jnp.where(ready, x.mean(), jnp.nan), metrics)
        return old._replace(clock=old.clock.tick()), means | {
            "diverged": ~jnp.isfinite(metrics["loss"].sum() + optax.tree.sum(learning_params(old))),
            "updates": len(metrics["loss"]) * jnp.int32(ready),
            "learning_rate_share": rate_share(self.config, old.clock.progress),
        }

    def gradients(
        self,
        params: Params,
        examples: PyTree,
        key: Array,
        weights: Array | None,
        axis_name: str | None,
    ) -> tuple[Params, list[modes.Report], Update]:
        """Differentiates the weighted mean loss over the examples of every device.

        Returns:
            The gradients, the networks' new running statistics, and what was measured.
        """
        count = batch_size(examples)
        if weights is None:
            weights = jnp.ones(count)
        else:
            # An empty draw is all zeros, of which a user's loss may make NaN; and NaN * 0 is NaN.
            stand_in = jnp.where(weights > 0, jnp.arange(count), jnp.argmax(weights > 0))
            examples = jax.tree.map(lambda x: x[stand_in], examples)

        def summed_loss(trainable: Params, reports: list[modes.Report]) -> tuple[Array, Update]:
            result = self.loss(modes.in_training(params, trainable, reports, key), examples)
            losses, metrics = require_per_example(result, count)
            sums = jax.tree.map(lambda x: jnp.sum(x * weights), metrics | {"loss": losses})
            return sums["loss"], Update(sums, metrics)

        differentiate = jax.grad(summed_loss, argnums=(0, 1), has_aux=True)
        gradients, measured = differentiate(modes.trainable(params), modes.blank_reports(params))
        any_valid = jnp.any(weights > 0)
        sums = jax.tree.map(lambda x: jnp.where(any_valid, x, 0), (gradients, measured.metrics))
        sums, weight = sum_over_devices((sums, jnp.sum(weights, dtype=jnp.float32)), axis_name)
        means = jax.tree.map(lambda x: x / jnp.where(weight > 0, weight, 1), sums)
        (gradients, reports), metrics = means
        return gradients, reports, measured._replace(metrics=metrics)


def learning_params(state: PyTree) -> Params:
    """Returns the weights that the optimiser moves, from a learner's state."""
    return state.params if state.latest is None else state.latest


def require_per_example(result: PyTree, count: int) -> tuple[Array, Metrics]:
    """Returns what a loss gave for `count` examples, or raises `UserError` if it mixed them."""
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    if not is_pair or any(jnp.shape(x) != (count,) for x in jax.tree.leaves(result)):
        raise UserError(
            f"for {count} examples the loss gives shapes {jax.tree.map(jnp.shape, result)}; "
            "return a loss per example, and a dict of metrics with a number per example too"
        )
    return result
