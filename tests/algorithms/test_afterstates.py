"""AlphaZero with a network that rates the position between a move and its chance outcome."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from tests.support import KEY, Coin, KeyedCoin, tiny, tiny_muzero

ON = {"afterstates": True, "simulations": 2}


class PaidCoin(Coin):
    """Tossing costs 0.1, and the observation shows that the coin is in the air."""

    max_return = 2

    def step(self, state, action, key):
        after = super().step(state, action, key)
        return after._replace(rewards=after.rewards - 0.1 * action)

    def observe(self, state):
        return jnp.array([state.player == 0, state.player == jz.CHANCE])


def test_the_search_reads_an_afterstate_until_it_has_tried_the_outcomes():
    def network(params, observations):
        return jnp.zeros((len(observations), 2)), 0.9 * observations[:, 1]

    env = PaidCoin((0.25, 0.75))
    states = jz.BatchedEnv(env).init(KEY, 8).state
    for simulations, toss in (2, 2 * 0.9 - 0.1), (8, 0.5 - 0.1):
        config = jz.SearchConfig(afterstates=True, simulations=simulations)
        plan = jax.jit(jz.make_planner(env, network, config))(None, KEY, states)
        np.testing.assert_allclose(2 * plan.q, [[0.2, toss]] * 8, atol=1e-6)


@pytest.mark.slow
def test_an_afterstate_learns_the_mean_of_its_outcomes_without_the_moves_reward(tmp_path):
    env = PaidCoin((0.1, 0.9))

    def apply(params, observations):  # It starts hopeful, so that the toss is tried.
        return jnp.zeros((len(observations), 2)), 1 + observations @ params["values"]

    network = jz.Network(lambda key, observations: {"values": jnp.zeros(2)}, apply)
    config = jz.AlphaZeroConfig().replace(
        iterations=60,
        search=ON,
        self_play={"lanes": 64, "moves": 8, "sampled_moves": 0},
        replay={"capacity": 4096},
        learn={"batch": 256, "updates": 8},
        optimizer={"name": "adamw", "learning_rate": 0.02, "weight_decay": 0},
        evaluation={"every": 0},
    )
    run = jz.train(jz.alphazero(env, config, network=network), out=tmp_path / "run", progress=False)
    np.testing.assert_allclose(2 + 2 * run.params["values"], [0.7, 0.8], atol=0.05)


@pytest.mark.slow
def test_the_preset_learns_2048(tmp_path):
    run = jz.train("alphazero-2048", iterations=25, devices=1, out=tmp_path / "a", progress=False)
    # Random play scores about 1,100.
    assert jz.play_match(run.env, run.agent(4), None, 16, KEY).mean_return > 2500


@pytest.mark.parametrize(
    ("env", "changes", "message"),
    [
        (jz.make_env("tic-tac-toe"), {"search": ON}, "search: afterstates need one player"),
        (KeyedCoin(), {"search": ON}, "a list of the chance outcomes"),
        (PaidCoin(), {"play": ON}, "play.afterstates: they are not learnt"),
        (PaidCoin(), {"search": ON, "self_play": {"sampled_moves": 3}}, "sampled_moves: an after"),
    ],
)
def test_settings_that_cannot_work_are_refused(env, changes, message):
    with pytest.raises(jz.UserError, match=message):
        tiny(env, **changes)


def test_muzero_refuses_them():
    with pytest.raises(jz.UserError, match="chance codes"):
        tiny_muzero(PaidCoin(), search=ON)
