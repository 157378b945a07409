"""Untuned settings, and unusual parts, solve the problem that the user set."""

import os
import subprocess
import sys

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxzero as jz
from jaxzero.runs.player import state_shapes
from tests.support import KEY, Coin, Corridor, Counter, tiny, tiny_dqn, tiny_muzero, trained


class Gamble(Coin):
    """Action 0 pays one `unit`. Action 1 pays `prize` units one time in four."""

    def __init__(self, unit, prize):
        super().__init__((0.75, 0.25))
        self.unit, self.prize = unit, prize
        self.max_return = max(unit * prize, 1)

    def step(self, state, action, key):
        after = super().step(state, action, key)
        return after._replace(rewards=5 * self.unit * after.rewards)

    def chance_step(self, state, outcome):
        paid = jnp.full(1, 1.0 * self.unit * self.prize * outcome)
        return state._replace(rewards=paid, terminated=jnp.bool_(True))


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "prize"), [(1, 10), (1e-4, 10), (1000, 10), (1, 2.5)])
def test_dqn_takes_a_good_gamble_and_no_bad_one_at_any_scale(unit, prize):
    algorithm = jz.make_algorithm("dqn", env=Gamble(unit, prize), iterations=60)
    state, _ = trained(algorithm)
    agent, games = algorithm.agent(state.shared.params), jz.BatchedEnv(algorithm.env)
    decision, _ = agent.act(agent.params, agent.init(1), KEY, games.observe(games.init(KEY, 1)))
    assert decision.action[0] == (prize > 4)
    assert decision.value[0] / unit == pytest.approx(max(prize / 4, 1), rel=0.2)


class Screen(jz.Emulator):
    def __init__(self, shape):
        self.shape = shape
        super().__init__()

    def make(self, lanes):
        def one():
            space = gymnasium.spaces.Box(0, 255, self.shape, np.uint8)
            return gymnasium.wrappers.TransformObservation(
                gymnasium.make("CartPole-v1"), lambda _: np.zeros(self.shape, np.uint8), space
            )

        return gymnasium.vector.SyncVectorEnv([one] * lanes)


@pytest.mark.parametrize(
    ("shape", "planes"),
    [((84, 84, 3), 12), ((3, 84, 84), 12), ((4, 84, 84), 4), ((4, 84, 84, 3), 12)],
)
def test_a_screen_gets_the_screen_network_wherever_its_channels_are(shape, planes):
    algorithm = jz.make_algorithm("dqn", env=Screen(shape))
    weights = sum(x.size for x in jax.tree.leaves(state_shapes(algorithm).shared.params))
    # Mnih et al.'s: 8x8x32, 4x4x64, 3x3x64, and a dense layer of 512 on 7x7x64.
    published = planes * 64 * 32 + 32 * 16 * 64 + 64 * 9 * 64 + 49 * 64 * 512
    assert weights == pytest.approx(published, abs=4000)
    assert algorithm.config.learn.reward_limit == 0


@pytest.mark.parametrize("name", ["muzero", "dqn"])
def test_a_short_game_keeps_its_own_objective(name):
    ten_moves = type("Ten", (Corridor,), {"max_moves": 10, "max_return": 100})
    config = jz.make_algorithm(name, env=ten_moves()).config
    assert (config.discount, config.limit_ends_game) == (1, True)
    assert jz.make_algorithm(name, env="cartpole").config.discount == 0.99


@pytest.mark.slow
@pytest.mark.parametrize("make", [tiny_muzero, tiny_dqn])
def test_a_limit_that_ends_the_game_is_stored_as_its_end(make):
    algorithm = make(Counter(), limit_ends_game=True)
    state, metrics = jax.jit(lambda key: algorithm.self_play(algorithm.init(key)))(KEY)
    examples = algorithm.examples(state)
    assert examples["sign"].reshape(-1, 4).tolist() == [[1, 1, 0, 0]] * 16
    assert metrics["truncated_games"] == 16


def test_a_forked_game_counts_its_rewards_from_the_start():
    algorithm = tiny(Counter(), self_play={"moves": 12, "fork_share": 1.0})
    _, metrics = jax.jit(lambda key: algorithm.self_play(algorithm.init(key)))(KEY)
    assert metrics["games"] > 8 * 12 / 3
    assert metrics["return"] == metrics["game_length"]


def test_gradients_can_be_accumulated():
    optimizer = optax.MultiSteps(optax.adam(1e-2), every_k_schedule=2)
    state, metrics = trained(tiny_dqn(parts={"optimizer": optimizer}, iterations=3))
    assert state.shared.optimizer.gradient_step == metrics["updates"].sum() / 2 > 0


@pytest.mark.slow
def test_jaxs_other_random_generator_trains_and_plays(tmp_path):
    program = """
import sys, jax, jaxzero as jz
from jaxzero.evaluation.game import Game
from tests.support import TINY_RUN
settings = TINY_RUN | {"evaluation": {"every": 2}, "replay": {"capacity": 2**13}}
run = jz.train("pig", out=sys.argv[1], **settings)
match = jz.play_match(run.env, run.agent(0), run.agent(0), 20, jax.random.key(0))
print(match.mean_return, Game.start(run.env, [run.agent(0)] * 2, 0).after(0).finished)
"""
    environment = os.environ | {"JAX_DEFAULT_PRNG_IMPL": "rbg"}
    # The two games of a pair have the same dice, so an agent draws with itself exactly.
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path], env=environment)
        == b"0.0 False\n"
    )
