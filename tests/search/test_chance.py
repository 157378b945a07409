"""Search over chance, against exact expectations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.agents.pig import winning_chances
from jaxzero.envs.pig import Pig
from tests.support import KEY, Coin, KeyedCoin, at, constant_network

POLICIES = pytest.mark.parametrize("policy", ["gumbel", "puct"])


def plan(env, apply, states, **settings):
    return jax.device_get(
        jax.jit(jz.make_planner(env, apply, jz.SearchConfig(**settings)))(None, KEY, states)
    )


def starts(env, count):
    return jz.BatchedEnv(env).init(KEY, count).state


@POLICIES
def test_a_sure_gain_beats_a_fair_coin(policy):
    """Case S10, with a prior that likes the coin."""
    found = plan(
        Coin(),
        constant_network([0, 0.5], 0.0),
        starts(Coin(), 64),
        policy=policy,
        simulations=64,
        dirichlet_fraction=0,
    )
    assert (found.best == 0).all()
    np.testing.assert_allclose(found.value, 0.2)
    assert (found.q[:, 1] == 0).mean() > 0.9


def test_outcomes_weigh_by_their_probability_and_an_impossible_one_is_never_tried():
    env = Coin(chances=(0.1, 0.9, 0.0))
    found = plan(env, constant_network([0, 0], 0.0), starts(env, 8), simulations=64)
    np.testing.assert_allclose(found.q, [[0.2, 0.8]] * 8, rtol=1e-5)
    visits = found.tree.children_visits[np.arange(8), found.tree.children_index[:, 0, 1]]
    assert visits.tolist() == [[3, 28, 0]] * 8


def test_a_game_that_uses_its_key_is_sampled_afresh():
    """Case S10. A search that planned on one sample would rate the coin at +1 or -1."""
    found = plan(
        KeyedCoin(), constant_network([0, 0], 0.0), starts(KeyedCoin(), 256), simulations=128
    )
    assert abs(found.q[:, 1].mean()) < 0.03
    assert found.q[:, 1].std() == pytest.approx(63**-0.5, rel=0.2)
    assert (found.best == 0).mean() > 0.9


def test_with_exact_values_the_search_finds_pigs_exact_q_values():
    """Both players' turns, an extra turn after each roll, and chance between them."""
    env, exact = Pig(), 2 * winning_chances(100) - 1

    def oracle(params, observations):
        index = jnp.round((observations + 1) * jnp.array([50, 50, 25])).astype(int)
        q = exact[index[:, 0], index[:, 1], index[:, 2]]
        return 1e4 * q, q.max(axis=1)

    states = at(env, "", "r6r6r6", "r6r6r6r6", "r5hr6", "r6r6hr6r6r6r6r3").state
    found = plan(env, oracle, states, simulations=64)
    wanted = exact[tuple(states.board[:, :3].T)]
    assert states.player.tolist() == [0, 0, 0, 1, 1]
    assert found.best.tolist() == wanted.argmax(axis=1).tolist() == [0, 0, 1, 0, 1]
    np.testing.assert_allclose(found.value, wanted.max(axis=1), atol=0.02)


def test_mctxs_own_loop_is_refused():
    with pytest.raises(jz.UserError, match="has chance"):
        jz.make_planner(Coin(), None, jz.SearchConfig(loop="mctx"))
