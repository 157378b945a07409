"""`jaxzero bench accelerator`: its rows, and that no task can stop the others."""

import json
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxzero.benchmarks import accelerator, agreement, determinism, learning, self_play
from jaxzero.benchmarks.accelerator import Task
from jaxzero.benchmarks.rows import Figure, as_text, fields_of
from jaxzero.cli.main import main
from jaxzero.runs.recipes import make_algorithm
from tests.support import TINY, TINY_CFR, TINY_DQN, TINY_MUZERO

TASKS_FILE = """
import os, time
from jaxzero.benchmarks.rows import Figure, Row

def crashes():
    yield Row("crashes", "first", 1, 2, "ms", 2)
    os.kill(os.getpid(), 9)

def hangs():
    time.sleep(600)

def lacks():
    import no_such_package

def raises():
    raise RuntimeError("out of memory\\nand more")

def works(size):
    print("a library's chatter", end="")
    yield Figure("works", "check", size, "size", at_most=1)
"""


@pytest.fixture
def take_rows(tmp_path, monkeypatch, capsys):
    """Runs the command with the named tasks of `TASKS_FILE` in place of the real ones."""
    (tmp_path / "own_tasks.py").write_text(TASKS_FILE)
    monkeypatch.syspath_prepend(tmp_path)

    def run(tasks, *flags):
        monkeypatch.setattr(accelerator, "TASKS", tasks)
        code = main(["bench", "accelerator", "--json", *flags])
        return code, list(map(json.loads, capsys.readouterr().out.splitlines()))

    return run


def test_no_failure_stops_the_tasks_after_it(take_rows):
    tasks = {name: Task(f"own_tasks:{name}", {}, {}) for name in ("crashes", "lacks", "raises")}
    tasks["connect-four"] = accelerator.TASKS["connect-four"]
    tasks["works"] = Task("own_tasks:works", {"size": 100}, {"size": 1})
    code, rows = take_rows(tasks)
    assert code == 1
    assert [(row["bench"], row["status"], row.get("reason")) for row in rows] == [
        ("crashes", "measured", None),
        ("crashes", "failed", "its process ended with exit code -9"),
        ("lacks", "skipped", "it needs the package no_such_package; install that"),
        ("raises", "failed", "RuntimeError: out of memory"),
        ("connect-four", "skipped", accelerator.NO_POSITIONS),
        ("works", "passed", None),
    ]
    assert {(row["device"], row["sizes"]) for row in rows} == {("cpu", "small")}
    assert all(" on cpu, at a small size: " in as_text(row) for row in rows)


def test_an_accelerator_gets_the_full_sizes_and_a_hung_task_is_stopped(take_rows, monkeypatch):
    monkeypatch.setattr(
        accelerator, "_describe_machine", lambda files: {"device": "H", "platform": "gpu"}
    )
    monkeypatch.setattr(accelerator, "TASK_SECONDS", 3)
    tasks = {
        "hangs": Task("own_tasks:hangs", {}, {}, timed=False),
        "works": Task("own_tasks:works", {"size": 100}, {"size": 1}, timed=False),
        "raises": Task("own_tasks:raises", {}, {}),
    }
    _, (works, hangs) = take_rows(tasks, "--only", "hangs", "works", "--jobs", "2")
    assert (works["ours"], works["status"], works["sizes"]) == (100, "failed", "full")
    assert hangs["reason"] == "it was stopped after 3 seconds"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("accelerator --only serach", "did you mean 'search'"),
        ("accelerator --positions bad.tsv", "bad.tsv, line 1"),
        ("search --jobs 2", "for `jaxzero bench accelerator` alone"),
    ],
)
def test_a_mistake_is_refused_before_any_work(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.tsv").write_text("48\tWWWWWWW\n")
    assert main(["bench", *arguments.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, message in err) == ("", True)


def test_the_command_leaves_the_device_to_its_tasks():
    code = "import sys, jaxzero.cli.bench; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_figure_that_is_not_a_number_fails():
    assert fields_of(Figure("agrees", "dqn", np.nan, "difference", at_most=1))["status"] == "failed"


@pytest.mark.slow
def test_an_untrained_network_fails_the_learning_check():
    [figure] = learning.check_learning("dqn", **TINY_DQN | {"iterations": 1})
    assert fields_of(figure)["status"] == "failed"


@pytest.mark.slow
def test_the_timed_tasks_at_a_tiny_size(tmp_path):
    (file := tmp_path / "solved.tsv").write_text("131415\tWLLLLLL\n")
    [mistakes] = learning.measure_connect_four([str(file)], minutes=1e-3, simulations=32, **TINY)
    [cost] = determinism.bench("connect-four-accelerator", **TINY)
    go_sizes = TINY | {"replay": {"capacity": 2**12}}
    [speed] = self_play.bench(**accelerator.GO | go_sizes)
    assert (mistakes.ours, cost.notes["repeats_exactly"]) == (0, 1)
    assert (speed.case, speed.ratio) == (
        "pgx-go-9x9-accelerator",
        pytest.approx(speed.ours / speed.baseline),
    )


SMALL = {
    "alphazero": {"network": TINY["network"]},
    "muzero": {"network": TINY_MUZERO["network"]},
    "dqn": {"self_play": {"lanes": 8}},
    "deep-cfr": {"traversal": TINY_CFR["traversal"] | {"nodes": 41}},
}


def runners(algorithm):
    preset, changes = agreement.CASES[algorithm]
    built = make_algorithm(preset, **changes | SMALL[algorithm])
    return [agreement.Runner(built, device) for device in jax.devices()[:2]]


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["alphazero", "muzero", "dqn"])
def test_the_accelerators_forms_agree_with_the_cpus(algorithm, request):
    reference, other = runners(algorithm)
    agreement.compare(reference, reference)  # It is traced now, with the CPU's forms.
    request.getfixturevalue("accelerator_forms")
    equal_share, difference = agreement.compare(reference, other)
    assert equal_share > 0.99
    assert difference < agreement.MAX_UPDATE_DIFFERENCE / 10


@pytest.mark.slow
def test_a_device_that_computes_wrongly_disagrees():
    reference, faulty = runners("deep-cfr")
    assert agreement.compare(reference, reference) == (1, 0)

    def with_other_weights(function, state):
        params = jax.tree.map(lambda x: 1.1 * x, state.shared.params)
        return reference.call(function, state._replace(shared=state.shared._replace(params=params)))

    faulty.call = with_other_weights
    equal_share, difference = agreement.compare(reference, faulty)
    assert equal_share < agreement.MIN_EQUAL_SHARE
    assert difference > agreement.MAX_UPDATE_DIFFERENCE
