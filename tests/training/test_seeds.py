"""Several seeds at once, and their curves."""

import json
import shutil
import signal

import jax
import numpy as np
import pytest
import scipy.stats

import jaxzero as jz
from benchmarks.kill_and_resume import untimed
from jaxzero.storage.checkpoints import Checkpoints
from tests.support import TINY_RUN, assert_same


def train(out, **changes):
    return jz.train("tic-tac-toe", out=out, progress=False, **TINY_RUN | {"seeds": 2} | changes)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return train(tmp_path_factory.mktemp("seeds"))


def test_each_seed_is_an_ordinary_run_like_one_trained_alone(runs, tiny_run):
    first, second = (jz.load(run.path) for run in runs)
    assert [(run.path.name, run.config.seed) for run in runs] == [("seed-0", 0), ("seed-1", 1)]
    assert (first.config, first.snapshots, second.finished) == (tiny_run.config, [2, 4], True)
    assert first.metrics[-1].keys() == tiny_run.metrics[-1].keys()
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), first.params, tiny_run.params
    )
    assert first.metrics[-1]["loss"] != second.metrics[-1]["loss"]


def test_seeds_resume_bit_for_bit_from_different_checkpoints(runs, tmp_path):
    """As a kill between their saves would leave them."""

    def stop(line):
        if (line["iteration"], line["seed"]) == (1, 1):
            signal.raise_signal(signal.SIGUSR1)

    assert [len(run.metrics) for run in train(tmp_path, resume=True, on_iteration=stop)] == [2, 2]
    shutil.rmtree(tmp_path / "seed-1" / "checkpoints")
    (tmp_path / "seed-1" / ".unsaved").touch()
    for resumed, whole in zip(jz.resume(tmp_path, progress=False), runs, strict=True):
        assert_same(resumed.state, whole.state)
        assert untimed(resumed) == untimed(whole)
    assert {run.finished for run in train(tmp_path, resume=True)} == {True}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "already holds a run"),
        ({"seeds": None, "resume": True}, "already holds a run"),
        ({"resume": True, "discount": 0.5}, "discount is 1.0 there, and 0.5 here"),
        ({"resume": True, "discount": 0.5, "seed": 7}, "holds another run"),
    ],
)
def test_a_folder_of_seeds_is_not_trained_over(runs, changes, message):
    with pytest.raises(jz.UserError, match=message):
        train(runs[0].path.parent, **changes)
    with pytest.raises(jz.UserError, match="several seeds; name one"):
        jz.load(runs[0].path.parent)


def test_a_seed_that_diverges_drops_out_alone(runs, tmp_path, caplog):
    folder = shutil.copytree(runs[0].path.parent, tmp_path / "seeds")
    state = jax.device_get(runs[0].state)
    ruined = state.shared._replace(latest=jax.tree.map(lambda x: x * np.nan, state.shared.latest))
    checkpoints = Checkpoints(folder / "seed-0" / "checkpoints")
    totals = checkpoints.newest().totals
    shutil.rmtree(checkpoints.path)
    checkpoints.save(state._replace(shared=ruined), totals)
    with pytest.raises(jz.DivergedError, match=r"iteration 5 of .*seed-0, .* 4 is kept"):
        jz.resume(folder, iterations=6, progress=False)
    assert [len(jz.load(folder / f"seed-{n}").metrics) for n in (0, 1)] == [4, 6]
    assert "the other seeds go on" in caplog.text


def test_curves_are_means_with_students_interval(runs, copy, tmp_path):
    lines = (copy / "metrics.jsonl").read_text().splitlines()[:3]
    changed = [json.loads(line) | {"loss": n} for n, line in enumerate(lines)]
    text = "".join(json.dumps(line) + "\r\n" for line in changed)
    (copy / "metrics.jsonl").write_text(text, encoding="utf-8-sig")  # As Notepad may save it.
    curves = jz.curves([runs[0].path.parent, copy])
    losses = [runs[0].metrics[2]["loss"], runs[1].metrics[2]["loss"], 2]
    iteration, mean, low, high = curves["loss"]
    assert (iteration.tolist(), curves["score/random"].iteration.tolist()) == ([1, 2, 3], [2])
    assert mean[2] == pytest.approx(np.mean(losses))
    assert (low[2], high[2]) == pytest.approx(
        scipy.stats.ttest_1samp(losses, 0).confidence_interval()
    )
    assert np.isnan(jz.curves(runs[0])["loss"].low).all()
    assert len(curves.plot(tmp_path / "curves.png").axes) == 3
    with pytest.raises(jz.UserError, match="did you mean 'loss'"):
        curves["los"]
