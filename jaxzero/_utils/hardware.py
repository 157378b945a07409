"""Names the devices that JAX computes on, and warns if it has overlooked a GPU."""

import functools
import importlib.metadata
import importlib.util
import logging
import os
from collections.abc import Sequence
from pathlib import Path

import jax

NVIDIA_FIX = "Install jaxzero's `cuda` extra, and check the driver with nvidia-smi"
GPU_FIXES = {
    "/dev/nvidiactl": NVIDIA_FIX,
    "/dev/nvidia0": NVIDIA_FIX,
    "/dev/kfd": "Install JAX's ROCm plugin for this AMD GPU, and check the driver with rocm-smi",
    "/dev/dxg": "If it is NVIDIA's, install jaxzero's `cuda` extra, and check the Windows driver",
}
"""The advice that lets JAX use a GPU, for each device file that a GPU's driver creates."""


def device_name(devices: Sequence[jax.Device] | None = None) -> str:
    """Returns a name such as `cpu` or `4 x NVIDIA H100`, for `devices` or JAX's default device."""
    devices = jax.local_devices()[:1] if devices is None else devices
    kind = devices[0].device_kind
    return kind if len(devices) == 1 else f"{len(devices)} x {kind}"


def may_have_accelerator() -> bool:
    """Returns whether JAX could find an accelerator, without starting JAX's backend."""
    if _chosen_platforms():
        return _chosen_platforms()[0] != "cpu"
    return _is_installed("libtpu") or (bool(_gpu_files()) and _has_plugin())


@functools.cache  # The cache makes it warn only once in a process.
def warn_of_unused_gpu() -> None:
    """Warns if the machine has a GPU and JAX has fallen back to the CPU.

    It may start JAX's backend, so reserve any virtual CPU devices first.
    """
    files = _gpu_files()
    if files and _chosen_platforms()[:1] != ["cpu"] and jax.default_backend() == "cpu":
        logging.getLogger("jaxzero").warning(
            "warning: this machine has a GPU, but JAX is using the CPU. %s. "
            "To use the CPU without this warning, set JAX_PLATFORMS=cpu.",
            GPU_FIXES[files[0]],
        )


def _gpu_files() -> list[str]:
    return [file for file in GPU_FIXES if Path(file).exists()]


def _chosen_platforms() -> list[str]:
    """Returns the platforms that JAX_PLATFORMS names, of which the first is the default."""
    names = jax.config.jax_platforms  # type: ignore[attr-defined]
    return names.split(",") if names else []


def _has_plugin() -> bool:
    """Looks for a JAX plugin as JAX does: as a namespace package, and as an entry point."""
    entry_points = importlib.metadata.entry_points(group="jax_plugins")
    return _is_installed("jax_plugins") or bool(entry_points)


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def core_count() -> int:
    """Returns the number of cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1
