import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.algorithms.deep_cfr.config import RegretConfig, TraversalConfig
from jaxzero.algorithms.deep_cfr.external import sample_externally
from jaxzero.algorithms.deep_cfr.outcome import sample_outcomes
from jaxzero.algorithms.deep_cfr.regrets import Advice, current_policy, regret_examples
from jaxzero.exact.game_tree import in_proportion
from tests.support import KEY, ExtraTurn, assert_same, tiny_cfr


class OneChoice(ExtraTurn):
    max_return = 10

    def __init__(self, *values):
        self.values = values

    def step(self, state, action, key):
        rewards = jnp.float32(self.values)[action] * jnp.array([1, -1])
        return state._replace(rewards=rewards, terminated=jnp.bool_(True))


def always(policy, value=0.0):
    def guide(now):
        shares = jnp.tile(jnp.array(policy), (len(now.legal), 1))
        return Advice(shares, shares, jnp.full(len(shares), value))

    return guide


def visits_of(sampling, env, guide, traversers, **settings):
    def visit(key):
        if sampling == "outcome":
            return sample_outcomes(env, guide, key, traversers, TraversalConfig(**settings), 1)[0]
        room = settings.get("nodes", 32) * len(traversers)
        return sample_externally(env, guide, key, traversers, width=500, room=room, scale=1)[0]

    return jax.device_get(jax.jit(visit)(KEY))


def test_one_traversal_stores_one_row_and_moves_one_network():
    algorithm = tiny_cfr(OneChoice(1, -1), traversal={"count": 1}, shards=1)
    start = jax.jit(algorithm.init)(KEY)
    state, metrics = jax.jit(algorithm.step)(start)
    rows = algorithm.examples(state)
    assert [rows[name].tolist() for name in ("regrets", "value", "player")] == [[[1, -1]], [0], [0]]
    assert (metrics["nodes"], metrics["overflow"]) == (3, 0)
    before, after = (jax.tree.leaves(x.shared.params["advantage"]) for x in (start, state))
    assert_same([x[1] for x in before], [x[1] for x in after])
    assert all((x[0] != y[0]).any() for x, y in zip(before, after, strict=True))


def test_with_no_positive_regret_and_an_illegal_move():
    regrets, legal = np.array([[-3.0, -1, 5]]), np.array([[True, True, False]])
    assert current_policy(RegretConfig(), regrets, legal).tolist() == [[0, 1, 0]]
    assert in_proportion(regrets * legal, legal / 2).tolist() == [[0.5, 0.5, 0]]
    hedged = current_policy(RegretConfig(rule="hedge", hedge_scale=np.log(3) / 2), regrets, legal)
    assert hedged[0] == pytest.approx([0.25, 0.75, 0])
    network = jz.Network(None, lambda params, _: (params, jnp.zeros(1)))
    examples = {"observation": None, "known": legal, "regrets": np.zeros((1, 3)), "value": 0}
    gradient = jax.grad(lambda params: jz.regret_loss(network, params, examples)[0].sum())(regrets)
    assert gradient.tolist() == [[-6, -2, 0]]


@pytest.mark.parametrize("sampling", ["external", "outcome"])
def test_the_mean_sampled_regret(sampling):
    """It is unbiased, even with a baseline that is wrong."""
    visits = visits_of(
        sampling, OneChoice(10, 5), always([0.9, 0.1], 7), np.zeros(20_000, np.int32)
    )
    assert visits.teaches_regrets.sum() == 20_000
    assert visits.advantage[visits.teaches_regrets].mean(axis=0) == pytest.approx(
        [0.5, -4.5], abs=0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize("sampling", ["external", "outcome"])
def test_on_leduc_regrets_and_averages_are_the_exact_ones_in_expectation(sampling):
    env, count, rng = jz.make_env("leduc"), 60_000, np.random.default_rng(0)
    tree, weights = jz.game_tree(env), rng.normal(0, 0.3, (24, 4))

    def guide(now):
        outputs = now.observation @ jnp.asarray(weights)
        return Advice(
            outputs[:, :3], jax.nn.softmax(outputs[:, :3], where=now.legal), outputs[:, 3]
        )

    policy = np.array(guide(tree.views).policy, float)
    visits = visits_of(sampling, env, guide, np.arange(count, dtype=np.int32) % 2)
    numbers, codes = 2 ** np.arange(24), tree.views.observation @ 2 ** np.arange(24)

    def summed(taught, values):
        view = np.argsort(codes)[
            np.searchsorted(np.sort(codes), visits.observation[taught] @ numbers)
        ]
        each, sums = values[taught] * visits.weight[taught, None], np.zeros((2, *policy.shape))
        np.add.at(sums, (slice(None), view), [each, each**2])
        return sums[0] / (count / 2), np.sqrt(sums[1]) / (count / 2)

    mean, error = summed(visits.teaches_regrets, visits.advantage * visits.known)
    exact = tree.regrets(policy, 0) + tree.regrets(policy, 1)
    deviations = ((mean - exact) / np.maximum(error, 1e-9))[tree.views.legal]
    assert np.sqrt(np.mean(deviations**2)) < 1.3
    assert np.corrcoef(mean.ravel(), exact.ravel())[0, 1] > 0.97

    # A view is visited in proportion to its own player's reach, times the chance of its cards.
    mean, _ = summed(visits.teaches_strategy, visits.advice.policy)
    opening = np.array(["/" not in name for name in tree.names])
    assert mean[opening] == pytest.approx(tree.reach(policy)[opening] / 3, abs=0.02)


def test_without_importance_a_move_gets_its_lambda_return():
    """A player moves twice, and the second move pays 1. The baseline always says 0.25."""
    settings = {"importance": False, "random_share": 0, "trace_decay": 0.5}
    visits = visits_of(
        "outcome", ExtraTurn(), always([1.0, 0], 0.25), np.ones(1, np.int32), **settings
    )
    assert visits.value.tolist() == [0.625, 1]
    assert visits.advantage.tolist() == [[0.375, 0], [0.75, 0]]
    assert visits.known.tolist() == [[True, False]] * 2
    visits = visits._replace(advice=visits.advice._replace(regrets=np.array([[2.0, 0], [-2, 0]])))
    for config, targets in [
        (RegretConfig(discounted=True), [0.375 + 1.6, 0.75]),
        (RegretConfig(discounted=True, rule="hedge", max_discount=0.5), [1.375, -0.25]),
    ]:
        assert regret_examples(config, visits, 2.0)["regrets"][:, 0] == pytest.approx(targets)


def test_the_baseline_can_have_a_lambda_of_its_own():
    settings = {"importance": False, "random_share": 0, "trace_decay": 0, "value_trace_decay": 0.5}
    visits = visits_of(
        "outcome", ExtraTurn(), always([1.0, 0], 0.25), np.ones(1, np.int32), **settings
    )
    assert visits.value.tolist() == [0.625, 1]
    assert visits.advantage.tolist() == [[0, 0], [0.75, 0]]


def test_traversals_that_overflow_teach_nothing():
    env, guide, traversers = ExtraTurn(), always([0.5, 0.5]), np.zeros(3, np.int32)
    assert visits_of("external", env, guide, traversers, nodes=5).teaches_regrets.sum() == 6
    assert not visits_of("external", env, guide, traversers, nodes=4).teaches_regrets.any()
