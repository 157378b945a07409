"""Timing rivals fairly: warm, in one process, and taking turns."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

RUNS = 5


class Row(NamedTuple):
    bench: str
    case: int | str
    ours: float
    baseline: float
    unit: str
    ratio: float
    """How many times faster ours is."""
    notes: dict[str, float] | None = None


def median_seconds(*rivals: Callable[[], Any]) -> list[float]:
    """Each function's median time over alternating runs, after one to compile it."""

    def seconds(rival: Callable[[], Any]) -> float:
        start = time.perf_counter()
        jax.block_until_ready(rival())
        return time.perf_counter() - start

    _, *rounds = ([seconds(rival) for rival in rivals] for _ in range(1 + RUNS))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def stateful(step: Callable[[Any], Any], state: Any) -> Callable[[], Any]:
    """A function that moves `state` on by `step`, jitted and in place, each time it is called."""
    jitted = jax.jit(step, donate_argnums=0)

    def advance() -> Any:
        nonlocal state
        state = jitted(state)
        return state

    return advance
