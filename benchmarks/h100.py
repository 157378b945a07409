"""Compiles programs for an H100 on a machine that has no GPU. They can be read, but not run.

It needs the `compile-checks` extra, which holds XLA's GPU compiler and NVIDIA's assembler.
"""

import functools
import importlib.metadata
import os

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh

from jaxzero.algorithms.base import Algorithm, Phase
from jaxzero.runs.player import state_shapes
from jaxzero.training.devices import AXIS, DeviceLayout

# XLA's `GpuTargetConfigProto`, with the limits of the 80 GB SXM card.
TARGET = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 12 }
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132
  fpus_per_core: 128
  clock_rate_ghz: 1.98
  device_memory_size: 85000000000
  memory_bandwidth: 3350000000000
  l2_cache_size: 52428800
  threads_per_warp: 32
  threads_per_block_limit: 1024
  threads_per_core_limit: 2048
  registers_per_block_limit: 65536
  registers_per_core_limit: 65536
  shared_memory_per_block: 49152
  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647
  block_dim_limit_y: 65535
  block_dim_limit_z: 65535
}
"""


@functools.cache
def mesh(devices: int = 1) -> Mesh:
    """Returns a mesh of imaginary H100s. Call this before JAX's first computation."""
    if (version := importlib.metadata.version("jax-cuda13-pjrt")) != jax.__version__:
        raise RuntimeError(
            f"the GPU compiler is version {version}, and JAX is {jax.__version__}; "
            f"run: pip install jax-cuda13-pjrt=={jax.__version__}"
        )
    assembler = importlib.metadata.distribution("nvidia-cuda-nvcc")
    os.environ["CUDA_ROOT"] = str(assembler.locate_file("nvidia/cu13"))
    jax.config.update("jax_platforms", "cpu")
    cards = topologies.get_topology_desc(
        "h100", "cuda", target_config=TARGET, topology=f"1x1x{devices}"
    )
    return Mesh(np.array(cards.devices), (AXIS,))


def compile_phase(algorithm: Algorithm, phase: Phase, devices: int = 1) -> jax.stages.Compiled:
    """Compiles one of `algorithm`'s phases as the run loop does."""
    return DeviceLayout(mesh(devices)).jit(phase).lower(state_shapes(algorithm)).compile()
