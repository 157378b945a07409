"""Loops whose length depends on the data, in a form that suits each platform.

A GPU waits for the host each time that it tests a loop's condition, and never in a loop with a
fixed count. A CPU tests for nothing, and saves the turns that it skips. The accelerator's forms
make surplus turns, so a body must change nothing that matters once its condition is false.
"""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

Carry = TypeVar("Carry")
TURNS_PER_TEST = 8


def short_loop(
    going: Callable[[Carry], Array],
    body: Callable[[Carry], Carry],
    start: Carry,
    *,
    most: int,
    unroll: int = 1,
) -> Carry:
    """A `while_loop` that is known to end within `most` turns. An accelerator makes them all."""
    return jax.lax.platform_dependent(
        start,
        cpu=lambda carry: jax.lax.while_loop(going, body, carry),
        default=lambda carry: _repeated(body, carry, most, unroll),
    )


def long_loop(
    going: Callable[[Carry], Array], body: Callable[[Carry], Carry], start: Carry
) -> Carry:
    """A `while_loop` whose condition an accelerator tests only every few turns."""

    def several_turns(carry: Carry) -> Carry:
        return _repeated(body, carry, TURNS_PER_TEST)

    return jax.lax.platform_dependent(
        start,
        cpu=lambda carry: jax.lax.while_loop(going, body, carry),
        default=lambda carry: jax.lax.while_loop(going, several_turns, carry),
    )


def _repeated(body: Callable[[Carry], Carry], start: Carry, turns: int, unroll: int = 1) -> Carry:
    return jax.lax.fori_loop(0, turns, lambda _, carry: body(carry), start, unroll=unroll)


def _across_seeds(reduce: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """`reduce`, which under `vmap` takes in the mapped axis too.

    A loop that it bounds runs in step for all seeds, and is spared the copy of its whole carry that
    `vmap` would make at every turn. The body must leave alone the lanes that have nothing to do.
    """
    reduced = jax.custom_batching.custom_vmap(lambda lanes: reduce(lanes))
    reduced.def_vmap(lambda size, mapped, lanes: (reduced(lanes), False))
    return reduced


any_lane, least_lane = _across_seeds(jnp.any), _across_seeds(jnp.min)
