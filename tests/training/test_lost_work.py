"""Whatever goes wrong around a run, what it has learnt stays readable."""

import errno
import fcntl
import io
import os
import shutil
import signal
from pathlib import Path

import pytest

import jaxzero as jz
from jaxzero.storage import streaming
from tests.support import TINY_DQN, TINY_RUN, assert_same

UNMATCHED = TINY_RUN | {"evaluation": {"every": 0}}


def train(out, **options):
    return jz.train("tic-tac-toe", out=out, **UNMATCHED | {"progress": False} | options)


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", ["runs\\first", "run.__lock", "caf\udce9"], ids=ascii)
def test_a_folder_that_cannot_hold_checkpoints_is_refused_at_the_start(name, tmp_path):
    with pytest.raises(jz.UserError, match="checkpoints cannot be kept in a path that holds"):
        train(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_any_other_folder_holds_a_run_that_opens(tiny_run, tmp_path, monkeypatch):
    name = "a b?c#d%20:é*"
    monkeypatch.setattr(streaming, "CHUNK_BYTES", 2**12)  # So that the ring is streamed.
    train(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert_same(jz.load(tmp_path / name).state, tiny_run.state)


@pytest.mark.parametrize(
    "command",
    [
        "train tic-tac-toe --iterations 1 --out gs://bucket/run",
        "export connect-four --out s3://bucket/weights.safetensors",
        "eval gs://bucket/run",
    ],
)
def test_a_buckets_address_is_refused(call, command):
    code, _, err = call(command)
    assert (code, "mount the bucket" in err, list(Path().iterdir())) == (2, True, [])


@pytest.mark.slow
@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_a_callbacks_error_is_raised_once_the_run_is_saved(error, tiny_run, tmp_path):
    def fail(line):
        if line["iteration"] == 3:
            raise error

    with pytest.raises(error):
        train(tmp_path, on_iteration=fail)
    assert jz.load(tmp_path).totals["iteration"] == 3
    assert_same(jz.resume(tmp_path, progress=False).state, tiny_run.state)


def test_an_error_in_a_match_is_raised_once_the_run_is_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxzero.training.matches.play_matches", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, evaluation={"every": 3})
    assert jz.load(tmp_path).totals["iteration"] == 3


@pytest.mark.slow
@pytest.mark.parametrize("code", [errno.EPIPE, errno.EIO], ids=["a pipe", "a terminal"])
def test_training_outlives_whatever_showed_its_progress(code, tmp_path, monkeypatch):
    class Gone(io.StringIO):
        def write(self, text):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr("sys.stderr", Gone())
    monkeypatch.setattr("os.dup2", lambda *_: None)
    assert train(tmp_path, progress=True).finished


@pytest.mark.slow
@pytest.mark.parametrize(("usual", "reached"), [(lambda *_: None, 2), (signal.SIG_IGN, 4)])
def test_a_hangup_saves_and_stops_unless_under_nohup(usual, reached, tmp_path):
    before = signal.signal(signal.SIGHUP, usual)
    try:
        run = train(tmp_path, on_iteration=lambda _: signal.raise_signal(signal.SIGHUP))
    finally:
        signal.signal(signal.SIGHUP, before)
    assert run.totals["iteration"] == reached


def test_matches_that_cannot_be_played_are_refused_before_training(tmp_path, monkeypatch):
    with pytest.raises(jz.UserError, match=r"evaluation\.games: .* 1000000"):
        train(tmp_path, evaluation={"every": 3, "games": 2_000_000})
    monkeypatch.setattr("jaxzero.search.planner.EDGE_BYTES", 2**20)
    with pytest.raises(jz.UserError, match=r"evaluation.* 20000 simulations needs"):
        train(tmp_path, evaluation={"every": 3, "simulations": 20_000})
    assert not list(tmp_path.iterdir())


@pytest.fixture
def failing_reads(monkeypatch):
    """Each code that is added to this list fails one opening of the newest checkpoint's files."""
    codes, usual = [], Path.open

    def opened(path, *arguments, **options):
        if codes and path.parent.name == "4" and path.name == "contents.json":
            raise OSError(code := codes.pop(), os.strerror(code), str(path))
        return usual(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", opened)
    return codes


@pytest.mark.parametrize("code", [errno.ESTALE, errno.EIO])
def test_an_io_error_is_not_damage(code, copy, failing_reads, caplog):
    before = files_of(copy)
    failing_reads.append(code)
    jz.resume(copy, progress=False)
    assert (failing_reads, caplog.text) == ([], "")
    failing_reads.extend([code] * 100)
    with pytest.raises(OSError, match=os.strerror(code)):
        jz.resume(copy, progress=False)
    failing_reads.clear()
    assert files_of(copy) == before


@pytest.mark.slow
def test_an_old_checkpoint_that_cannot_be_deleted_is_only_a_warning(copy, monkeypatch, caplog):
    def busy(path, ignore_errors=False):
        if not ignore_errors:
            raise OSError(errno.EBUSY, "Device or resource busy")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", busy)
        assert jz.resume(copy, iterations=8, progress=False).finished
    assert "cannot be deleted" in caplog.text
    jz.resume(copy, iterations=9, progress=False)
    assert sorted(path.name for path in (copy / "checkpoints").iterdir()) == ["8", "9"]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
@pytest.mark.filterwarnings("ignore:.*flock")
def test_with_no_flock_the_refusal_names_the_lock_file(code, copy, monkeypatch):
    def flock(descriptor, operation):
        if Path(f"/proc/self/fd/{descriptor}").resolve().is_relative_to(copy):
            raise OSError(code, os.strerror(code))
        usual(descriptor, operation)

    usual = fcntl.flock
    monkeypatch.setattr(fcntl, "flock", flock)
    (copy / ".lock").write_text("12345\nanother-node\n")
    with pytest.raises(jz.UserError, match=r"(delete the lock file|or lock) \S+/copy/\.lock"):
        jz.resume(copy, iterations=5)
    if code == errno.ENOSYS:
        (copy / ".lock").unlink()
        assert jz.resume(copy, iterations=5, progress=False).finished


@pytest.mark.slow
def test_a_run_that_learnt_nothing_says_so(tmp_path, caplog):
    settings = TINY_DQN | {"replay": {"capacity": 512, "start": 500}, "progress": False}
    jz.train("dqn-cartpole", out=tmp_path / "waiting", iterations=3, **settings)
    assert "no update was made, so" in caplog.text
    train(tmp_path / "brief", iterations=None, minutes=1e-4)
    assert "compiling and one iteration used up the budget" in caplog.text
