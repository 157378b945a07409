"""`train(..., resume=True)` continues a run with its stored settings, and refuses another run."""

import dataclasses
import shutil
import signal
from pathlib import Path

import jax
import pytest

import jaxzero as jz
from jaxzero.algorithms.presets import PRESETS
from jaxzero.cli.main import main
from jaxzero.runs import recipes
from jaxzero.runs.recipes import Recipe
from jaxzero.storage.folder import RunFolder
from jaxzero.training.continuing import continued_algorithm
from tests.support import TINY_RUN, assert_same

STORED = Path(__file__).parents[1] / "stored"
NOTICE = "continues with its stored settings"


def train(source, out, **options):
    return jz.train(source, out=out, resume=True, progress=False, **options)


def unstarted(preset, out, **settings):
    """A run that was killed before its first iteration, and so has only its config."""
    algorithm = jz.make_algorithm(preset, **settings)
    RunFolder(out).write_config(algorithm.config, algorithm)
    return algorithm.config


@pytest.mark.slow
def test_a_run_goes_on_unchanged_after_its_preset_is_retuned(
    tiny_run, tmp_path, monkeypatch, caplog
):
    def stop(line):
        if line["iteration"] == 1:
            signal.raise_signal(signal.SIGUSR1)

    today = PRESETS["tic-tac-toe"]
    older = Recipe.named("tic-tac-toe").changed(TINY_RUN).config()
    with monkeypatch.context() as patch:
        patch.setitem(PRESETS, "tic-tac-toe", today._replace(settings=dataclasses.asdict(older)))
        assert not train("tic-tac-toe", tmp_path, on_iteration=stop).finished
    assert NOTICE not in caplog.text
    run = train("tic-tac-toe", tmp_path)
    assert [NOTICE in record.message for record in caplog.records].count(True) == 1
    assert (run.finished, run.config) == (True, tiny_run.config)
    assert_same(run.state, tiny_run.state)


def test_the_same_command_continues_without_a_notice(copy, caplog):
    assert train("tic-tac-toe", copy, **TINY_RUN).finished
    assert NOTICE not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "preset"),
    [
        ("alphazero-1", "tic-tac-toe"),
        ("muzero-1", "muzero-tic-tac-toe"),
        ("dqn-1", "dqn"),
        ("deep-cfr-1", "deep-cfr-leduc"),
    ],
)
def test_a_released_run_goes_on_with_its_stored_settings(name, preset, tmp_path, caplog):
    folder = RunFolder(shutil.copytree(STORED / name, tmp_path / "run"))
    text = folder.config_file.read_text()
    folder.config_file.write_text(text.replace("\niterations = 4\n", "\niterations = 5\n"))
    before = jz.load(folder.path)
    lines = before.metrics
    assert main(["train", preset, "--out", str(folder.path), "--resume"]) == 0
    after = jz.load(folder.path)
    assert after.config == before.config.replace(devices=None)  # The command chooses the devices.
    assert (after.metrics[:4], len(after.metrics)) == (lines, 5)
    assert NOTICE in caplog.text


@pytest.mark.slow
def test_seeds_go_on_and_a_new_one_gets_their_settings(tmp_path):
    stored = unstarted(
        "tic-tac-toe", tmp_path / "seed-0", **TINY_RUN | {"evaluation": {"every": 0}}
    )
    runs = train("tic-tac-toe", tmp_path, seeds=2)
    assert [run.config for run in runs] == [stored, stored.replace(seed=1)]
    assert all(run.finished for run in runs)


@pytest.mark.parametrize("began_on_gpu", [False, True])
def test_an_untuned_run_keeps_its_sizes_on_another_device(began_on_gpu, tmp_path, monkeypatch):
    preset = "alphazero-accelerator" if began_on_gpu else "alphazero"
    stored = unstarted(preset, tmp_path, env="tic-tac-toe")
    if not began_on_gpu:
        monkeypatch.setattr(recipes, "may_have_accelerator", lambda: True)
        monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    recipe = Recipe.named("alphazero").changed({"env": "tic-tac-toe"})
    assert recipe.build().config.self_play.lanes != stored.self_play.lanes
    assert continued_algorithm(recipe, RunFolder(tmp_path), any_seed=False).config == stored


@pytest.mark.parametrize(
    ("source", "settings", "reason"),
    [
        ("muzero-tic-tac-toe", {}, "it is AlphaZero there, and MuZero here"),
        ("connect-four", {}, "env is 'tic-tac-toe' there, and 'connect-four' here"),
        ("alphazero", {"env": "pig"}, "env is 'tic-tac-toe' there, and 'pig' here"),
        ("tic-tac-toe", {"self_play": {"lanes": 128}}, "self_play.lanes is 8 there, and 128 here"),
        ("tic-tac-toe", {"iterations": 5}, "iterations is 4 there, and 5 here"),
        ("tic-tac-toe", {"seed": 1}, "seed is 0 there, and 1 here"),
        ("mine.toml", {}, "discount is 1.0 there, and 0.5 here"),
    ],
)
def test_another_run_is_refused(copy, tmp_path, monkeypatch, source, settings, reason):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text('preset = "tic-tac-toe"\ndiscount = 0.5\n')
    before = RunFolder(copy).config_file.read_text()
    with pytest.raises(jz.UserError, match=f"holds another run: {reason}"):
        train(source, copy, **settings)
    assert RunFolder(copy).config_file.read_text() == before


@pytest.mark.parametrize(
    ("began", "asked"), [("dqn-catch", "rainbow"), ("tic-tac-toe", "tic-tac-toe-accelerator")]
)
def test_a_run_of_another_preset_is_refused(began, asked, tmp_path):
    unstarted(began, tmp_path, iterations=3)
    with pytest.raises(jz.UserError, match=f"the settings of the preset {began};"):
        train(asked, tmp_path)
