"""Tests that runs name their devices, and warn of a GPU that JAX is not using."""

import json
import os
import types

import jax
import pytest

import jaxzero as jz
from jaxzero._utils import hardware
from jaxzero.cli.main import main
from jaxzero.storage.folder import RunFolder
from jaxzero.training import launch
from tests.support import TINY_RUN

PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
QUICK = TINY_RUN | {"iterations": 2, "evaluation": {"every": 0}}


@pytest.fixture
def gpu_file(tmp_path, monkeypatch):
    """A file that stands for an NVIDIA driver's, on a machine whose user chose no platform."""
    (file := tmp_path / "nvidiactl").touch()
    monkeypatch.setattr(hardware, "GPU_FIXES", {str(file): hardware.NVIDIA_FIX})
    monkeypatch.setattr(hardware, "_chosen_platforms", list)
    hardware.warn_of_unused_gpu.cache_clear()
    yield file
    hardware.warn_of_unused_gpu.cache_clear()


def device_lines(path):
    return list(map(json.loads, RunFolder(path).devices_file.read_text().splitlines()))


def test_devices_are_named_by_their_kind_and_count():
    gpu = types.SimpleNamespace(device_kind="NVIDIA H100")
    assert (hardware.device_name(), hardware.device_name([gpu] * 4)) == ("cpu", "4 x NVIDIA H100")


def test_the_first_line_and_the_folder_name_the_devices_of_each_part(tmp_path, capsys):
    jz.train("tic-tac-toe", out=tmp_path, devices=2, **QUICK)
    assert capsys.readouterr().err.splitlines()[0] == "tic-tac-toe on 2 x cpu"
    jz.resume(tmp_path, iterations=3, devices=1, progress=False)
    jz.resume(tmp_path, progress=False)  # It is finished, so no part begins.
    assert device_lines(tmp_path) == [
        {"iteration": 0, "device": "2 x cpu", "platform": "cpu", "devices": 2, "hosts": 1},
        {"iteration": 2, "device": "cpu", "platform": "cpu", "devices": 1, "hosts": 1},
    ]


@pytest.mark.slow
def test_a_failed_start_names_its_device_and_leaves_no_record(tmp_path, capsys, monkeypatch):
    def fail_to_compile(*_):
        raise TypeError("no such shape")

    with monkeypatch.context() as patch:
        patch.setattr(launch, "iterate", fail_to_compile)
        with pytest.raises(TypeError, match="no such shape"):
            jz.train("tic-tac-toe", out=tmp_path, seeds=2, **QUICK)
    assert capsys.readouterr().err == "tic-tac-toe on cpu\n"
    runs = jz.train("tic-tac-toe", out=tmp_path, seeds=2, progress=False, **QUICK)
    assert [len(device_lines(run.path)) for run in runs] == [1, 1]


def test_training_warns_once_of_an_unused_gpu(gpu_file, tmp_path, caplog):
    run = jz.train("tic-tac-toe", out=tmp_path / "run", progress=False, **QUICK)
    jz.resume(run.path, progress=False)
    assert caplog.text.count("JAX is using the CPU") == 1
    assert "`cuda` extra" in caplog.text


def test_a_command_warns_only_if_it_computes(gpu_file, caplog):
    assert (main(["list"]), caplog.text) == (0, "")
    assert main(["eval", "random", "--env", "tic-tac-toe", "--games", "2"]) == 0
    assert "JAX is using the CPU" in caplog.text


@pytest.mark.parametrize("case", ["no GPU", "GPU in use", "CPU chosen"])
def test_there_is_no_warning_without_a_fallback(gpu_file, case, monkeypatch, caplog):
    if case == "no GPU":
        gpu_file.unlink()
    elif case == "GPU in use":
        monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    else:
        monkeypatch.setattr(hardware, "_chosen_platforms", lambda: ["cpu"])
    hardware.warn_of_unused_gpu()
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("command", "before", "after"),
    [
        ("eval", None, "false"),
        ("play", "true", "true"),
        ("train", None, None),
        ("resume", None, None),
    ],
)
def test_only_long_commands_take_the_gpus_memory_at_once(command, before, after, monkeypatch):
    monkeypatch.setenv(PREALLOCATE, str(before))  # Also so that the variable is restored.
    if before is None:
        monkeypatch.delenv(PREALLOCATE)
    assert main([command]) == 2  # It lacks its arguments.
    assert os.environ.get(PREALLOCATE) == after
