"""Loops whose length depends on the data, in a form that suits each platform.

A GPU waits for the host each time that it tests a `while_loop`'s condition, and never in a loop
with a fixed count. On a CPU the test is free, and stopping early saves work. The accelerator's
forms run extra iterations, so a body must change nothing that matters once its condition is false.
"""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

Carry = TypeVar("Carry")
ITERATIONS_PER_TEST = 8


def short_loop(
    going: Callable[[Carry], Array],
    body: Callable[[Carry], Carry],
    start: Carry,
    *,
    most: int,
    unroll: int = 1,
) -> Carry:
    """Runs `body` while `going`, for a loop that is known to end within `most` iterations.

    An accelerator always runs `most` iterations, `unroll` at a time, and never tests `going`.
    """
    return jax.lax.platform_dependent(
        start,
        cpu=lambda carry: jax.lax.while_loop(going, body, carry),
        default=lambda carry: _repeat(body, carry, most, unroll),
    )


def long_loop(
    going: Callable[[Carry], Array], body: Callable[[Carry], Carry], start: Carry
) -> Carry:
    """Runs `body` while `going`, which an accelerator tests only every few iterations."""

    def several_iterations(carry: Carry) -> Carry:
        return _repeat(body, carry, ITERATIONS_PER_TEST)

    return jax.lax.platform_dependent(
        start,
        cpu=lambda carry: jax.lax.while_loop(going, body, carry),
        default=lambda carry: jax.lax.while_loop(going, several_iterations, carry),
    )


def _repeat(body: Callable[[Carry], Carry], start: Carry, times: int, unroll: int = 1) -> Carry:
    return jax.lax.fori_loop(0, times, lambda _, carry: body(carry), start, unroll=unroll)


def _across_seeds(reduce: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Returns a form of `reduce` that, under `vmap`, reduces over the mapped axis too.

    A loop whose condition or bound uses it runs in lockstep for all seeds. That avoids the copy of
    the whole carry that `vmap` would otherwise make in every iteration. The loop's body must leave
    unchanged the lanes that have nothing to do.
    """
    reduced = jax.custom_batching.custom_vmap(lambda lanes: reduce(lanes))
    reduced.def_vmap(lambda size, mapped, lanes: (reduced(lanes), False))
    return reduced


any_lane = _across_seeds(jnp.any)
"""Returns whether any lane is true, including the lanes of other seeds under `vmap`."""
least_lane = _across_seeds(jnp.min)
"""Returns the minimum over all lanes, including the lanes of other seeds under `vmap`."""
