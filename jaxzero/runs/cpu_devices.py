"""Virtual CPU devices, which must be requested before JAX computes anything."""

import contextlib
import os

import jax

from jaxzero.algorithms.config import RunConfig

MAX_CPU_DEVICES = 256


def reserve_cpu_devices(config: RunConfig) -> None:
    """Asks for the virtual CPU devices of `config`, which works only before JAX computes."""
    already = max(jax.config.jax_num_cpu_devices, 1)  # type: ignore[attr-defined]
    if already < (count := config.devices or one_per_core(config)) <= MAX_CPU_DEVICES:
        with contextlib.suppress(RuntimeError):  # Too late; `make_mesh` says so if it matters.
            jax.config.update("jax_num_cpu_devices", count)


def one_per_core(config: RunConfig) -> int:
    """Returns the number of cores, up to `config.cpu_devices`, rounded down to a power of two.

    The presets' sizes divide by powers of two.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return 2 ** (min(config.cpu_devices, cores or 1).bit_length() - 1)
