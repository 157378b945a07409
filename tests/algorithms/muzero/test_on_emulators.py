import jax
import numpy as np
import pytest

import jaxzero as jz
from tests.algorithms.dqn.test_emulators import ThreeAndFive
from tests.support import KEY, TIC_TAC_TOE, tiny_muzero


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each lane stops within an episode, and the run is then resumed."""
    algorithm = tiny_muzero(
        ThreeAndFive(),
        iterations=2,
        discount=0.5,
        network={"frames": 3, "value_limit": 4},
        self_play={"lanes": 2, "moves": 7},
        learn={"return_steps": 6, "reanalyse_share": 0.2},
        evaluation={"every": 0},
    )
    out = tmp_path_factory.mktemp("runs") / "counting"
    jz.train(algorithm, out=out, progress=False)
    return jz.resume(out, algorithm, iterations=4, progress=False)


def test_a_stack_holds_the_last_frames_of_its_own_episode(run):
    examples = run.sample(64)
    stacks = examples["observation"][examples["has_observation"]][..., 0]
    newest = stacks[:, -1:]
    wanted = np.where(newest % 10 >= [2, 1, 0], newest - [2, 1, 0], 0)
    np.testing.assert_array_equal(stacks, wanted)
    assert set(newest.ravel() % 10) == set(range(6))


def test_a_time_limit_and_a_resume_bootstrap_and_a_true_ending_does_not(run):
    slots = run.algorithm.examples(run.state)
    moves, sign, value = (slots[name][slots["last"]] for name in ("observation", "sign", "value"))
    assert set(moves.ravel() % 10) == {2, 3, 4, 5}  # The resume came after 2 and after 4.
    np.testing.assert_array_equal(sign, moves.ravel() % 10 != 3)
    assert (value[sign == 0] == 0).all()
    assert (value[moves.ravel() % 10 < 5][sign[moves.ravel() % 10 < 5] == 1] != 0).all()


def test_the_agent_stacks_frames_as_training_did(run):
    agent, seen = run.agent(0), np.float32([10, 11, 12, 13])
    games, carry = jz.BatchedEnv(run.env), agent.init(1)
    now = games.observe(games.init(KEY, 1))
    for frame in seen:
        observed = now._replace(observation=frame.reshape(1, 1))
        decision, carry = agent.act(agent.params, carry, KEY, observed)
    _, value = run.algorithm.network.evaluate(run.params, seen[None, 1:, None])
    np.testing.assert_allclose(decision.value, value, atol=1e-5)
    assert jz.play_match(run.env, run.agent(), None, 4, KEY).games == 4


def test_untuned_settings_follow_the_rewards_the_episodes_and_the_screen():
    pole, short, pong = (
        jz.make_algorithm("muzero", env=env).config
        for env in ("gym:CartPole-v1", ThreeAndFive(), "atari:pong")
    )
    assert (pole.discount, short.discount) == (0.99, 0.95)
    assert pole.network.value_limit > 100 > short.network.value_limit > 5
    assert (pole.network.frames, pong.network.frames, pong.network.torso) == (1, 4, "nature")
    algorithm = jz.muzero(jz.make_env("atari:pong"), pong)
    _, metrics = jax.eval_shape(algorithm.update, jax.eval_shape(algorithm.init, KEY))
    assert "value_error" in metrics


def test_frames_are_for_one_player():
    with pytest.raises(jz.UserError, match=r"network\.frames.*only its own turns"):
        tiny_muzero(TIC_TAC_TOE, network={"frames": 2})


@pytest.mark.slow
def test_untuned_muzero_learns_gymnasiums_cartpole(tmp_path):
    settings = {"env": "gym:CartPole-v1", "iterations": 60, "devices": 1}
    run = jz.train("muzero", out=tmp_path / "run", progress=False, **settings)
    assert jz.play_match(run.env, run.agent(), None, 8, KEY).mean_return > 150  # Random gets 22.
