"""Stochastic MuZero."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.networks.categorical import expected, two_hot
from tests.support import KEY, tiny_muzero, trained

SAFE, GAMBLE = 0, 1
ODDS = np.array([[0.2, 0.3, 0.5], [0.05, 0.15, 0.8]])
PRIZES = np.array([[8.0, 1.0, -1.0], [-10.0, -6.0, 1.0]])
"""At the first table a gamble is worth +1.4, though it usually loses. At the second, -0.6."""


class Casino(jz.Env):
    """The first player leaves a table with nothing, or gambles. Any second player is the bank."""

    num_actions, num_outcomes, max_moves, max_return = 2, 3, 1, 10

    def __init__(self, players=1):
        self.num_players = players

    def init(self, key):
        table, rewards = jax.random.randint(key, (), 0, 2), jnp.zeros(self.num_players)
        return jz.State(table, jnp.int32(0), jnp.ones(2, bool), rewards, jnp.bool_(False))

    def step(self, state, action, key):
        player = jnp.where(action == GAMBLE, jz.CHANCE, 0)
        return state._replace(player=player, terminated=action == SAFE)

    def chances(self, state):
        return jnp.float32(ODDS)[state.board]

    def chance_step(self, state, outcome):
        rewards = jnp.float32(PRIZES)[state.board, outcome] * jnp.array([1, -1])[: self.num_players]
        return state._replace(player=jnp.int32(0), rewards=rewards, terminated=jnp.bool_(True))

    def observe(self, state):
        return jnp.arange(2) == state.board


@pytest.fixture(scope="module", params=[1, 2])
def gambler(request):
    algorithm = tiny_muzero(
        Casino(request.param),
        iterations=200,
        network={"width": 32, "latent": 16, "bins": 21, "chance_codes": 8},
        search={"simulations": 8},
        play={"simulations": 16, "value_scale": 1.0},
        self_play={"lanes": 32, "moves": 4, "random_share": 0.8},
        replay={"capacity": 2**15, "priority_exponent": 0},
        learn={"batch": 128, "updates": 4, "unroll": 1, "return_steps": 1, "average": 0.9},
        optimizer={"name": "adamw", "learning_rate": 5e-3, "decay_start": 0},
    )
    return algorithm, trained(algorithm)[0].shared.params


@pytest.mark.slow
@pytest.mark.parametrize("table", [0, 1])
def test_the_learned_probabilities_are_the_true_ones(gambler, table):
    model, params = gambler[0].network, gambler[1]
    latents = model.represent(params, np.tile(np.arange(2) == table, (8, 1)))
    afterstates, *_ = model.advance(params, latents, np.full(8, GAMBLE))
    chances = jax.nn.softmax(model.predict(params, afterstates)[0][0, 2:])
    rewards = 10 * model.to_number(model.advance(params, afterstates, 2 + np.arange(8))[1])
    is_prize = abs(rewards - PRIZES[table][:, None]) < 0.9  # Several codes may share an outcome.
    np.testing.assert_allclose(is_prize @ chances, ODDS[table], atol=0.04)


@pytest.mark.slow
def test_it_takes_a_good_gamble_and_refuses_a_bad_one(gambler):
    algorithm, params = gambler
    planner = jz.make_learned_planner(algorithm.env, algorithm.network, algorithm.config.play)
    plan = jax.jit(planner)(params, KEY, np.eye(2, dtype=bool), np.ones((2, 2), bool))
    assert plan.best.tolist() == [GAMBLE, SAFE]
    np.testing.assert_allclose(10 * plan.q[:, GAMBLE], (ODDS * PRIZES).sum(axis=1), atol=0.3)


def test_the_mean_of_two_hot_targets_is_exact_however_far_apart_they_are():
    numbers, chances = jnp.array([-3.3, 0.0, 0.4, 950.0]), np.array([0.6, 0.2, 0.19, 0.01])
    mixed = chances @ two_hot(numbers, 11, 1000, exact_mean=True)
    found = expected(jnp.log(mixed), 1000, exact_mean=True)
    np.testing.assert_allclose(found, chances @ numbers, rtol=1e-3)


def test_a_run_with_chance_trains_analyses_and_shows_its_model(tmp_path, caplog):
    algorithm = tiny_muzero(
        jz.make_env("pig(goal=10)"),
        iterations=2,
        network={"chance_codes": 4},
        learn={"reanalyse_share": 0.2, "consistency_weight": 1},
        evaluation={"every": 0},
    )
    run = jz.train(algorithm, out=tmp_path / "run", progress=False)
    assert "deterministic" not in caplog.text
    assert {"chance_loss", "afterstate_loss"} <= run.metrics[-1].keys()
    answer = run.analyse("r3")
    assert answer.policy.shape == (2,)
    assert "(code " in answer.tree._repr_svg_()
    assert np.isfinite(run.view_model(depth=1).predicted_value[0]).all()


def test_mctxs_own_loop_is_refused():
    with pytest.raises(jz.UserError, match=r"search: the model has chance"):
        tiny_muzero(Casino(), network={"chance_codes": 2}, search={"loop": "mctx"})
