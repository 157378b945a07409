import json
import sys

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from PIL import Image

import jaxzero as jz
from jaxzero.agents.base import random_agent
from jaxzero.benchmarks import mario
from jaxzero.cli.main import main
from jaxzero.envs.adapters import gymnasium as emulators
from tests.support import TINY_DQN, flags, tiny_dqn


class Counting(gymnasium.Env):
    """Shows 10 times its episode's number, plus the moves made. Action 6 pays 1."""

    observation_space = gymnasium.spaces.Box(0, 1e6, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def __init__(self, length):
        self.length, self.count = length, 0

    def reset(self, *, seed=None, options=None):
        self.count += 10 - self.count % 10
        return np.float64([self.count]), {}

    def step(self, action):
        self.count += 1
        over = self.count % 10 == self.length
        return (
            np.float64([self.count]),
            action == 6,
            over and self.length == 3,
            over and self.length == 5,
            {},
        )


class ThreeAndFive(jz.Emulator):
    """The rules end its even lanes' episodes after 3 moves, and a limit its odd ones' after 5."""

    def __init__(self, mode=AutoresetMode.NEXT_STEP):
        self.mode = mode
        super().__init__()

    def make(self, lanes):
        makers = [lambda lane=lane: Counting(3 + 2 * (lane % 2)) for lane in range(lanes)]
        return SyncVectorEnv(makers, autoreset_mode=self.mode, copy=False)


def counting_run(out, iterations=3):
    algorithm = tiny_dqn(
        ThreeAndFive(AutoresetMode.NEXT_STEP),
        network={"frames": 3},
        self_play={"lanes": 2, "moves": 7},
        learn={"updates": 3},
        devices=2,
    )
    return jz.train(algorithm, out=out, iterations=iterations, progress=False)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_reset_mode_gives_the_same_timesteps_which_stay_as_they_were(mode):
    """With `copy=False`, every step returns one and the same array."""
    with ThreeAndFive(mode).running(2, seed=0) as running:
        steps = [running.step(np.array([0, 1])) for _ in range(6)]
    games, after = jax.tree.map(lambda *each: np.stack(each, axis=1), *steps)
    assert after.observation[..., 0].tolist() == [
        [11, 12, 13, 21, 22, 23],
        [11, 12, 13, 14, 15, 21],
    ]
    assert games.state.board[..., 0].tolist() == [
        [11, 12, 20, 21, 22, 30],
        [11, 12, 13, 14, 20, 21],
    ]
    assert (np.argwhere(after.terminated).tolist(), np.argwhere(after.truncated).tolist()) == (
        [[0, 2], [0, 5]],
        [[1, 4]],
    )
    assert (after.rewards[..., 0].T == [0, 1]).all()
    assert after.moves.tolist() == [[1, 2, 3, 1, 2, 3], [1, 2, 3, 4, 5, 1]]


def test_a_vector_env_that_restarts_every_lane_is_refused():
    class Vectorised(jz.Emulator):
        def make(self, lanes):
            return gymnasium.make_vec("CartPole-v1", lanes)

    with pytest.raises(jz.UserError, match="ignores reset_mask"):
        jz.check_env(Vectorised())


@pytest.mark.slow
def test_no_stack_joins_two_episodes_even_across_a_resume(tmp_path):
    first = counting_run(tmp_path)
    held = first.state.lanes.replay.ring.size
    run = jz.resume(tmp_path, first.algorithm, iterations=5)
    assert [line["updates"] for line in run.metrics] == [0, 3, 6, 9, 12]
    assert {line["game_length_min"] for line in run.metrics} == {3}
    # Each lane has 14 more moves and the ends of its episodes; the second was cut by the resume.
    assert (run.state.lanes.replay.ring.size - held).tolist() == [14 + 4, 14 + 2 + 1]
    stacks = run.sample(500)["frames"][:, 0, :, 0]
    wanted = stacks[:, 2:] - [2, 1, 0]
    assert (stacks == np.where(wanted // 10 == stacks[:, 2:] // 10, wanted, 0)).all()
    assert set(stacks[:, 2] % 10) == {0, 1, 2, 3, 4}


def test_a_match_takes_a_fixed_number_of_episodes_from_each_lane():
    def act(params, carry, key, now):
        assert (carry == now.moves).all()
        return jz.Decision(np.ones(len(carry), int), None, None), carry + 1

    match = jz.play_match(ThreeAndFive(), jz.Agent(act, init=np.zeros), None, 40, jax.random.key(0))
    assert (match.games, match.mean_return, match.truncated) == (40, 4, 20)


@pytest.mark.slow
def test_real_atari_trains_and_is_recorded(tmp_path, capsys):
    settings = TINY_DQN | {"env": "atari:breakout", "iterations": 2, "network": {"width": 16}}
    settings |= {
        "devices": 1,
        "self_play": {"lanes": 2, "moves": 8},
        "learn": {"batch": 4, "updates": 2, "return_steps": 3},
        "replay": {"capacity": 512, "start": 0},
    }
    assert main(["train", "dqn-pong", *flags(settings), "--out", str(tmp_path / "run")]) == 0
    run = jz.load(tmp_path / "run")
    frames = run.sample(8)["frames"]
    assert (frames.shape, frames.dtype, run.metrics[-1]["updates"]) == (
        (8, 1, 4, 84, 84),
        np.uint8,
        2,
    )
    capsys.readouterr()
    video = tmp_path / "game.gif"
    main(
        [
            "eval",
            "random",
            "--env",
            "atari:space_invaders",
            "--games",
            "2",
            "--video",
            str(video),
            "--json",
        ]
    )
    [result] = json.loads(capsys.readouterr().out)["results"]
    # Its least score for an invader is 5, which a clipped reward would make 1.
    assert result["mean_return"] >= 20
    assert result["mean_return"] % 2.5 == 0
    assert Image.open(video).n_frames > 100


@pytest.mark.slow
@pytest.mark.parametrize("env", ["catch", "cartpole", "tic-tac-toe"])
def test_a_video_of_a_game_in_jax(env, tmp_path):
    assert (
        main(["eval", "random", "--env", env, "--games", "2", "--video", str(tmp_path / "a.gif")])
        == 0
    )
    assert Image.open(tmp_path / "a.gif").n_frames >= 6


def test_a_gym_game_with_numbered_states_is_one_hot():
    env = jz.make_env("gym:FrozenLake-v1")
    jz.check_env(env)
    with env.running(1, seed=0) as running:
        assert running.games.state.board.tolist() == [[1] + [0] * 15]
    assert jz.play_match(env, random_agent(), None, 8, jax.random.key(0)).mean_return < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train dqn --env gym:Pendulum-v1", "choose a game with Discrete ones"),
        ("train dqn --env gym:CartPole-v9", "Gymnasium cannot make CartPole-v9"),
        ("train dqn --env gym:os:CartPole-v1", "names a module"),
        ("train dqn --env atari:pnog", "did you mean 'atari:pong'"),
        ("train dqn --env mario:9-1", "no level '9-1'"),
        ("train dqn --env gym:CartPole-v1 --seeds 2", "one seed on one host"),
        ("train alphazero --env gym:CartPole-v1", "only MuZero, DQN and PPO play those"),
        ("eval mcts:10 --env gym:CartPole-v1", "it is an emulator"),
        ("eval random --env catch --video a.mp4", "ends in .gif"),
        ("eval random --env pig --video a.gif", "has no picture"),
    ],
)
def test_mistakes_get_one_line(command, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_or_an_old_python_gets_the_command_that_mends_it(monkeypatch):
    with monkeypatch.context() as bare:
        bare.setitem(sys.modules, "ale_py", None)
        bare.setitem(sys.modules, "gymnasium", None)
        with pytest.raises(jz.UserError, match=r"pip install '\.\[atari\]'"):
            jz.make_env("atari:pong")
    monkeypatch.setitem(sys.modules, "pygame", None)
    with (
        jz.make_env("gym:CartPole-v1").running(1, seed=0) as running,
        pytest.raises(jz.UserError, match=r"pip install '\.\[gym\]'"),
    ):
        running.screen()
    monkeypatch.setattr(emulators, "MARIO_PYTHON", (4, 0))
    with pytest.raises(jz.UserError, match=r"python3\.13 -m venv .*\[mario\]"):
        jz.make_env("mario:1-1")


def test_mario_moves_right_and_its_frames_stay_apart():
    """The real emulator redraws one array."""
    pytest.importorskip("gym_super_mario_bros", reason="Mario needs Python 3.13 and its extra")
    with jz.make_env("mario:1-1").running(1, seed=0) as running:
        steps = [running.step(np.zeros(1, int))[1] for _ in range(20)]
    assert len(np.unique([step.observation for step in steps], axis=0)) > 15
    assert sum(step.rewards[0, 0] for step in steps) > 50


@pytest.mark.slow
def test_the_mario_benchmark_on_a_smaller_game():
    small = {
        "env": "gym:CartPole-v1",
        "devices": 1,
        "network": TINY_DQN["network"],
        "self_play": {"lanes": 3, "moves": 4},
    }
    [row] = mario.bench(**small, learn={"updates": 4}, replay={"capacity": 300, "start": 0})
    assert row.ratio == pytest.approx(row.baseline / row.ours)
    assert row.notes["learner_alone"] > 0


def test_a_game_has_no_render_mode_until_its_screen_is_wanted():
    """With one, Lunar Lander keeps particles that slow it down tenfold."""
    env = jz.make_env("gym:CartPole-v1")
    games = env.make(1)
    games.reset(seed=0)
    assert games.envs[0].render_mode is None
    assert env.screen(games).shape == (400, 600, 3)
