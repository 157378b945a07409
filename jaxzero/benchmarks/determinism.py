"""What it costs to make a GPU give the same bits every time, as an exact resume needs."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import compile_together, median_seconds
from jaxzero.runs.recipes import make_algorithm

DETERMINISTIC = {"xla_gpu_exclude_nondeterministic_ops": True, "xla_gpu_autotune_level": 0}
"""XLA's options for that. Other devices ignore them."""
WARM_UP = 4
"""Iterations before the timing, so that games have ended and the updates have examples."""


def bench(preset: str, **settings: Any) -> Iterator[Row]:
    """An iteration with those options against one without, and whether it then repeats exactly."""
    algorithm = make_algorithm(preset, **settings)
    state = jax.jit(algorithm.init)(jax.random.key(0))
    exact_step = jax.jit(algorithm.step, compiler_options=DETERMINISTIC)
    usual_step = jax.jit(algorithm.step)
    rivals = (lambda: exact_step(state)[0]), (lambda: usual_step(state)[0])
    compile_together(*rivals)
    for _ in range(WARM_UP):
        state, _ = usual_step(state)
    exact, usual = median_seconds(*rivals)
    first, second = (jax.tree.leaves(exact_step(state)[0]) for _ in range(2))
    notes = {"repeats_exactly": float(all(map(np.array_equal, first, second)))}
    yield Row("determinism", preset, 1e3 * exact, 1e3 * usual, "ms", usual / exact, notes)
