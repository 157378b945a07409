"""Search over chance, against exact expectations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.games.pig.bots import winning_chances
from jaxzero.games.pig.rules import Pig
from tests.support import KEY, Coin, KeyedCoin, at, constant_network

POLICIES = pytest.mark.parametrize("policy", ["gumbel", "puct"])


def plan(env, apply, states, discount=1.0, **settings):
    return jax.device_get(
        jax.jit(jz.make_planner(env, apply, jz.SearchConfig(**settings), discount=discount))(
            None, KEY, states
        )
    )


def starts(env, count):
    return jz.BatchedEnv(env).init(KEY, count).state


@POLICIES
def test_a_sure_gain_beats_a_fair_coin(policy):
    """The prior likes the coin."""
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


class Toll(jz.Env):
    """Players take turns. A move pays 0.1; then chance pays the mover 0.2, or leaves rewards be."""

    num_actions, num_outcomes, max_moves = 1, 2, 3

    def init(self, key):
        return jz.State(jnp.int32(0), jnp.int32(0), jnp.ones(1, bool), jnp.zeros(2), jnp.bool_(0))

    def step(self, state, action, key):
        return state._replace(
            player=jnp.int32(jz.CHANCE), rewards=jz.win_rewards(state.player, True) / 10
        )

    def chances(self, state):
        return jnp.array([0.5, 0.5])

    def chance_step(self, state, outcome):
        rewards = jnp.where(outcome == 1, jz.win_rewards(state.board % 2, True) / 5, state.rewards)
        made = state.board + 1
        return jz.State(made, made % 2, state.legal, rewards, made == 3)

    def observe(self, state):
        return state.board[None]


@pytest.mark.slow
def test_chances_rewards_count_once_for_the_right_player_and_share_their_moves_discount():
    def exact(params, moves_made):
        return jnp.zeros((len(moves_made), 1)), jnp.array([0.15, 0.1, 0.2, 0])[moves_made[:, 0]]

    found = plan(Toll(), exact, starts(Toll(), 64), discount=0.5, simulations=3)
    np.testing.assert_allclose(found.value, 0.2 - 0.5 * (0.2 - 0.5 * 0.2), rtol=1e-5)
    batched = jz.BatchedEnv(Toll())
    paid = jax.jit(batched.advance)(batched.init(KEY, 64), np.zeros(64, int), KEY).state.rewards
    assert np.unique(paid[:, 0]).tolist() == pytest.approx([0.1, 0.3])


def test_a_likely_outcome_does_not_hide_many_unlikely_ones():
    class Lottery(Coin):
        def chance_step(self, state, outcome):
            return super().chance_step(state, outcome == 0)

    env = Lottery(chances=(0.5, *[0.005] * 100))
    found = plan(env, constant_network([0, 0], 0.0), starts(env, 32), simulations=32)
    assert abs(found.q[:, 1]).max() < 0.1


@pytest.mark.slow
def test_a_game_that_uses_its_key_is_sampled_afresh():
    """A search that planned on one sample would rate the coin at +1 or -1."""
    found = plan(
        KeyedCoin(), constant_network([0, 0], 0.0), starts(KeyedCoin(), 256), simulations=128
    )
    assert abs(found.q[:, 1].mean()) < 0.03
    assert found.q[:, 1].std() == pytest.approx(63**-0.5, rel=0.2)
    assert (found.best == 0).mean() > 0.9


@pytest.mark.slow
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
