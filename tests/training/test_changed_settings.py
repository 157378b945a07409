"""`resume` continues a run with changed settings, or refuses them and writes nothing."""

import shutil
from pathlib import Path

import pytest

import jaxzero as jz
from tests.support import TIC_TAC_TOE
from tests.training.bandit import Bandit, BanditConfig, files_of, make, resume, train

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return train(tmp_path_factory.mktemp("bandit") / "run", snapshot_every=2)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "run")


def test_a_change_holds_from_its_iteration_on(folder, original, tmp_path, caplog):
    run = resume(folder, iterations=6, rate=0.0)
    assert "iteration 4 with changed settings: rate is 0.1 before, and 0.0 now" in caplog.text
    assert (run.params["preferences"] == original.params["preferences"]).all()
    jz.load(f"{folder}@4", make).export(file := tmp_path / "early.safetensors")
    names = [f"{folder}@4", file, f"{folder}@6", folder]
    assert [jz.load(name, make).config.rate for name in names] == [0.1, 0.1, 0.0, 0.0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 12, "rate": 0.5}, "^size: the checkpoint .* does not fit the new value"),
        ({"seed": 1}, "^seed: .* no effect"),
        ({"init_from": "connect-four"}, "^init_from: .* no effect"),
        ({"scale": 2.0, "rate": 0.5}, "^scale: .* no effect"),
        ({"env": "connect-four"}, "plays tic-tac-toe, not connect-four"),
        ({"rate": 0.5, "iterations": 4}, "^rate: .* has spent its budget"),
        ({"rat": 0.5}, "did you mean 'rate'"),
        ({"rate": "high"}, "^rate: "),
    ],
)
def test_a_change_that_cannot_work_is_refused_before_anything_is_written(folder, changes, message):
    before = files_of(folder)
    with pytest.raises(jz.UserError, match=message):
        resume(folder, **{"iterations": 6} | changes)
    assert files_of(folder) == before


def test_an_instance_must_agree_with_the_changes(folder):
    def built(**settings):
        return Bandit(TIC_TAC_TOE, BanditConfig(**settings))

    for algorithm, changes in [(built(), {"rate": 0.5}), (built(rate=0.5), {})]:
        with pytest.raises(jz.UserError, match=r"differs .* rate is"):
            jz.resume(folder, algorithm, iterations=6, **changes)
    with pytest.raises(jz.UserError, match=r"^size: the checkpoint"):
        jz.resume(folder, built(size=12), iterations=6, size=12)
    assert jz.resume(folder, built(rate=0.5), iterations=6, rate=0.5, progress=False).finished
    assert jz.load(folder, make).config.rate == 0.5


def test_every_seed_takes_the_change(tmp_path):
    train(tmp_path, seeds=2)
    resume(tmp_path, iterations=5, noise=0.0)
    configs = [jz.load(tmp_path / f"seed-{seed}", make).config for seed in (0, 1)]
    assert [(config.seed, config.noise) for config in configs] == [(0, 0.0), (1, 0.0)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": {"width": 8}}, "network.width: the checkpoint"),
        ({"replay": {"initial_window": 0.5}}, "replay.initial_window: .* no effect"),
    ],
)
def test_a_built_in_algorithms_setting_is_named(copy, changes, message):
    with pytest.raises(jz.UserError, match=message):
        jz.resume(copy, iterations=6, **changes)


@pytest.mark.slow
def test_a_run_of_format_1_keeps_the_settings_of_its_snapshots(tmp_path):
    folder = shutil.copytree(STORED / "dqn-1", tmp_path / "run")
    old = jz.load(folder).config.optimizer.learning_rate
    jz.resume(folder, iterations=6, optimizer={"learning_rate": 0.25}, progress=False)
    rates = [jz.load(f"{folder}@{n}").config.optimizer.learning_rate for n in (4, 6)]
    assert rates == [old, 0.25]


def test_a_stored_opponents_code_runs_only_if_it_is_named_again(folder, tmp_path):
    mark, bot = tmp_path / "imported", tmp_path / "bot.py"
    bot.write_text(f"open({str(mark)!r}, 'w')\nplay = lambda timestep: timestep.legal.argmax()\n")
    text = (folder / "config.toml").read_text().replace('"random"', f'"{bot}:play"')
    (folder / "config.toml").write_text(text.replace("\nevery = 0", "\nevery = 5"))
    for go_on in (lambda: resume(folder, iterations=5), lambda: train(folder, resume=True)):
        with pytest.raises(jz.UserError, match="code runs only if you name it"):
            go_on()
    assert not mark.exists()
    run = resume(folder, iterations=5, evaluation={"opponents": [f"{bot}:play"], "games": 2})
    assert f"score/{bot}:play" in run.metrics[-1]
