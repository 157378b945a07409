"""A sweep trains a run for each value of some float settings, in one program."""

import shutil

import jax
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.training.devices import make_mesh, sweep_groups
from tests.support import TIC_TAC_TOE, TINY_CFR, TINY_DQN, TINY_MUZERO, TINY_RUN, assert_same
from tests.training.bandit import Bandit, make, plain, resume, train

RATES = {"rate": [0.125, 0.5]}


def assert_close(first, second, tolerance=1e-6):
    def compare(a, b):
        np.testing.assert_allclose(np.float64(a), np.float64(b), atol=tolerance)

    jax.tree.map(compare, plain(first), plain(second))


@pytest.mark.parametrize("devices", [1, 2])
def test_each_run_of_a_grid_equals_that_run_trained_alone(devices, tmp_path):
    lines, grid = [], RATES | {"scale": [1, "2e0"]}
    runs = train(tmp_path, sweep=grid, seeds=2, devices=devices, on_iteration=lines.append)
    assert [str(run.path.relative_to(tmp_path)) for run in runs] == [
        f"rate={rate},scale={scale}/seed-{seed}"
        for rate in RATES["rate"]
        for scale in ("1", "2e0")
        for seed in (0, 1)
    ]
    assert [(line["rate"], line["scale"], line["seed"]) for line in lines[:8]] == [
        (run.config.rate, run.config.scale, run.config.seed) for run in runs
    ]
    for index, rate, scale, seed in [(1, 0.125, 1.0, 1), (6, 0.5, 2.0, 0)]:
        alone = train(tmp_path / str(index), rate=rate, scale=scale, seed=seed, devices=devices)
        swept = jz.load(runs[index].path, make)
        assert swept.config == alone.config
        assert_close(swept.state, alone.state)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "settings", "name", "devices"),
    [
        ("tic-tac-toe", TINY_RUN, "optimizer.learning_rate", 1),
        ("tic-tac-toe", TINY_RUN | {"optimizer": {}}, "optimizer.muon_learning_rate", 2),
        ("muzero-tic-tac-toe", TINY_MUZERO, "optimizer.learning_rate", 1),
        ("dqn-cartpole", TINY_DQN | {"optimizer": {"name": "adamw"}}, "optimizer.learning_rate", 1),
        ("deep-cfr-kuhn", TINY_CFR, "advantage.optimizer.learning_rate", 1),
    ],
    ids=["adam", "muon", "muzero", "dqn", "deep-cfr"],
)
def test_a_built_in_algorithm_is_swept(preset, settings, name, devices, tmp_path):
    settings = settings | {"iterations": 3, "devices": devices, "progress": False}
    low, high = jz.train(preset, out=tmp_path / "sweep", sweep={name: [1e-3, 4e-3]}, **settings)
    alone = jz.train(high.path / "config.toml", out=tmp_path / "alone", progress=False)
    assert high.totals["updates"] > 0
    assert_close(high.params, alone.params, 2e-4)
    with pytest.raises(AssertionError):
        assert_close(low.params, alone.params, 2e-4)


@pytest.mark.slow
def test_runs_divided_among_the_cores_are_saved_and_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxzero.storage.streaming.CHUNK_BYTES", 2**12)  # The ring is streamed.
    monkeypatch.setattr("jaxzero.training.devices.core_count", lambda: 3)
    assert sweep_groups(jz.RunConfig(), make_mesh(jz.RunConfig()), 4) == 2
    sweep = {"optimizer.learning_rate": [1e-3, 4e-3]}
    settings = TINY_RUN | {"sweep": sweep, "seeds": 2, "progress": False}
    divided = jz.train("tic-tac-toe", out=tmp_path / "divided", **settings)
    together = jz.train("tic-tac-toe", out=tmp_path / "together", devices=1, **settings)
    for ours, theirs in zip(divided, together, strict=True):
        assert_close(ours.params, theirs.params, 2e-4)
        assert_same(*(run.state.lanes.ring.newest(20)["observation"] for run in (ours, theirs)))
    for last in shutil.copytree(tmp_path / "divided", tmp_path / "copy").rglob("checkpoints/4"):
        shutil.rmtree(last)
    resumed = jz.resume(tmp_path / "copy", progress=False)
    assert_same([run.state for run in resumed], [run.state for run in divided])


def test_the_phases_are_traced_once_for_all_values(tmp_path, monkeypatch):
    traced, learn = [], Bandit.learn

    def watched(self, state, axis_name):
        traced.append(isinstance(self.config.rate, jax.core.Tracer))
        return learn(self, state, axis_name)

    monkeypatch.setattr(Bandit, "learn", watched)
    train(tmp_path / "two", sweep=RATES)
    for_two = len(traced)
    train(tmp_path / "five", sweep={"rate": np.linspace(0.1, 0.5, 5)})
    assert (traced.count(True), len(traced)) == (2, 2 * for_two)


