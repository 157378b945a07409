"""PPO learns alone, in self-play and on an emulator, and `exploit` finds a best response."""

import json
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from experiments.leduc import open_spiel_nash_conv
from jaxzero.agents.traced import can_be_traced
from tests.evaluation.test_many_players import Tickets, counting
from tests.support import KEY, TINY_PPO, Counter, assert_resumes_bit_for_bit, at, tiny_ppo, trained

FAST = {"optimizer": {"learning_rate": 0.01}, "self_play": {"lanes": 128, "moves": 8}}
SMALL = {"network": {"width": 32, "blocks": 0}, "progress": False, "devices": 1} | FAST


def test_mmd_nears_an_equilibrium_of_kuhn_poker_for_three(tmp_path):
    settings = SMALL | {"network": {"width": 32}, "iterations": 800, "evaluation": {"every": 0}}
    run = jz.train("ppo-kuhn-3", out=tmp_path / "run", **settings)
    run.export(tmp_path / "policy.json")
    table = json.loads((tmp_path / "policy.json").read_text())
    nash_conv = open_spiel_nash_conv(pyspiel.load_game("kuhn_poker(players=3)"), table)
    assert nash_conv == pytest.approx(jz.nash_conv(run.env, run.agent()), abs=1e-5)
    assert nash_conv < 0.15


class Cues(jz.Env):
    """Two players each see a bit of their own, and are paid for naming it two turns later."""

    num_actions, max_moves, zero_sum = 2, 6, False
    hidden_information, perfect_recall = True, False

    def init(self, key):
        board = jax.random.bernoulli(key, shape=(2,)), jnp.int32(0)
        return jz.State(board, jnp.int32(0), jnp.ones(2, bool), jnp.zeros(2), jnp.bool_(False))

    def step(self, state, action, key):
        cues, moves = state.board
        rewards = jax.nn.one_hot(state.player, 2) * (moves >= 4) * (action == cues[state.player])
        return jz.State((cues, moves + 1), 1 - state.player, state.legal, rewards, moves == 5)

    def observe(self, state):
        cues, moves = state.board
        return jnp.append(
            jax.nn.one_hot(moves // 2, 3), (moves < 2) * (2.0 * cues[state.player] - 1)
        )


@pytest.mark.slow
@pytest.mark.parametrize("network", [{"memory": 8}, {"frames": 3}])
def test_each_player_remembers_their_own_turns(network):
    algorithm = tiny_ppo(Cues(), iterations=150, network=network, **FAST)
    agent = algorithm.agent(trained(algorithm)[0].shared.params)
    match = jz.play_match(algorithm.env, agent, agent, 200, KEY)
    assert min(match.mean_return, match.opponent_return) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("limit_ends_game", "value"), [(False, 2), (True, 1)])
def test_a_move_limit_bootstraps_unless_it_ends_the_game(limit_ends_game, value):
    env = type("Once", (Counter,), {"max_moves": 1, "observe": lambda self, state: jnp.ones(1)})()
    algorithm = tiny_ppo(env, iterations=200, discount=0.5, limit_ends_game=limit_ends_game, **FAST)
    agent = algorithm.agent(trained(algorithm)[0].shared.params)
    decision, _ = agent.act(agent.params, agent.init(1), KEY, at(env, ""))
    assert decision.value[0] == pytest.approx(value, abs=0.05)


@pytest.mark.slow
def test_seeds_resume_bit_for_bit(tmp_path):
    settings = TINY_PPO | {"iterations": 4, "checkpoint_every": 2, "devices": 2, "progress": False}
    seeds = jz.train("ppo-kuhn-3", seeds=2, out=tmp_path / "seeds", **settings)
    assert_resumes_bit_for_bit(seeds, tmp_path / "copy")


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 2])
def test_it_learns_an_emulator_and_resumes_with_new_episodes(devices, tmp_path):
    settings = {"env": "gym:CartPole-v1", "self_play": {"moves": 32}, "devices": devices}
    jz.train("ppo", iterations=25, out=tmp_path, progress=False, **settings)
    run = jz.resume(tmp_path, iterations=30, progress=False)
    lines = [line for line in run.metrics if line["games"]]
    assert all(line["return_mean"] == line["game_length_mean"] for line in lines)
    assert jz.play_match(run.env, run.agent(), None, 8, KEY).mean_return > 100


