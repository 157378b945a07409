"""Sweeps, and resuming with changed settings, on the command line."""

import json
import signal
from pathlib import Path

import pytest

import jaxzero as jz
from jaxzero.reporting.groups import read_groups
from jaxzero.storage.folder import RunFolder

SOURCE = f"{Path(__file__).parents[1] / 'runs' / 'outside.py'}:make"
TRAIN = f"train {SOURCE} --env tic-tac-toe --out run"


def results(output):
    return [json.loads(line) for line in output.splitlines()]


def test_a_sweep_prints_each_run_and_other_commands_take_its_folder(call):
    code, out, _ = call(f"{TRAIN} --sweep rate 10 -1 2e0 --seeds 2")
    first, *_, last = lines = out.splitlines()
    assert (code, len(lines)) == (0, 6)
    assert first.startswith("run/rate=10/seed-0: 2 iterations")
    assert last.endswith("loss 72")
    groups = read_groups([RunFolder(Path("run"))])
    assert [(group.name, len(group.logs)) for group in groups] == [
        (f"run/rate={rate}", 2) for rate in ("-1", "2e0", "10")
    ]
    assert call("report run --out page.html --games 0")[0] == 0
    out = call(f"tournament run --games 2 --json --algorithm {SOURCE}")[1]
    assert {row["agent"] for row in json.loads(out)["ratings"]} == {
        line.partition(":")[0] for line in lines
    }
    assert "holds a sweep; name one run" in call("eval run")[2]
    assert "already holds" in call(TRAIN)[2]


def test_a_stopped_grid_goes_on_with_its_hint(call, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jz.Algorithm, "check_metrics", lambda *_: signal.raise_signal(signal.SIGUSR1))
        code, _, err = call(f"{TRAIN} --sweep rate 1 2 --sweep=noise.scale 3")
    assert (code, err.endswith(f"jaxzero resume run --algorithm {SOURCE}\n")) == (75, True)
    code, out, _ = call(err.partition("To go on: jaxzero")[2] + " --json")
    assert code == 0
    assert [(row["path"], row["loss"], row["finished"]) for row in results(out)] == [
        ("run/rate=1,noise.scale=3", 36, True),
        ("run/rate=2,noise.scale=3", 72, True),
    ]


def test_a_run_that_diverges_is_marked_and_fails_nothing(call):
    code, out, err = call(f"{TRAIN} --sweep rate 1 inf --json")
    assert (code, [row["diverged"] for row in results(out)]) == (0, [False, True])
    assert "To go on" not in err


def test_resume_takes_the_settings_of_the_runs_own_config(call):
    call(TRAIN)
    resume = f"resume run --algorithm {SOURCE} --iterations 3"
    assert "did you mean '--noise.scale'" in call(f"{resume} --scale 1")[2]
    assert "did you mean '--minutes'" in call(f"{resume} --minuets 1")[2]
    assert json.loads(call(f"{resume} --rate 0.5 --json")[1])["loss"] == 18
    assert [jz.load(f"run@{n}", SOURCE).config.rate for n in (2, 3)] == [2, 0.5]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--sweep", "needs a setting"),
        ("--sweep rate", "needs a setting"),
        ("--sweep --rate 1 2", "without its dashes"),
        ("--sweep rate 1 --sweep rate 2", "rate is swept twice"),
        ("--sweep noise-scale 1", "did you mean 'noise.scale'"),
    ],
)
def test_a_mistake_in_a_sweep(call, flags, words):
    code, _, err = call(f"{TRAIN} {flags}")
    assert (code, words in err) == (2, True)
