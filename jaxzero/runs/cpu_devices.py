"""Virtual CPU devices, which must be requested before JAX computes anything."""

import contextlib

import jax

from jaxzero._utils.hardware import core_count
from jaxzero.algorithms.config import RunConfig

MAX_CPU_DEVICES = 256


def reserve_cpu_devices(config: RunConfig, *, sweep: bool = False) -> None:
    """Asks for the virtual CPU devices of `config`, which works only before JAX computes.

    A `sweep` gets one for each core, among which it can divide its runs.
    """
    already = max(jax.config.jax_num_cpu_devices, 1)  # type: ignore[attr-defined]
    usual = min(core_count(), MAX_CPU_DEVICES) if sweep else one_per_core(config)
    if already < (count := config.devices or usual) <= MAX_CPU_DEVICES:
        with contextlib.suppress(RuntimeError):  # Too late; `make_mesh` says so if it matters.
            jax.config.update("jax_num_cpu_devices", count)


def one_per_core(config: RunConfig) -> int:
    """Returns the number of cores, up to `config.cpu_devices`, rounded down to a power of two.

    The presets' sizes divide by powers of two.
    """
    return 2 ** (min(config.cpu_devices, core_count()).bit_length() - 1)
