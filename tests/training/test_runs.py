import dataclasses
import json
import os
import signal
import tomllib

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import jaxzero as jz
from benchmarks.kill_and_resume import untimed
from jaxzero.algorithms.collectives import Tally
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Totals
from tests.support import TINY_RUN, ExtraTurn, assert_same, tiny


def train(out, source="tic-tac-toe", **changes):
    return jz.train(source, out=out, progress=False, **TINY_RUN | changes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_iteration_has_its_line(tiny_run):
    lines = tiny_run.metrics
    assert [(line["iteration"], line["env_steps"]) for line in lines] == [
        (n, 48 * n) for n in (1, 2, 3, 4)
    ]
    assert ["score/minimax:1" in line for line in lines] == [False, True, False, True]
    assert np.all(np.diff([line["seconds"] for line in lines]) > 0)
    names = ["updates", "self_play_seconds", "learn_seconds", "positions_per_second", "value_loss"]
    names += [f"{of}game_length_{s}" for of in ("", "run_") for s in ("min", "mean", "max", "std")]
    assert all(lines[-1][name] > 0 for name in names)


def test_tensorboard_has_the_same_numbers(tiny_run):
    [file] = RunFolder(tiny_run.path).tensorboard.iterdir()
    data, losses = file.read_bytes(), []
    while data:  # A record is its length, a checksum, an event, and another checksum.
        end = 12 + int.from_bytes(data[:8], "little")
        values = Event.FromString(data[12:end]).summary.value
        losses += [value.simple_value for value in values if value.tag == "loss"]
        data = data[end + 4 :]
    assert losses == pytest.approx([line["loss"] for line in tiny_run.metrics])


def test_statistics_match_numpy_and_counters_do_not_overflow():
    totals, batches = Totals(env_steps=2**31 - 1), [[], [5, 9, 7], [], [30, 6]]
    for batch in map(np.array, batches):
        extremes = min(batch, default=np.inf), max(batch, default=-np.inf)
        lengths = Tally(len(batch), batch.sum(), np.square(batch).sum(), *extremes)
        line = totals.add({"env_steps": np.int32(1), "updates": np.int32(0), "length": lengths})
        json.dumps([line, dataclasses.asdict(totals)], allow_nan=False)
    assert line["env_steps"] == 2**31 + 3
    for name in ("min", "mean", "max", "std"):
        assert line[f"length_{name}"] == pytest.approx(getattr(np, name)([30, 6]))
        assert line[f"run_length_{name}"] == pytest.approx(getattr(np, name)([5, 9, 7, 30, 6]))


def test_sums_stay_exact_past_what_float32_can_count():
    totals = Totals(tallies={"length": [2.0**24, 2.0**24, 2.0**24, 1, 1]})
    one = Tally(*np.ones(5, np.float32))
    for _ in range(3):
        totals.add({"env_steps": np.int32(1), "updates": np.int32(0), "length": one})
    assert totals.tallies["length"][:3] == [2**24 + 3] * 3


def test_a_loaded_run_answers_and_plots(tiny_run, tmp_path):
    run = jz.load(tiny_run.path)
    assert run.config == tiny_run.config == jz.make_algorithm(run.path / "config.toml").config
    assert tomllib.loads((run.path / "config.toml").read_text())["run"]["format"] == 2
    assert_same(run.params, run.state.shared.params)
    answer = run.analyse("1425", simulations=50)
    assert (answer.best, answer.value, answer.policy.argmax()) == ("3", 1, 2)
    assert run.analyse("5", simulations=50).tree.node_visits[0] == 51
    assert len(run.plot(tmp_path / "curve.png").axes) == 4
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_run_resumes_bit_for_bit(tiny_run, tmp_path):
    def interrupt(line):
        if line["iteration"] == 1:
            os.kill(os.getpid(), signal.SIGINT)

    stopped = train(tmp_path, on_iteration=interrupt)
    assert (len(stopped.metrics), stopped.finished) == (2, False)
    with RunFolder(tmp_path).metrics_file.open("a") as log:  # As a killed run would leave it.
        log.write('{"iteration": 3}\n{"iterat')
    resumed = jz.resume(tmp_path, progress=False)
    assert resumed.finished
    assert_same(resumed.state, tiny_run.state)
    assert untimed(resumed) == untimed(tiny_run)


def test_resume_extends_a_budget_and_otherwise_leaves_a_finished_run_alone(copy, tiny_run):
    assert jz.resume(copy, progress=False).metrics == tiny_run.metrics
    with pytest.raises(jz.UserError, match="already spent"):
        jz.resume(copy, iterations=2)
    assert jz.load(copy).config.iterations == 4
    longer = jz.resume(copy, iterations=6, devices=2, progress=False)
    assert [line["env_steps"] for line in longer.metrics] == [48 * n for n in range(1, 7)]
    assert jz.load(copy).config.iterations == 6


@pytest.mark.slow
def test_minutes_end_a_run_and_old_checkpoints_are_dropped(tmp_path):
    assert len(train(tmp_path / "a", iterations=None, minutes=1e-4).metrics) == 1
    run = train(tmp_path / "b", iterations=5, checkpoint_every=2)
    assert sorted(path.name for path in RunFolder(run.path).checkpoints.iterdir()) == ["4", "5"]


def test_fresh_folders_never_collide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({RunFolder.fresh("game").path for _ in range(3)}) == 3


def test_a_folder_in_use_is_refused_and_untouched(copy):
    before = contents(copy)
    with pytest.raises(jz.UserError, match=r"already holds a run.*--out.*jaxzero resume"):
        train(copy)
    with RunFolder(copy).locked(), pytest.raises(jz.UserError, match="another process"):
        jz.resume(copy, iterations=9)
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"devices": 3}, "3 devices cannot share"),
        ({"devices": 8}, "JAX_NUM_CPU_DEVICES=8"),
        ({"replay": {"capacity": 64}}, "at least 120"),
        ({"network": {"torso": "mlp", "width": 10**6, "blocks": 9}}, "needs .* GiB"),
        ({"evaluation": {"opponents": ["minmax:4"]}}, "did you mean 'minimax:4'"),
        ({"evaluation": {"simulations": 50_000}}, "evaluation.simulations"),
        (
            {
                "self_play": {"lanes": 2**20},
                "search": {"simulations": 20_000},
                "replay": {"capacity": 2**25},
            },
            "needs .* GiB",
        ),
        ({"seeds": 0}, "seeds: 0 is not allowed"),
        ({"init_from": "nowhere"}, "init_from: nowhere holds no run"),
        ({"init_examples": "nowhere.npz"}, "cannot read nowhere.npz"),
        ({"gating": {"every": 1, "games": 7}}, "gating.games"),
        ({"iterations": None}, "no budget"),
    ],
)
def test_a_run_that_cannot_start_leaves_no_folder(tmp_path, changes, message):
    with pytest.raises(jz.UserError, match=message):
        train(tmp_path / "run", "tic-tac-toe", **changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("format = 2", "format = 3", "upgrade jaxzero"), ("width = 16", "width = 8", "does not fit")],
)
def test_a_run_that_does_not_match_its_config_is_refused(copy, old, new, message):
    config = copy / "config.toml"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(jz.UserError, match=message):
        jz.load(copy).agent()


@pytest.mark.slow
def test_your_own_game_trains_and_loads_only_when_named_again(tmp_path):
    algorithm = tiny(ExtraTurn(), optimizer={"learning_rate": 0.03})
    jz.train(algorithm, out=tmp_path, iterations=10, progress=False)
    with pytest.raises(jz.UserError, match="your own game ExtraTurn"):
        jz.load(tmp_path)
    with pytest.raises(jz.UserError, match="your own game ExtraTurn"):
        jz.train(tmp_path / "config.toml")
    with pytest.raises(jz.UserError, match=r"optimizer.learning_rate is 0.03 there"):
        jz.resume(tmp_path, tiny(ExtraTurn()))
    answer = jz.load(tmp_path, algorithm).analyse("", simulations=0)
    assert answer.policy[0] > 0.8
    assert answer.value > 0.5
    with pytest.raises(jz.UserError, match="search is built into this algorithm"):
        jz.train(algorithm, search={"simulations": 2})