class Fragile(jz.Emulator):
    """Its tenth move, over all episodes, raises an exception."""

    def make(self, lanes):
        def reward(value, moves=iter(range(10**6))):  # noqa: B008
            return value / (10 - next(moves) // lanes)

        def one():
            return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), reward)

        return gymnasium.vector.SyncVectorEnv([one] * lanes)


def test_an_emulators_own_exception_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxzero.training.job.check_env", lambda env: None)
    with pytest.raises(ZeroDivisionError):
        jz.train(tiny_ppo(Fragile(), iterations=3), out=tmp_path, progress=False)


@pytest.mark.slow
def test_screens_get_convolutions_and_stacked_frames():
    algorithm = jz.make_algorithm("ppo", env="atari:pong")
    state = jax.eval_shape(lambda: algorithm.step(algorithm.init(KEY))[0])
    assert algorithm.config.network.torso == "nature"
    assert state.lanes.waiting.inputs["observation"].shape == (8, 1, 4, 84, 84)


@pytest.mark.slow
def test_exploit_comes_close_to_the_exact_figure_in_every_seat(tmp_path):
    env = jz.make_env("kuhn(players=3)")
    tree, agent = jz.game_tree(env), jz.make_agent("random", env)
    exact = [tree.best_response(tree.uniform, seat)[1] for seat in range(3)]
    result = jz.exploit(agent, env=env, iterations=150, games=30_000, **SMALL)
    np.testing.assert_allclose(result.by_seat, exact, atol=0.07)
    assert result.interval[0] < 2.0625 / 3 < result.interval[1] < result.exploitability + 0.03


@pytest.mark.slow
def test_a_general_sum_gain_is_over_the_agents_own_return():
    result = jz.exploit(counting(0, step=1), env=Tickets(), iterations=60, games=30, **SMALL)
    assert result.by_seat == (5, 5, 5)


@pytest.mark.slow
def test_the_command_exploits_a_bot_in_plain_python(call):
    Path("bot.py").write_text("def folds(timestep):\n    return 0\n")
    code, out, _ = call("exploit bot.py:folds --env kuhn --minutes 0.3 --games 200 --json")
    result = json.loads(out)
    assert (code, len(result["by_seat"]), len(result["interval"])) == (0, 2, 2)
    assert result["exploitability"] > 0.5


@pytest.mark.slow
def test_a_python_bots_fault_ends_the_training_with_one_line(call):
    Path("bot.py").write_text("def wild(timestep):\n    return 5\n")
    code, _, err = call("exploit bot.py:wild --env kuhn --minutes 5")
    assert code == 2
    assert "the bot bot.py:wild" in err.splitlines()[-1]


def test_an_agent_that_draws_with_numpy_is_not_compiled():
    env, rng = jz.make_env("kuhn"), np.random.default_rng(0)

    def act(params, carry, key, now):
        action = np.argmax(rng.random(now.legal.shape) * now.legal, axis=1)
        return jz.Decision(action, now.legal, jnp.zeros(len(action))), carry

    assert not can_be_traced(env, jz.Agent(act))
    assert can_be_traced(env, jz.make_agent("random", env))


@pytest.mark.slow
def test_a_kept_response_plays_and_starts_another(call):
    found = jz.exploit("random", env="kuhn", iterations=40, out="kept.safetensors", progress=False)
    played = jz.load("kept.safetensors")
    match = jz.play_match(
        played.env, played.agent(), jz.make_agent("random", played.env), 20_000, jax.random.key(1)
    )
    again = jz.exploit("random", env="kuhn", iterations=1, init_from="kept.safetensors")
    assert found.exploitability > 0.4  # The exact figure is 0.458.
    assert match.mean_return == pytest.approx(found.exploitability, abs=0.05)
    assert again.exploitability > 0.4


def test_exploit_refuses_to_overwrite_a_file_before_it_trains(call):
    Path("kept.safetensors").write_text("mine")
    code, _, err = call("exploit random --env kuhn --minutes 60 --out kept.safetensors")
    assert (code, Path("kept.safetensors").read_text()) == (2, "mine")
    assert "already exists" in err


def test_exploit_needs_an_opponent(call):
    assert "cartpole has one player" in call("exploit random --env cartpole")[2]
