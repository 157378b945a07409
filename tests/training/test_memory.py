"""Refusing a start that does not fit on a device, on the host, or in a cgroup."""

import dataclasses
import re
from types import SimpleNamespace

import psutil
import pytest

import jaxzero as jz
from jaxzero._utils import memory
from jaxzero._utils.memory import host_limit, require_room, size_in_bytes
from jaxzero.training.job import Job, PlannedRun
from tests.support import TINY_RUN, tiny

GIB = 2**30
UNLIMITED_V1 = 9223372036854771712


@pytest.fixture
def fake_host(tmp_path, monkeypatch):
    """Makes a host of 64 GiB, whose cgroups are mounted at `tmp_path/mount`."""
    monkeypatch.setattr(memory, "PROCESS_FOLDER", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GIB))

    def make(membership, limits, kind="cgroup2", root="/"):
        (tmp_path / "cgroup").write_text(membership + "\n")
        (tmp_path / "mountinfo").write_text(
            "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
            f"30 22 0:26 {root} {tmp_path / 'mount'} rw shared:4 - {kind} cgroup rw\n"
        )
        for group, limit in limits.items():
            (folder := tmp_path / "mount" / group).mkdir(parents=True, exist_ok=True)
            name = "memory.max" if kind == "cgroup2" else "memory.limit_in_bytes"
            (folder / name).write_text(f"{limit}\n")

    return make


def accelerator(number, gib):
    stats = {"bytes_limit": gib * GIB} if gib else None
    return SimpleNamespace(platform="gpu", id=number, device_kind="GPU", memory_stats=lambda: stats)


@pytest.mark.parametrize(
    ("host", "gib", "source"),
    [
        (("0::/job/step", {"job": 4 * GIB, "job/step": "max", "other": GIB}), 4, "job/memory.max"),
        (("0::/job/step", {"job": 4 * GIB, "job/step": 2 * GIB}), 2, "step/memory.max"),
        (("0::/", {".": 3 * GIB}), 3, "mount/memory.max"),
        (("0::/job", {"job": 100 * GIB}), 64, "the host"),
        (("0::/job", {"job": "max"}), 64, "the host"),
        (
            ("5:cpu:/b\n4:memory:/a/b\n0::/", {"a": GIB, "a/b": UNLIMITED_V1, "b": 1}, "cgroup"),
            1,
            "a/memory.limit_in_bytes",
        ),
        (
            ("4:cpu,memory:/docker/1", {".": 5 * GIB}, "cgroup", "/docker/1"),
            5,
            "mount/memory.limit",
        ),
        (("4:memory:/elsewhere", {".": 5 * GIB}, "cgroup", "/docker/1"), 64, "the host"),
        (("nonsense", {".": GIB}), 64, "the host"),
    ],
)
def test_the_tightest_limit_on_the_way_to_the_root_counts(fake_host, host, gib, source):
    fake_host(*host)
    assert host_limit().size == gib * GIB
    assert source in host_limit().source


@pytest.mark.usefixtures("fake_host")
def test_a_system_without_cgroups_has_only_its_own_memory():
    assert host_limit() == (64 * GIB, "the host has")


@pytest.mark.parametrize(
    ("device_gib", "host_gib", "message"),
    [
        (41, 1, "41.00 GiB of device memory, and JAX's limit on device 1 .* is 40.00 GiB; fix"),
        (1, 9, "9.00 GiB of host memory, and the cgroup limit in .*memory.max is 8.00 GiB; fix"),
    ],
)
def test_an_accelerators_memory_and_the_hosts_count_apart(fake_host, device_gib, host_gib, message):
    fake_host("0::/", {".": 8 * GIB})
    devices = [accelerator(0, 80), accelerator(1, 40), accelerator(2, None)]
    require_room(40 * GIB, "it", "fix", host_bytes=8 * GIB, devices=devices)
    with pytest.raises(jz.UserError, match=message):
        require_room(device_gib * GIB, "it", "fix", host_bytes=host_gib * GIB, devices=devices)


def test_a_run_over_its_cgroups_limit_leaves_no_folder(fake_host, tmp_path):
    fake_host("0::/job", {"job": GIB})
    settings = TINY_RUN | {"replay": {"capacity": 2**26}}
    with pytest.raises(jz.UserError, match=r"host memory, and the cgroup limit in .* is 1.00 GiB"):
        jz.train("tic-tac-toe", out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("seeds", "buffers"), [([0], 1), ([0, 1, 2], 4)])
def test_the_estimate_has_no_copy_of_the_buffer_for_a_save(fake_host, seeds, buffers):
    """Several seeds need room for one more buffer while they start."""
    algorithm = tiny(replay={"capacity": 2**26}, devices=4, iterations=1, evaluation={"every": 0})
    job = Job.checked([PlannedRun(algorithm, algorithm.config)] * len(seeds), begun=False)
    fake_host("0::/", {".": 1})
    with pytest.raises(jz.UserError) as refusal:
        dataclasses.replace(job, process_bytes=10 * GIB).require_room(0)
    needed = float(re.findall(r"needs ([\d.]+) GiB", str(refusal.value))[0])
    assert 0 < needed - 10 - buffers * size_in_bytes(job.shapes.lanes) / GIB < 0.25
