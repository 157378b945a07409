import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxzero as jz
from jaxzero.algorithms.alphazero.examples import policy_value_loss
from jaxzero.algorithms.common.optimizer import make_optimizer, rate_share
from jaxzero.algorithms.config import OptimizerConfig
from tests.support import KEY, TIC_TAC_TOE, assert_same, at, tiny


@functools.cache
def played():
    """A tiny algorithm's state before and after 60 moves a lane."""
    algorithm = tiny()
    state = start = jax.jit(algorithm.init)(KEY)
    self_play = jax.jit(algorithm.self_play)
    for _ in range(10):
        state, _ = self_play(state)
    return start, state


def filled(examples):
    """A state whose lanes all hold `examples`, each leaf `[count, ...]`."""
    start, _ = played()
    tiled = jax.tree.map(lambda x: np.stack([x] * 8), examples)
    return start._replace(
        lanes=start.lanes._replace(ring=jax.jit(jz.Ring.add)(start.lanes.ring, tiled))
    )


def examples_at(moves, values):
    now = at(TIC_TAC_TOE, *[moves] * len(values))
    policy = np.tile(np.eye(9)[5], (len(values), 1))
    return {"observation": now.observation, "legal": now.legal, "policy": policy} | {
        "value": np.float32(values),
        "link": np.zeros(len(values)),
    }


def draw(algorithm, state):
    return jax.device_get(jax.jit(algorithm.sample, static_argnums=2)(state, KEY, 1000).items)


@pytest.mark.parametrize(("symmetries", "images"), [(True, 8), (False, 1)])
def test_symmetries_move_the_board_and_the_policy_together(symmetries, images):
    drawn = draw(tiny(learn={"symmetries": symmetries}), filled(examples_at("12", [0])))
    assert len(np.unique(drawn["observation"], axis=0)) == images
    assert (drawn["legal"] == ~drawn["observation"].any(axis=-1).reshape(-1, 9)).all()
    # In every image, the chosen cell is a knight's move from the mover's mark.
    marks = drawn["observation"][..., 0].reshape(-1, 9).argmax(axis=1)
    steps = np.subtract(np.divmod(marks, 3), np.divmod(drawn["policy"].argmax(axis=1), 3))
    assert (np.abs(steps.prod(axis=0)) == 2).all()


@pytest.mark.parametrize(("progress", "window"), [(0, 16), (0.5, 40), (1, 64)])
def test_the_history_window_grows_with_progress(progress, window):
    state = filled(examples_at("12", range(64)))
    algorithm = tiny(replay={"initial_window": 0.25})
    drawn = draw(
        algorithm, algorithm.with_params(state, state.shared.params).with_progress(progress)
    )
    assert set(drawn["value"].tolist()) == set(range(64 - window, 64))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_losses_are_finite_with_one_legal_move_and_the_prior_elsewhere(dtype):
    network = jz.Network(None, lambda p, x: (p[None, :9].astype(dtype), p[9:].astype(dtype)))
    examples = examples_at("15928734", [1])
    params = jnp.array([1e4, 0, 0, 0, 0, -1e4, 0, 0, 0, 0])
    loss, grad = jax.value_and_grad(lambda p: policy_value_loss(network, p, examples)[0].sum())(
        params
    )
    assert (loss, grad.tolist()) == (2, [0] * 9 + [-4])
    search = jz.make_planner(TIC_TAC_TOE, network.apply, jz.SearchConfig(simulations=4))
    plan = jax.jit(search)(params, KEY, at(TIC_TAC_TOE, "15928734").state)
    np.testing.assert_array_equal(plan.policy, examples["policy"])


def test_nothing_is_learnt_before_a_game_has_ended_and_the_average_follows_after():
    start, state = played()
    algorithm = tiny(learn={"updates": 1, "average": 0.75})
    learn = jax.jit(algorithm.learn)
    idle, metrics = learn(start)
    assert (metrics["updates"], metrics["diverged"]) == (0, False)
    assert_same(idle.shared.latest, start.shared.latest)
    after, metrics = learn(state)
    kernels = [p["params"]["head"]["kernel"] for p in (after.shared.params, after.shared.latest)]
    assert metrics["updates"] == 1
    assert np.abs(kernels[1]).max() > 1e-4
    np.testing.assert_allclose(kernels[0], kernels[1] / 4, rtol=1e-5)


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [("linear", [1, 1, 0.775, 0.1]), ("cosine", [1, 1, 0.868, 0.1]), ("constant", [1] * 4)],
)
def test_schedules(schedule, shares):
    config = OptimizerConfig(schedule=schedule, decay_start=0.6, final_rate=0.1)
    np.testing.assert_allclose(rate_share(config, jnp.array([0, 0.6, 0.7, 1])), shares, atol=1e-3)


def test_the_schedule_scales_your_own_optimiser_and_step_moves_the_clock():
    algorithm = tiny(parts={"optimizer": optax.sgd(1.0)}, learn={"updates": 1}, iterations=4)
    state = jax.jit(algorithm.init)(KEY)._replace(lanes=played()[1].lanes)
    early, late = (jax.jit(algorithm.learn)(s)[0].shared for s in (state, state.with_progress(1)))
    biases = [shared.latest["params"]["head"]["bias"] for shared in (early, late)]
    assert np.abs(biases[0]).max() > 1e-3
    np.testing.assert_allclose(biases[1], algorithm.config.optimizer.final_rate * biases[0], 1e-4)
    assert (early.clock.progress, late.clock.progress) == (0.25, 1)


@pytest.mark.parametrize("name", ["muon", "adamw"])
def test_muon_orthogonalises_hidden_matrices_only(name):
    grad = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    params = {"hidden": 0 * grad, "head": 0 * grad}
    optimizer = make_optimizer(OptimizerConfig(name=name, learning_rate=1, muon_learning_rate=1))
    updates, _ = jax.jit(optimizer.update)(
        {"hidden": grad, "head": grad}, optimizer.init(params), params
    )
    np.testing.assert_array_equal(np.sign(updates["head"]), -np.sign(grad))
    singular_values = np.linalg.svd(updates["hidden"], compute_uv=False)
    assert (np.abs(singular_values - 1).max() < 0.4) == (name == "muon")
