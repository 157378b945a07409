"""A user's own bot is an agent everywhere, and a stored run never imports it unasked."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxzero as jz
from tests.support import TIC_TAC_TOE

BOTS = """
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxzero as jz

Path("bots-imported").touch()


def lowest(timestep):
    assert isinstance(timestep.observation, np.ndarray) and timestep.legal.shape == (9,)
    return np.flatnonzero(timestep.legal)[0]


def annotated(position: jz.TimeStep):
    return lowest(position)


def batched(choose):
    def act(params, carry, key, now):
        return jz.Decision(choose(now), now.legal / 9, jnp.zeros(len(now.legal))), carry

    return jz.Agent(jax.jit(act))


agent = batched(lambda now: now.legal.argmax(axis=1))
makes_agent = lambda env: agent
makes_function = lambda game: lambda position: lowest(position)
"""


@pytest.fixture(autouse=True)
def _bots_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bots.py").write_text(BOTS)


@pytest.mark.parametrize("name", ["lowest", "annotated", "agent", "makes_agent", "makes_function"])
def test_each_form_of_bot_plays_its_moves(call, name):
    Path("moves.txt").write_text("12\n21436\n")
    out = call(f"analyse bots.py:{name} --env tic-tac-toe --positions moves.txt --json")[1]
    assert [json.loads(line)["best"] for line in out.splitlines()] == ["3", "5"]


def test_bots_meet_in_a_tournament():
    names = ["bots.py:lowest", "bots.py:agent"]
    [match] = jz.tournament(names, env=TIC_TAC_TOE, games=4, opening_moves=0).matches.values()
    np.testing.assert_equal([seat.wins for seat in match.by_seat], [2, 0])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("bad = lambda timestep: 0", "chose the illegal action 0"),
        ("bad = lambda timestep: -1", "chose the illegal action -1"),
        ("bad = lambda timestep: 2**32 + 4", "chose the illegal action 4294967300"),
        ("bad = lambda timestep: 10**30", "return one action as an int"),
        ("bad = lambda timestep: 1.0", "returned a value of type float"),
        ("bad = lambda timestep: None", "returned None"),
        ("bad = lambda timestep: [1, [2]]", "returned a value of type list"),
        ("bad = lambda timestep: 1 / 0", "ZeroDivisionError: division by zero (bots.py, line "),
        ("bad = lambda position: position.legal", "must call its parameter `timestep`"),
        ("bad = lambda env: 3", "was called with the env, and returned a value of type int"),
        ("bad = batched(lambda now: 0 * now.moves + 9)", "chose the illegal action 9"),
        ("bad = batched(lambda now: now.legal)", "chose actions of type bool"),
        ("bad = jz.Agent(lambda *arguments: 3)", "return a pair of a jaxzero.Decision"),
    ],
)
def test_a_faulty_bot_is_named_in_one_line(call, code, words):
    Path("bots.py").write_text(f"{BOTS}\n{code}\n")
    exit_code, out, err = call("eval random --env tic-tac-toe --opponent bots.py:bad --games 4")
    assert (exit_code, out, len(err.splitlines())) == (2, "", 1)
    assert "the bot bots.py:bad " in err
    assert words in err


@pytest.mark.usefixtures("mine")
def test_a_stored_run_cannot_name_a_bot_to_run(call):
    train = "train mine.py:make --env tic-tac-toe --out run --resume --iterations 2"
    opponents = "--evaluation.opponents bots.py:lowest"
    out = call(f"{train} --evaluation.every 1 --evaluation.games 2 {opponents} --json")[1]
    assert json.loads(out)["score/bots.py:lowest"] == 0.5
    Path("bots-imported").unlink()
    Path("bots.py").write_text(BOTS + "# An edited file is run again.")
    resume = "resume run --iterations 3 --algorithm mine.py:make"
    for command in (train, resume):
        code, _, err = call(command)
        assert (code, "opponents again with --evaluation.opponents" in err) == (2, True)
    run = jz.load("run", "mine.py:make")
    with pytest.raises(jz.UserError, match="only if you name it"):
        jz.train(run.algorithm, out="again")
    assert not Path("bots-imported").exists()
    assert call(f"{train} {opponents}")[0] == call(f"{resume} {opponents}")[0] == 0


def test_the_config_file_of_a_run_cannot_name_a_bot_to_run(call, copy):
    file = copy / "config.toml"
    file.write_text(file.read_text().replace('"minimax:1"', '"bots.py:lowest"'))
    for command in (f"train {file}", f"resume {copy} --iterations 5"):
        assert "only if you name it" in call(command)[2]
    assert not Path("bots-imported").exists()
