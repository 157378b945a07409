"""Choosing devices, and compiling an algorithm's phases for them."""

import contextlib
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import platformdirs
import psutil
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxzero.algorithms.base import Algorithm, Metrics, Phase, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.errors import UserError

AXIS = "devices"
PARTS = TrainState(shared=PartitionSpec(), lanes=PartitionSpec(AXIS))
MAX_CPU_DEVICES = 256
CACHE_BYTES = 2**30

CompiledPhase = Callable[[TrainState], tuple[TrainState, Metrics]]


def use_compilation_cache() -> None:
    """Keeps compiled programs in the user's cache folder, unless JAX has been given another."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        compilation_cache.set_cache_dir(platformdirs.user_cache_dir("jaxzero"))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        compilation_cache.reset_cache()


def reserve_cpu_devices(config: RunConfig) -> None:
    """Asks for virtual CPU devices, which works only before JAX's first computation."""
    already = max(jax.config.jax_num_cpu_devices, 1)  # type: ignore[attr-defined]
    if already < (count := config.devices or _one_per_core(config)) <= MAX_CPU_DEVICES:
        with contextlib.suppress(RuntimeError):  # Too late; `make_mesh` says so if it matters.
            jax.config.update("jax_num_cpu_devices", count)


def _one_per_core(config: RunConfig) -> int:
    """A power of two, which the presets' sizes divide by."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return 2 ** (min(config.cpu_devices, cores or 1).bit_length() - 1)


def make_mesh(config: RunConfig) -> Mesh:
    """The devices that `config` asks for, in a row."""
    available = jax.devices()
    on_cpu = available[0].platform == "cpu"
    usual = math.gcd(_one_per_core(config), len(available)) if on_cpu else len(available)
    count = config.devices or usual
    if count > len(available):
        fix = "ask for fewer"
        if on_cpu and count <= MAX_CPU_DEVICES:
            fix = f"set JAX_NUM_CPU_DEVICES={count} before Python starts"
        raise UserError(f"devices is {count}, and JAX has {len(available)}; {fix}")
    # `jax.make_mesh` would give explicit axes, under which ordinary indexing fails.
    return Mesh(np.array(available[:count]), (AXIS,))


def require_room(shapes: TrainState, mesh: Mesh) -> None:
    """Refuses a state that is larger than the devices' memory."""
    needed = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
    limit = (mesh.devices.flat[0].memory_stats() or {}).get("bytes_limit")
    room = limit * mesh.size if limit else psutil.virtual_memory().total
    if needed > room:
        raise UserError(
            f"the training state needs {needed / 2**30:.1f} GiB, and there is "
            f"{room / 2**30:.1f} GiB; lower replay.capacity or the network's size"
        )


def shardings(mesh: Mesh) -> TrainState:
    return TrainState(*(NamedSharding(mesh, part) for part in PARTS))


def on_mesh(phase: Phase, mesh: Mesh) -> Any:
    """`phase`, jitted for a whole state spread over `mesh`, which it consumes."""
    axis_name = AXIS if mesh.size > 1 else None
    # mctx's and pgx's loops fail the varying-axes check. Without it, `psum` must be explicit,
    # and a replicated output is simply the first device's.
    spread = jax.shard_map(
        lambda state: phase(state, axis_name),
        mesh=mesh,
        in_specs=(PARTS,),
        out_specs=(PARTS, PartitionSpec()),
        check_vma=False,
    )
    return jax.jit(spread, in_shardings=(shardings(mesh),), donate_argnums=0)


def compile_phases(
    algorithm: Algorithm, shapes: TrainState, mesh: Mesh, first_state: Callable[[], TrainState]
) -> tuple[dict[str, CompiledPhase], TrainState]:
    """Compiles every phase, and meanwhile calls `first_state`. XLA compiles outside the GIL."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiling = {
            name: pool.submit(on_mesh(phase, mesh).lower(shapes).compile)
            for name, phase in algorithm.phases.items()
        }
        state = first_state()
        return {name: job.result() for name, job in compiling.items()}, state
