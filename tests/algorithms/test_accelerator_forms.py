"""Code that has a form for accelerators gives the same results in that form, run on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero._utils.masks import highest
from jaxzero.envs.symmetry import rearrange, symmetry_tables
from tests.support import KEY, TIC_TAC_TOE, at, tiny, tiny_cfr, tiny_dqn, trained

ALGORITHMS = {
    "alphazero": lambda: tiny(iterations=3),
    "alphazero with dice": lambda: tiny(
        jz.make_env("pig"), iterations=2, replay={"capacity": 2**14}
    ),
    "dqn": lambda: tiny_dqn(iterations=4, learn={"target_steps": 100, "target_rate": 0.5}),
    "external sampling": lambda: tiny_cfr(jz.make_env("leduc"), iterations=2),
    "outcome sampling": lambda: tiny_cfr(iterations=2, traversal={"sampling": "outcome"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ALGORITHMS)
def test_training_ends_in_the_same_place(name, request):
    def outcome():
        algorithm = ALGORITHMS[name]()
        state, metrics = trained(algorithm)
        return state.shared, metrics, jax.jit(algorithm.sample, static_argnums=2)(state, KEY, 64)

    on_cpu = outcome()
    request.getfixturevalue("accelerator_forms")
    for ours, theirs in zip(*map(jax.tree.leaves, (outcome(), on_cpu)), strict=True):
        np.testing.assert_allclose(np.float32(ours), np.float32(theirs), rtol=1e-3, atol=1e-4)


def test_rollouts_play_the_same_games(request):
    def decision():
        agent, now = jz.make_agent("mcts:16", TIC_TAC_TOE), at(TIC_TAC_TOE, "", "15", "1592")
        return agent.act(agent.params, None, jax.random.key(0), now)[0]

    on_cpu = decision()
    request.getfixturevalue("accelerator_forms")
    np.testing.assert_allclose(decision().value, on_cpu.value, atol=1e-6)


def test_the_highest_values_are_found_with_their_ties_and_never_none():
    values = jnp.array([[1, 3, 3], [-jnp.inf] * 3, [jnp.nan] * 3, [2, -jnp.inf, 1]])
    assert highest(values).astype(int).tolist() == [[0, 1, 1], [1, 1, 1], [1, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("shape", [(16, 9), (3, 9), (11, 4, 9)])
def test_a_batch_takes_the_symmetries_in_turn(shape):
    table, batch = symmetry_tables(TIC_TAC_TOE).actions, np.arange(np.prod(shape)).reshape(shape)
    one_by_one = [item[..., table[(5 + index) % 8]] for index, item in enumerate(batch)]
    np.testing.assert_array_equal(rearrange(jnp.asarray(batch), table, 5), one_by_one)
