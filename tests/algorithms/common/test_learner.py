"""The learner against optax and Flax used by hand, on one device and on two."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import jaxzero as jz
from tests.support import KEY

RNG = np.random.default_rng(0)
X = RNG.normal(2, 3, (16, 4)).astype(np.float32)
EXAMPLES = {"x": X, "y": X @ np.float32([1, -2, 0, 3])}
CONSTANT = jz.OptimizerConfig(name="adamw", schedule="constant", weight_decay=0.5)


def squared_error(apply):
    return lambda params, batch: (jnp.square(apply(params, batch["x"]) - batch["y"]), {})


def assert_close(first, second):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), first, second)


def on_two_devices(learner, state):
    def update(half):
        return learner.update(state, half, KEY, "devices")[0]

    halves = jax.tree.map(lambda x: x.reshape(2, 8, *x.shape[1:]), EXAMPLES)
    both = jax.jit(jax.vmap(update, axis_name="devices"))(halves)
    jax.tree.map(lambda x: np.testing.assert_array_equal(x[0], x[1]), both)
    return jax.tree.map(lambda x: x[0], both)


def test_updates_are_optaxs_with_the_schedule_and_the_average():
    loss = squared_error(lambda params, x: x @ params)
    config = jz.OptimizerConfig(decay_start=0, final_rate=0)
    learner = jz.Learner(loss, config, average=0.75, optimizer=optax.adam(0.1))
    state = learner.init(jnp.zeros(4), jz.RunConfig(iterations=4))
    adam = optax.adam(optax.linear_schedule(0.1, 0, 4))
    params = average = jnp.zeros(4)
    moments, fit = adam.init(params), jax.jit(lambda s: learner.fit(s, EXAMPLES, KEY, batch=16))
    for _ in range(4):
        state, metrics = fit(state)
        mean, gradient = jax.value_and_grad(lambda p: loss(p, EXAMPLES)[0].mean())(params)
        steps, moments = adam.update(gradient, moments)
        params += steps
        average = 0.75 * average + 0.25 * params
        assert_close((state.latest, state.params), (params, average))
        assert metrics["loss"] == pytest.approx(float(mean), rel=1e-5)
    assert (metrics["updates"], metrics["diverged"], state.clock.progress) == (1, False, 1)
    assert_close(on_two_devices(learner, state), learner.update(state, EXAMPLES, KEY)[0])


def test_an_epoch_uses_each_example_once_and_notices_divergence():
    def loss(params, numbers):
        return -params[numbers], {}

    learner = jz.Learner(loss, CONSTANT, optimizer=optax.sgd(4.0))
    state = learner.init(jnp.zeros(12), jz.RunConfig())
    state, metrics = learner.fit(state, jnp.arange(12), KEY, batch=4, epochs=2)
    assert (state.params.tolist(), metrics["updates"]) == ([2] * 12, 6)
    broken = state._replace(latest=state.latest.at[0].set(np.nan))
    assert learner.fit(broken, jnp.arange(12), KEY, batch=4, epochs=2)[1]["diverged"]
    with pytest.raises(jz.UserError, match="batches of 13 from 12"):
        learner.fit(state, jnp.arange(12), KEY, batch=13)
    with pytest.raises(jz.UserError, match="a loss per example"):
        jz.Learner(lambda p, x: (p.sum(), {})).update(state, jnp.arange(12), KEY)


class LinenNorm(nn.Module):
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.9)(x)
        return nn.Dropout(self.dropout, deterministic=not train)(x).sum(axis=1)


class NnxNorm(nnx.Module):
    def __init__(self, rngs, dropout=0.0):
        self.norm = nnx.BatchNorm(4, momentum=0.9, rngs=rngs)
        self.dropout = nnx.Dropout(dropout, rngs=rngs)

    def __call__(self, x):
        return self.dropout(self.norm(x)).sum(axis=1)


NETWORKS = {
    "linen": lambda rate: jz.Network.from_linen(LinenNorm(rate)),
    "nnx": lambda rate: jz.Network.from_nnx(lambda rngs: NnxNorm(rngs, rate)),
}


def running_mean(params):
    [mean] = [x for path, x in jax.tree.leaves_with_path(params) if "mean" in str(path)]
    return mean


@pytest.mark.parametrize("kind", NETWORKS)
def test_batch_norm_learns_as_in_flax_and_plays_from_its_running_statistics(kind):
    network, module = NETWORKS[kind](0.0), LinenNorm()
    learner = jz.Learner(squared_error(network.apply), CONSTANT)
    start = learner.init(network.init(jax.random.key(0), X), jz.RunConfig())
    state, measured = jax.jit(learner.update)(start, EXAMPLES, KEY)

    def flax_loss(weights):
        outputs, new = module.apply(variables | weights, X, True, mutable=["batch_stats"])
        return jnp.square(outputs - EXAMPLES["y"]).mean(), new

    variables, adamw = module.init(KEY, X, False), optax.adamw(2e-3, weight_decay=0.5)
    weights = {"params": variables["params"]}
    (loss, new), gradient = jax.value_and_grad(flax_loss, has_aux=True)(weights)
    weights = optax.apply_updates(weights, adamw.update(gradient, adamw.init(weights), weights)[0])
    assert measured.metrics["loss"] == pytest.approx(float(loss), rel=1e-5)
    assert_close(network.apply(state.params, X[:1]), module.apply(weights | new, X[:1], False))
    assert_close(running_mean(on_two_devices(learner, start).params), 0.1 * X.mean(axis=0))
    waiting, _ = learner.update(start, EXAMPLES, KEY, ready=jnp.bool_(False))
    assert_close(waiting, start)


@pytest.mark.parametrize("kind", NETWORKS)
def test_statistics_are_averaged_over_calls_within_a_scan(kind):
    network = NETWORKS[kind](0.0)

    def loss(params, batch):
        inputs = jnp.stack([batch["x"], batch["x"] + 10])
        return jax.lax.map(lambda x: network.apply(params["inner"], x), inputs).sum(axis=0), {}

    learner = jz.Learner(loss, CONSTANT)
    state = learner.init({"inner": network.init(jax.random.key(0), X)}, jz.RunConfig())
    state, _ = jax.jit(learner.update)(state, EXAMPLES, KEY)
    assert_close(running_mean(state.params), 0.1 * (X.mean(axis=0) + 5))


@pytest.mark.parametrize("kind", NETWORKS)
def test_dropout_follows_the_key_in_an_update_and_is_off_in_play(kind):
    network = NETWORKS[kind](0.5)
    learner = jz.Learner(squared_error(network.apply), CONSTANT)
    state = learner.init(network.init(jax.random.key(0), X), jz.RunConfig())
    update = jax.jit(lambda seed: learner.update(state, EXAMPLES, jax.random.key(seed))[1])
    first, again, other = (update(seed).metrics["loss"] for seed in (0, 0, 1))
    assert first == again != other
    np.testing.assert_allclose(network.apply(state.params, X), X.sum(axis=1), rtol=1e-4)


def test_keyword_arguments_reach_a_module_in_both_modes():
    class Scaled(LinenNorm):
        def __call__(self, x, train, scale=1.0):
            return scale * super().__call__(x, train)

    network = jz.Network.from_linen(Scaled())
    learner = jz.Learner(squared_error(lambda p, x: network.apply(p, x, scale=0.0)), CONSTANT)
    state = learner.init(network.init(KEY, X), jz.RunConfig())
    loss = jax.jit(learner.update)(state, EXAMPLES, KEY)[1].metrics["loss"]
    assert loss == pytest.approx(np.square(EXAMPLES["y"]).mean())
    assert not running_mean(jax.grad(lambda p: network.apply(p, X).sum())(state.params)).any()


def test_ragged_examples_and_an_average_that_never_moves_are_refused():
    loss = squared_error(lambda params, x: x @ params)
    learner = jz.Learner(loss, CONSTANT)
    state = learner.init(jnp.zeros(4), jz.RunConfig())
    with pytest.raises(jz.UserError, match="give one length"):
        learner.fit(state, EXAMPLES | {"y": EXAMPLES["y"][:8]}, KEY, batch=4)
    with pytest.raises(jz.UserError, match=r"average: .* from 0 to 0\.9999"):
        jz.Learner(loss, average=1.0)
