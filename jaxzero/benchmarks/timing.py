"""Times functions fairly against each other: already compiled, in one process, and taking turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp

from jaxzero._utils.aliases import PyTree, TreeT

Cycle = Callable[[PyTree, PyTree], tuple[PyTree, PyTree]]
"""One use of a replay buffer, as a function `(buffer, input) -> (buffer, sample)`."""


def compile_together(*functions: Callable[[], object]) -> None:
    """Calls independent functions once, each in a thread, so that XLA compiles them in parallel."""
    with ThreadPoolExecutor(len(functions)) as pool:
        list(pool.map(lambda function: jax.block_until_ready(function()), functions))


def median_seconds(*functions: Callable[[], object], runs: int = 5) -> list[float]:
    """Returns each function's median time over `runs` alternating calls, after a warm-up call."""
    rounds = time_in_turns(functions, runs)
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def time_in_turns(functions: Sequence[Callable[[], object]], runs: int) -> list[list[float]]:
    """Calls the functions in turn, and returns the seconds `[runs][functions]` after a warm-up."""

    def time_call(function: Callable[[], object]) -> float:
        start = time.perf_counter()
        jax.block_until_ready(function())
        return time.perf_counter() - start

    _, *rounds = ([time_call(function) for function in functions] for _ in range(1 + runs))
    return rounds


def make_stepper(step: Callable[[TreeT], TreeT], state: TreeT) -> Callable[[], TreeT]:
    """Returns a function that applies the jitted `step` to `state`, in place, at each call."""
    jitted = jax.jit(step, donate_argnums=0)

    def advance() -> TreeT:
        nonlocal state
        state = jitted(state)
        return state

    return advance


def make_scan_stepper(cycle: Cycle, buffer: PyTree, inputs: PyTree) -> Callable[[], object]:
    """Returns a function that scans `cycle` over `inputs` at each call, changing `buffer`."""

    def step(carry: tuple[PyTree, PyTree], each: PyTree) -> tuple[tuple[PyTree, PyTree], None]:
        buffer, largest = carry
        buffer, sample = cycle(buffer, each)
        # Every sample must affect the result, or XLA would compute only the last one.
        return (buffer, jax.tree.map(jnp.maximum, largest, sample)), None

    _, sample = jax.eval_shape(cycle, buffer, jax.tree.map(lambda x: x[0], inputs))
    start = buffer, jax.tree.map(jnp.zeros_like, sample)
    return make_stepper(lambda carry: jax.lax.scan(step, carry, inputs)[0], start)
