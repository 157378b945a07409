"""Damage, signals, kills and full disks."""

import json
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxzero as jz
from benchmarks import kill_and_resume
from benchmarks.kill_and_resume import untimed
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.exports import read_arrays, write_arrays
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.tables import fitted
from jaxzero.training.signals import stop_requests
from tests.support import TINY_RUN, assert_same, flags, tiny


def flip_a_bit(checkpoint):
    data = bytearray((checkpoint / "lanes.msgpack").read_bytes())
    data[len(data) // 2] ^= 1
    (checkpoint / "lanes.msgpack").write_bytes(data)


def change_the_totals(checkpoint):
    file = checkpoint / "contents.json"
    file.write_text(file.read_text().replace('"env_steps": 192', '"env_steps": 193'))


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        change_the_totals,
        lambda checkpoint: (checkpoint / "shared.msgpack").unlink(),
        lambda checkpoint: [file.write_bytes(b"") for file in checkpoint.glob("*.msgpack")],
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(copy, damage, caplog):
    damage(copy / "checkpoints" / "4")
    assert Checkpoints(copy / "checkpoints").newest().totals["iteration"] == 2
    assert re.search(r"4 is damaged .*falling back to iteration 2", caplog.text)


def test_empty_and_transposed_arrays_are_stored_as_they_are(tmp_path):
    state = jz.TrainState([np.zeros((2, 0), bool), np.arange(6).reshape(2, 3).T], [np.ones(1)])
    Checkpoints(tmp_path).save(state, {"iteration": 1})
    assert_same(Checkpoints(tmp_path).newest().state(state), state)
    write_arrays(file := tmp_path / "weights.safetensors", state)
    assert_same(fitted(read_arrays(file), state, file), state)


def test_resuming_after_damage_and_half_a_save_gives_the_unbroken_run(copy, tiny_run):
    flip_a_bit(copy / "checkpoints" / "4")
    shutil.copytree(copy / "checkpoints" / "2", copy / "checkpoints" / ".new")
    resumed = jz.resume(copy, progress=False)
    assert_same(resumed.state, tiny_run.state)
    assert untimed(resumed) == untimed(tiny_run)
    assert sorted(path.name for path in (copy / "checkpoints").iterdir()) == ["2", "4", "damaged"]


def test_a_run_with_no_whole_checkpoint_is_not_started_again_unasked(copy, tiny_run):
    for file in copy.glob("checkpoints/*/contents.json"):
        file.write_text("")
    with pytest.raises(jz.UserError, match="no checkpoint is whole"):
        jz.resume(copy)
    shutil.rmtree(copy / "checkpoints")
    with pytest.raises(jz.UserError, match="would erase its metrics"):
        jz.resume(copy)
    assert jz.load(copy).metrics == tiny_run.metrics


@pytest.mark.slow
def test_a_loss_that_is_not_a_number_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    descent = optax.sgd(lambda updates: jnp.where(updates < 4, 0.01, jnp.nan))
    optimizer = optax.chain(optax.add_noise(0.01, 0.5, key=0), descent)  # Its state holds a key.
    algorithm = tiny(parts={"optimizer": optimizer})
    with pytest.raises(jz.DivergedError, match=r"iteration 3 .* iteration 2 is kept"):
        jz.train(algorithm, out=tmp_path, iterations=9, checkpoint_every=1, progress=False)
    run = jz.load(tmp_path, algorithm)
    assert len(run.metrics) == max(Checkpoints(tmp_path / "checkpoints").iterations()) == 2
    assert jnp.isfinite(optax.tree.sum(run.params))


def test_a_run_that_cannot_be_compiled_leaves_its_folder_free(tmp_path):
    algorithm = tiny(parts={"optimizer": optax.stateless(lambda *_: 1 / 0)})
    with pytest.raises(ZeroDivisionError):
        jz.train(algorithm, out=tmp_path, iterations=1)
    assert not RunFolder(tmp_path).holds_run


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGXCPU, signal.SIGINT])
def test_only_a_second_ctrl_c_stops_a_run_at_once(number):
    usual = signal.getsignal(number)
    with stop_requests() as stopped:
        assert not stopped()
        signal.raise_signal(number)
        assert stopped()
        if number == signal.SIGINT:
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(number)
        else:
            signal.raise_signal(number)
    assert signal.getsignal(number) == usual


@pytest.mark.slow
def test_a_schedulers_signal_during_start_up_means_unfinished(tmp_path):
    """The game's own file sends it, while it is imported."""
    (tmp_path / "game.py").write_text("import signal\nsignal.raise_signal(signal.SIGUSR1)")
    command = [sys.executable, "-m", "jaxzero", "train", "alphazero", "--env", "game.py:Game"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 75


@pytest.mark.slow
@pytest.mark.parametrize("iteration", [3, 4], ids=["in the metrics", "in a save"])
def test_a_full_disk_loses_nothing(copy, tiny_run, iteration):
    """A limit on the size of files stands in for the disk."""
    shutil.rmtree(copy / "checkpoints" / "4")
    kept = "".join((copy / "metrics.jsonl").read_text().splitlines(keepends=True)[:2])

    def fill_the_disk(line):
        if line["iteration"] == iteration:
            size = (copy / "metrics.jsonl").stat().st_size + 100 if iteration == 3 else 100
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(OSError, match="File too large"):
            jz.resume(copy, on_iteration=fill_the_disk, progress=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    text = (copy / "metrics.jsonl").read_text()
    assert text.startswith(kept)
    assert text.endswith("}\n")
    assert [path.name for path in (copy / "checkpoints").iterdir()] == ["2"]
    resumed = jz.resume(copy, progress=False)
    assert_same(resumed.state, tiny_run.state)
    assert untimed(resumed) == untimed(tiny_run)


@pytest.mark.slow
def test_two_hosts_outlive_a_kill_and_their_run_resumes_on_one(tmp_path, capfd):
    """They are real processes. Their result is that of one process with two devices."""
    settings = TINY_RUN | {"iterations": 8, "evaluation": {"every": 0}, "checkpoint_every": 1}
    command = ["train", "tic-tac-toe", "--resume", "--out", str(tmp_path / "two"), *flags(settings)]
    lead, other = kill_and_resume.start(command, hosts=2)
    while not (tmp_path / "two" / "checkpoints" / "2").exists() and lead.poll() is None:
        time.sleep(0.01)
    other.kill()
    assert (lead.wait(150), other.wait()) == (1, -signal.SIGKILL)
    kill_and_resume.finish(kill_and_resume.start([*command, "--json"], hosts=2))
    assert json.loads(capfd.readouterr().out)["finished"]
    one = jz.train("tic-tac-toe", out=tmp_path / "one", devices=2, progress=False, **settings)
    two = jz.load(tmp_path / "two")
    assert_same(two.state, one.state)
    assert untimed(two) == untimed(one)
    assert len(jz.resume(two.path, iterations=9, progress=False).metrics) == 9
