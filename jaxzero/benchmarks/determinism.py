"""Measures the cost of making a GPU bit-for-bit deterministic, which an exact resume needs."""

from collections.abc import Iterator

import jax
import numpy as np

from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import compile_together, median_seconds
from jaxzero.runs.recipes import make_algorithm

DETERMINISTIC = {"xla_gpu_exclude_nondeterministic_ops": True, "xla_gpu_autotune_level": 0}
"""The XLA options that make a GPU deterministic. Other devices ignore them."""
WARM_UP = 4
"""The iterations before the timing, so that games have ended and the updates have examples."""


def bench(preset: str, **settings: object) -> Iterator[Row]:
    """Times an iteration with and without those options, and checks that it repeats with them."""
    algorithm = make_algorithm(preset, **settings)
    state = jax.jit(algorithm.init)(jax.random.key(0))
    exact_step = jax.jit(algorithm.step, compiler_options=DETERMINISTIC)
    usual_step = jax.jit(algorithm.step)
    functions = (lambda: exact_step(state)[0]), (lambda: usual_step(state)[0])
    compile_together(*functions)
    for _ in range(WARM_UP):
        state, _ = usual_step(state)
    exact, usual = median_seconds(*functions)
    first, second = (jax.tree.leaves(exact_step(state)[0]) for _ in range(2))
    notes = {"repeats_exactly": float(all(map(np.array_equal, first, second)))}
    yield Row("determinism", preset, 1e3 * exact, 1e3 * usual, "ms", usual / exact, notes)
