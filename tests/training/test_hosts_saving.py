"""Two real processes on loopback, which each write and verify their own part of a checkpoint."""

import json
import shutil
import socket
import subprocess
import sys

import pytest

import jaxzero as jz
from tests.support import TINY_RUN, assert_same, flags
from tests.training.bandit import make

SETTINGS = TINY_RUN | {"devices": 2, "evaluation": {"every": 0}}
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"


def train_on_two_hosts(out, second_host_setup="", folders=(None, None)):
    """Each host's exit code and standard error.

    Args:
        second_host_setup: Python code that the second host runs first.
        folders: each host's working directory.
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    arguments = ["train", "tic-tac-toe", "--resume", "--out", str(out), *flags(SETTINGS)]
    arguments += ["--hosts.coordinator", address, "--hosts.count", "2", "--hosts.index"]
    program = "import runpy; runpy.run_module('jaxzero', run_name='__main__')"
    processes = [
        subprocess.Popen(
            [sys.executable, "-B", "-c", f"{setup}\n{program}", *arguments, str(index)],
            cwd=folders[index],
            stderr=subprocess.PIPE,
            text=True,
        )
        for index, setup in enumerate(["", second_host_setup])
    ]
    try:
        errors = [process.communicate(timeout=300)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [process.returncode for process in processes], errors


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("hosts") / "run"
    codes, errors = train_on_two_hosts(out)
    assert codes == [0, 0], errors
    return jz.load(out)


@pytest.mark.slow
def test_no_array_of_the_lanes_is_gathered(run, tmp_path):
    checkpoint = run.path / "checkpoints" / "4"
    assert {path.name for path in checkpoint.iterdir()} == {
        "contents.json",
        "shared.msgpack",
        "lanes.msgpack",
        "streamed",
    }
    alone = jz.train("tic-tac-toe", out=tmp_path, progress=False, **SETTINGS | {"devices": 4})
    assert_same(run.state.lanes.ring.size, alone.state.lanes.ring.size)
    assert_same(run.state.lanes.key, alone.state.lanes.key)


@pytest.mark.slow
def test_both_fall_back_from_damage_that_only_one_finds(run, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    checkpoint = copy / "checkpoints" / "4"
    streamed = json.loads((checkpoint / "contents.json").read_text())["streamed"]
    number = [entry["name"] for entry in streamed].index("ring/rows")
    (checkpoint / "streamed" / str(number) / "c.3.0.0").unlink()
    codes, errors = train_on_two_hosts(copy)
    assert codes == [0, 0], errors
    assert ["falling back to iteration 2" in text for text in errors] == [False, True]
    assert (copy / "checkpoints" / "damaged").exists()
    assert_same(jz.load(copy).state, run.state)


@pytest.mark.slow
def test_a_full_disk_on_one_host_stops_both(run, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    shutil.rmtree(copy / "checkpoints" / "4")
    codes, (first, second) = train_on_two_hosts(copy, FULL_DISK)
    assert codes == [1, 1]
    assert f"cannot save a checkpoint in {copy / 'checkpoints'} (host 1 has failed" in first
    assert "File too large" in second
    assert [path.name for path in (copy / "checkpoints").iterdir()] == ["2"]


@pytest.mark.slow
def test_hosts_that_share_no_disk_name_no_checkpoint(tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder in folders:
        folder.mkdir()
    codes, (_, second) = train_on_two_hosts("run", folders=folders)
    assert codes == [1, 1]
    assert "put the run on a disk that they share" in second
    assert list(tmp_path.glob("*/run/checkpoints/*")) == []


CALLBACKS = """
import sys
import jax
address, index = sys.argv[1], int(sys.argv[2])
jax.distributed.initialize(
    address, 2, index, cluster_detection_method="deactivate", coordinator_bind_address=address
)
from tests.training.bandit import train

def callback(iteration):
    iteration.log(offset=iteration.params["offset"])
    if iteration.config.rate == 0.5:
        iteration.stop()
    if iteration.metrics["iteration"] == 3:
        raise SystemExit(9)

train(sys.argv[3], sweep={"rate": [0.25, 0.5]}, callbacks=[callback])
"""


@pytest.mark.slow
def test_both_hosts_follow_the_first_ones_callbacks_in_a_sweep(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-B", "-c", CALLBACKS, address]
    processes = [subprocess.Popen([*command, index, str(tmp_path)]) for index in "01"]
    try:
        assert [process.wait(timeout=120) for process in processes] == [9, 0]
    finally:
        for process in processes:
            process.kill()
    runs = [jz.load(tmp_path / f"rate={rate}", make) for rate in (0.25, 0.5)]
    assert [run.totals["iteration"] for run in runs] == [3, 1]
    assert runs[0].metrics[-1]["offset"] == runs[0].params["offset"]