def test_a_sweep_continues_together_and_each_run_alone(tmp_path):
    def stop(iteration):
        if iteration.metrics["iteration"] == 8 * iteration.config.rate:
            iteration.stop()

    whole = train(tmp_path / "whole", sweep=RATES, noise=2.0, iterations=6)
    out = tmp_path / "parts"
    stopped = train(out, sweep=RATES, noise=2.0, iterations=6, callbacks=[stop])
    assert [len(run.metrics) for run in stopped] == [1, 4]
    with pytest.raises(jz.UserError, match="already holds a run"):
        train(out, sweep=RATES)
    with pytest.raises(jz.UserError, match=r"noise is 2\.0 there"):
        train(out, sweep=RATES, resume=True, iterations=6, noise=3.0)
    resumed = train(out, sweep={"rate": ["1.25e-1", 0.5]}, resume=True, iterations=6)
    assert [run.path for run in resumed] == [run.path for run in stopped]
    assert_same(plain([run.state for run in resumed]), plain([run.state for run in whole]))
    with pytest.raises(jz.UserError, match="rate: this folder sweeps it"):
        resume(out, iterations=7, rate=0.3)
    longer, alone = resume(out, iterations=7), resume(whole[1].path, iterations=7)
    assert [(run.config.rate, len(run.metrics)) for run in longer] == [(0.125, 7), (0.5, 7)]
    assert_close(longer[1].state, alone.state)


def test_a_new_value_joins_a_sweep_with_its_stored_settings(tmp_path):
    train(tmp_path, sweep={"rate": [0.5]}, noise=2.0)
    runs = train(tmp_path, sweep=RATES, resume=True)
    assert [(run.finished, run.config.noise) for run in runs] == [(True, 2.0)] * 2


@pytest.mark.slow
def test_each_run_plays_its_matches_with_its_own_settings(tmp_path):
    matches = {"evaluation": {"every": 4, "games": 64}}
    runs = train(tmp_path / "sweep", sweep={"sharpness": [1.0, -1.0]}, **matches)
    alone = train(tmp_path / "alone", sharpness=-1.0, **matches)
    first, second, wanted = (run.metrics[-1]["score/random"] for run in [*runs, alone])
    assert first != second == wanted


def test_a_value_that_diverges_is_a_result_unless_all_do(tmp_path, caplog):
    bad, good = train(tmp_path / "some", sweep={"rate": [1e30, 0.5]})
    assert [(run.finished, len(run.metrics)) for run in (bad, good)] == [(False, 1), (True, 4)]
    assert [(run.path / "diverged.txt").exists() for run in (bad, good)] == [True, False]
    assert "iteration 2 of" in caplog.text
    with pytest.raises(jz.DivergedError, match=r"rate=1e\+30.*rate=1e\+31"):
        train(tmp_path / "all", sweep={"rate": [1e30, 1e31]})


@pytest.mark.slow
def test_a_run_that_left_nothing_does_not_hold_up_a_sweeps_tournament_or_report(tmp_path, caplog):
    rates = {"optimizer.learning_rate": [0.001, 0.002, 0.003]}
    *kept, lost = jz.train("tic-tac-toe", sweep=rates, out=tmp_path / "sweep", **TINY_RUN)
    shutil.rmtree(lost.path / "checkpoints")
    (lost.path / "metrics.jsonl").write_text("")
    ratings = jz.tournament(tmp_path / "sweep", games=2, simulations=0).ratings
    assert {rating.run for rating in ratings} == {str(run.path) for run in kept}
    assert jz.report(tmp_path / "sweep", tmp_path / "report.html", games=0).exists()
    assert "has no checkpoint" in caplog.text
    assert "has no metrics" in caplog.text


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"clip": [0.0, 1.0]}, r"^clip: .* branches on it .*bandit\.py, line \d+.* separately$"),
        ({"clip": [1.0, 2.0], "rate": [0.1, 0.2]}, "^clip: it cannot be swept"),
        ({"rate": [0.1, 0.2], "clip": [1.0, 2.0]}, "^clip: it cannot be swept"),
        ({"size": [9, 10]}, "^size: only a float setting can be swept"),
        ({"minutes": [1, 2]}, "^minutes: all runs of a sweep share"),
        ({"rat": [1, 2]}, "did you mean 'rate'"),
        ({"rate": 0.1}, "needs a list of numbers"),
        ({"rate": [0.1, "../high"]}, "is not a number"),
        ({"rate": [0.1, "1e-1"]}, "each value only once"),
        ({"rate": []}, "at least one value"),
        ({"rate": [np.nan]}, "^rate: "),
        ({"rate": range(17), "noise": range(16)}, "272 runs, and the limit is 256"),
        ({}, "give a dict of values"),
    ],
)
def test_a_sweep_that_cannot_run_leaves_no_folder(sweep, message, tmp_path):
    with pytest.raises(jz.UserError, match=message):
        train(tmp_path / "sweep", sweep=sweep)
    assert not (tmp_path / "sweep").exists()


def test_folders_of_different_sweeps_do_not_resume_together(tmp_path):
    train(tmp_path, sweep={"rate": [0.5]}, iterations=1)
    with pytest.raises(jz.UserError, match="already holds a run"):
        train(tmp_path, resume=True)
    train(tmp_path / "size=10", size=10, iterations=1)
    with pytest.raises(jz.UserError, match="not one sweep of float settings; resume each"):
        resume(tmp_path, iterations=2)


def test_an_algorithm_that_is_already_built_is_refused(tmp_path):
    with pytest.raises(jz.UserError, match=r"already built; pass its class, or a function make"):
        jz.train(Bandit(TIC_TAC_TOE), out=tmp_path, sweep=RATES, iterations=1)
