"""A user's own game on the command line, and that nothing runs its code unasked."""

import json
from pathlib import Path

import pytest

from tests.support import TINY, flags

GAME = """
from pathlib import Path

import jax.numpy as jnp

from tests.support import Corridor, ExtraTurn

Path("imported").touch()


class Mine(Corridor):
    pass


class Crowd(ExtraTurn):
    num_players = 3

    def init(self, key):
        return super().init(key)._replace(rewards=jnp.zeros(3))

    def step(self, state, action, key):
        return state._replace(player=(state.player + 1) % 3)
"""


@pytest.fixture(autouse=True)
def _game_file(tmp_path):
    (tmp_path / "my game.py").write_text(GAME)


@pytest.mark.slow
def test_a_game_trains_and_loads_when_it_is_named(call):
    env, settings = "--env 'my game.py:Mine'", " ".join(flags(TINY))
    assert json.loads(call("check 'my game.py:Mine' --json")[1])["fits"][0] == "alphazero"
    train = (
        f"train alphazero {env} {settings} --iterations 2 --evaluation.every 2 --out run --resume"
    )
    assert "return/alone" in json.loads(call(f"{train} --json")[1])
    assert call(train)[0] == call(f"resume run --iterations 3 {env}")[0] == 0
    assert "iterations is 3 there, and 2 here" in call(train)[2]

    code, _, err = call("eval run --json")
    assert code == 2
    assert err.endswith(f"run: jaxzero eval run --json {env}\n")
    [row] = json.loads(call(err.partition("run: jaxzero")[2])[1])["results"]
    assert (row["opponent"], row["games"], row["mean_return"]) == (None, 100, 40)
    Path("moves.txt").write_text("222\n")
    answer = json.loads(call(f"analyse run --positions moves.txt --json {env}")[1])
    assert (answer["best"], answer["value"]) == ("2", 10)
    assert call(f"export run --out examples.npz {env}")[:2] == (0, "examples.npz: 128 examples\n")
    assert "plays Mine, not pig" in call("eval run --env pig")[2]


@pytest.mark.parametrize(
    "command", ["eval {}", "resume {}", "train {}/config.toml", "export {} --out x.npz"]
)
@pytest.mark.parametrize("own_parts", ["[]", '["env"]'])
def test_a_stored_run_cannot_name_code_to_run(call, copy, command, own_parts):
    config = (
        (copy / "config.toml").read_text().replace("own_parts = []", f"own_parts = {own_parts}")
    )
    (copy / "config.toml").write_text(config.replace('"tic-tac-toe"', '"my game.py:Mine"'))
    code, _, err = call(command.format(copy))
    assert (code, Path("imported").exists()) == (2, False)
    assert "only if you name it" in err


def test_a_game_for_three_is_sound_and_some_refuse_it_by_name(call):
    assert json.loads(call("check 'my game.py:Crowd' --json")[1])["fits"] == ["alphazero", "ppo"]
    code, _, err = call("train muzero --env 'my game.py:Crowd'")
    assert (code, "MuZero cannot play Crowd: it is a 3-player game" in err) == (2, True)


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (GAME, "game.py:Mien", "did you mean 'Mine'"),
        (GAME, "game.py", "as in game.py:MyGame"),
        (GAME, "gmae.py:Mine", "there is no file gmae.py"),
        (GAME, "no_such_package.games:Mine", "No module named 'no_such_package'"),
        ("x = 1\nx +", "game.py:Mine", "SyntaxError: invalid syntax (game.py, line 2)"),
        ("x = 1\ny", "game.py:Mine", "NameError: name 'y' is not defined (game.py, line 2)"),
        (GAME + "Mine.observe = lambda self, s: 1 if s.board else 0", "game.py:Mine", "be jitted"),
        ("class Mine: pass", "game.py:Mine", "no subclass of jaxzero.Env"),
        ("import jaxzero\nclass Mine(jaxzero.Env): pass", "game.py:Mine", "define init, step"),
    ],
)
def test_a_mistake_in_naming_or_writing_one(call, text, name, words):
    Path("game.py").write_text(text)
    for command in ("check", "train alphazero --env"):
        code, out, err = call(f"{command} {name}")
        assert (code, out, len(err.splitlines())) == (2, "", 1)
        assert words in err
