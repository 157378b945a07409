"""Checks that work fits in the device's and the host's memory before it starts."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import jax
import psutil

from jaxzero._utils.aliases import PyTree
from jaxzero.errors import UserError

PROCESS_FOLDER = Path("/proc/self")
"""The folder in which Linux lists this process's control groups (cgroups) and mounts."""
LIMIT_FILES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}
"""The file with a cgroup's memory limit, by the type of file system: version 1 or version 2."""


class Limit(NamedTuple):
    """A limit on memory."""

    size: int
    """The limit in bytes."""
    source: str
    """The words that come before the size in a message, such as `the host has`."""


def size_in_bytes(arrays: PyTree) -> int:
    """Returns the total size of a pytree of arrays, or of `jax.ShapeDtypeStruct`s."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(arrays))


def require_room(
    device_bytes: float,
    what: str,
    fix: str,
    *,
    host_bytes: float = 0,
    devices: Sequence[jax.Device] | None = None,
) -> None:
    """Raises `UserError`, naming the limit, if work cannot fit on its devices or on the host.

    Args:
        device_bytes: The memory needed on each device. CPU devices take it from the host.
        what: A description of the work, as the subject of the message.
        fix: The advice that ends the message.
        host_bytes: The further memory needed on the host.
        devices: This process's devices that do the work. By default, it is the first device.
    """

    def require(needed: float, kind: str, limit: Limit) -> None:
        if needed > limit.size:
            raise UserError(
                f"{what} needs {needed / 2**30:.2f} GiB of {kind} memory, "
                f"and {limit.source} {limit.size / 2**30:.2f} GiB; {fix}"
            )

    for device in devices or jax.local_devices()[:1]:
        if device.platform == "cpu":
            host_bytes += device_bytes
        elif size := (device.memory_stats() or {}).get("bytes_limit"):
            source = f"JAX's limit on device {device.id} ({device.device_kind}) is"
            require(device_bytes, "device", Limit(size, source))
    require(host_bytes, "host", host_limit())


def host_limit() -> Limit:
    """Returns the host's memory, or the tightest cgroup limit if less, as in a container."""
    limits = [Limit(psutil.virtual_memory().total, "the host has")]
    for file in _cgroup_limit_files():
        # A cgroup without a limit has no such file, or one that says "max".
        with contextlib.suppress(OSError, ValueError):
            limits.append(Limit(int(file.read_text()), f"the cgroup limit in {file} is"))
    return min(limits)


def _cgroup_limit_files() -> Iterator[Path]:
    """Yields the limit files of this process's cgroup and its ancestors, whose limits all apply."""
    cgroups = _own_cgroups()
    for line in _process_lines("mountinfo"):
        mount, _, file_system = line.partition(" - ")
        kind = file_system.partition(" ")[0]
        if kind not in cgroups:
            continue
        # A container may mount only a subtree of the cgroups, which begins at `root`.
        root, mount_point = mount.split(" ")[3:5]
        if cgroups[kind].is_relative_to(root):
            own = cgroups[kind].relative_to(root)
            yield from (
                Path(mount_point, group, LIMIT_FILES[kind]) for group in (own, *own.parents)
            )


def _own_cgroups() -> dict[str, PurePosixPath]:
    """Returns the cgroups that can limit this process's memory, keyed as `LIMIT_FILES` is."""
    cgroups = {}
    for line in _process_lines("cgroup"):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers:
            cgroups["cgroup2"] = PurePosixPath(path)
        elif "memory" in controllers.split(","):
            cgroups["cgroup"] = PurePosixPath(path)
    return cgroups


def _process_lines(name: str) -> list[str]:
    try:
        return (PROCESS_FOLDER / name).read_text(errors="replace").splitlines()
    except OSError:  # Only Linux has these files.
        return []
