"""What a run stores, and what is made of it later, says what really happened."""

import json
import shutil
import signal

import jax
import numpy as np
import pytest
import safetensors.numpy

import jaxzero as jz
from tests.support import TINY, Corridor, flags

GAME = """
from tests.support import Corridor

class Mine(Corridor):
    def __init__(self, goal=10, names=("a", "b")):
        self.goal = goal
"""
OWN = TINY | {"iterations": 3, "evaluation": {"every": 0}, "cpu_devices": 1}


class Goal(Corridor):
    def __init__(self, goal=10, table=None):
        self.goal = goal


@pytest.mark.slow
def test_a_game_made_with_other_arguments_is_refused(tmp_path):
    table = np.arange(1000)
    options = OWN | {"out": tmp_path, "progress": False}
    run = jz.train("alphazero", env=Goal(50, table), **options)
    for use in (
        lambda game: jz.load(tmp_path, env=game),
        lambda game: jz.resume(tmp_path, env=game),
        lambda game: jz.resume(tmp_path, jz.alphazero(game, run.config)),
        lambda game: jz.train("alphazero", env=game, resume=True, **options),
        lambda game: jz.tournament([tmp_path, "random"], env=game),
    ):
        with pytest.raises(jz.UserError, match=r"plays Goal\(goal=50\), not Goal\(goal=10\)"):
            use(Goal(table=table))
    with pytest.raises(jz.UserError, match="table="):
        jz.load(tmp_path, env=Goal(50, np.where(table == 500, 0, table)))
    assert jz.load(tmp_path, env=Goal(table=table.copy(), goal=50)).finished


@pytest.mark.slow
def test_the_printed_command_resumes_with_the_games_arguments(call, tmp_path, monkeypatch):
    (tmp_path / "game.py").write_text(GAME)
    with monkeypatch.context() as patch:
        patch.setattr(
            "jaxzero.training.launch.log_devices", lambda *_: signal.raise_signal(signal.SIGUSR1)
        )
        code, _, err = call(
            f"train alphazero --env 'game.py:Mine(goal=50)' --out run {' '.join(flags(OWN))}"
        )
    printed = err.rpartition("To go on: jaxzero ")[2].strip()
    assert (code, printed) == (75, "resume run --env 'game.py:Mine(goal=50)'")
    assert "not Mine(goal=10)" in call("resume run --env game.py:Mine")[2]
    assert json.loads(call(f"{printed} --json")[1])["finished"]


@pytest.mark.parametrize("arguments", ["(50)", "(goal=open('x'))", "(goal=1", "(**{})", "()()"])
def test_a_games_arguments_are_plain_named_values(arguments):
    with pytest.raises(jz.UserError, match="cannot read the arguments"):
        jz.make_env(f"tests.support:Corridor{arguments}")


@pytest.mark.parametrize("algorithm", ["alphazero", "muzero", "dqn"])
def test_an_instance_gets_the_settings_that_its_name_does(algorithm):
    built = jz.make_algorithm(algorithm, env=(game := Corridor()))
    assert built.env is game
    assert built.config == jz.make_algorithm(algorithm, env="tests.support:Corridor").config
    with pytest.raises(jz.UserError, match=r"an instance as in MyGame\(\)"):
        jz.make_algorithm(algorithm, env=Corridor)


def edit(folder, old, new):
    text = (folder / "config.toml").read_text()
    assert old in text
    (folder / "config.toml").write_text(text.replace(old, new))


@pytest.mark.slow
def test_an_edited_setting_holds_from_its_iteration_on(copy, tiny_run, tmp_path, caplog):
    old = tiny_run.config.optimizer.learning_rate
    edit(copy, f"\nlearning_rate = {old}", "\nlearning_rate = 0.5")
    jz.load(copy).export(tmp_path / "before.safetensors")
    jz.resume(copy, iterations=6, progress=False)
    assert f"iteration 4 with changed settings: optimizer.learning_rate is {old}" in caplog.text
    names = [f"{copy}@2", f"{copy}@4", tmp_path / "before.safetensors", f"{copy}@6", copy]
    rates = [jz.load(name).config.optimizer.learning_rate for name in names]
    assert rates == [old, old, old, 0.5, 0.5]


def test_curves_pool_only_seeds_of_one_config(copy, tiny_run):
    assert np.isnan(jz.curves([copy, copy])["loss"].low).all()
    edit(copy, "seed = 0", "seed = 1")
    assert np.isfinite(jz.curves([tiny_run, copy])["loss"].low).all()
    edit(copy, "lanes = 8", "lanes = 16")
    with pytest.raises(jz.UserError, match=r"not seeds of one config: self_play\.lanes is 8"):
        jz.curves([tiny_run, copy])


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
@pytest.mark.parametrize("kind", ["export", "snapshot"])
def test_weights_whose_last_bytes_are_lost_are_refused(kind, filler, copy):
    file, name = copy / "snapshots" / "4.safetensors", f"{copy}@4"
    if kind == "export":
        jz.load(copy).export(file := (name := copy / "weights.safetensors"))
    file.write_bytes(file.read_bytes()[:-64] + 64 * filler)
    with pytest.raises(jz.UserError, match="is damaged"):
        jz.load(name).agent()


def test_weights_with_no_checksum_must_still_be_finite(tiny_run, tmp_path):
    tiny_run.export(file := tmp_path / "weights.safetensors")
    with safetensors.safe_open(file, "numpy") as opened:
        metadata = {name: opened.metadata()[name] for name in ("config", "totals")}
    broken = jax.tree.map(lambda x: x * np.nan, safetensors.numpy.load_file(file))
    safetensors.numpy.save_file(broken, shutil.copy(file, tmp_path / "old.safetensors"), metadata)
    with pytest.raises(jz.UserError, match="not finite"):
        jz.load(tmp_path / "old.safetensors").agent()
