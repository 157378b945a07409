"""What AlphaZero stores for each position, and how its value target is settled.

A value target is a lambda return, `target[t] = value[t] + link[t] * target[t + 1]`. Self-play
stores both terms. When the game ends, the sum is written back over `value`, and `link` becomes 0;
until then the position is not sampled.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.trees import select
from jaxzero.algorithms.common.examples import Examples, fitted_examples, held_by_age, position_spec
from jaxzero.algorithms.common.targets import Target, named_at_end, target_specs
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.replay.ring import Ring

BOOKKEEPING = ("link", "last")
"""Stored only to settle the rest. `last` marks a game's last move, for targets that need it."""

MAX_WAIT = 512
"""A game longer than this is settled in pieces, each ending on the search's value."""


def example_spec(env: Env, targets: Mapping[str, Target]) -> dict[str, jax.ShapeDtypeStruct]:
    spec = position_spec(env) | {"link": jax.ShapeDtypeStruct((), jnp.float32)}
    if named_at_end(targets):
        if env.max_moves > MAX_WAIT:
            raise UserError(f"an at_end target needs games of at most {MAX_WAIT} moves; drop it")
        spec["last"] = jax.ShapeDtypeStruct((), bool)
    return spec | target_specs(env, targets, taken=[*spec, *BOOKKEEPING])


def return_terms(
    search_value: Array, reward: Array, discount: Array, cut: Array, search_share: float
) -> Examples:
    """The `value` and `link` of a batch of moves.

    Args:
        search_value: of the position, for the mover.
        reward: what the move paid the mover.
        discount: of the next position's value to the mover: signed, and 0 after the game's end.
        cut: where what follows says nothing about the position, as after a random move or at the
            move limit. The target is then the search's value alone.
    """
    share = jnp.where(cut, 1.0, search_share)
    return {"value": share * search_value + (1 - share) * reward, "link": (1 - share) * discount}


def settling_span(env: Env, moves: int) -> int:
    """How far back a write-back may reach: a whole game, and the rest of an iteration's `moves`."""
    return min(env.max_moves, MAX_WAIT) + moves


def settle(ring: Ring, unsettled: Array, span: int, targets: Mapping[str, Target]) -> Ring:
    """Writes back the targets of every finished game among the newest `span` items.

    Args:
        unsettled: `[lanes]`: how many of the newest items belong to a game still in progress.
    """
    newest = ring.newest(span)
    at_end = named_at_end(targets)

    def back(later: Examples, own: Examples) -> tuple[Examples, Examples]:
        settled = {name: select(own["last"], own[name], later[name]) for name in at_end}
        settled["value"] = own["value"] + own["link"] * later["value"]
        return settled, settled

    none_later = {name: jnp.zeros_like(newest[name][:, 0]) for name in ["value", *at_end]}
    _, settled = jax.lax.scan(back, none_later, _transposed(newest), reverse=True)
    settled, waiting = _transposed(settled), jnp.arange(span)[::-1] < unsettled[:, None]
    value = jnp.where(waiting, newest["value"], settled["value"])
    return ring.amend(settled | {"value": value, "link": jnp.where(waiting, newest["link"], 0)})


def _transposed(examples: Examples) -> Examples:
    return jax.tree.map(lambda x: x.swapaxes(0, 1), examples)


def settled_examples(ring: Ring, unsettled: Array) -> dict[str, np.ndarray]:
    """The examples of finished games, `[count, ...]`, the oldest first."""
    held, age = held_by_age(ring)
    ready = (np.asarray(unsettled) <= age[:, None]) & (age[:, None] < np.asarray(ring.size))
    return {name: x.swapaxes(0, 1)[ready] for name, x in held.items() if name not in BOOKKEEPING}


def holding(ring: Ring, examples: Mapping[str, np.ndarray]) -> Ring:
    """`ring` with just `examples` in it, which are like those of `settled_examples`."""
    if "last" in examples:
        raise UserError("it holds the games of MuZero or DQN; export a run of AlphaZero")
    count = np.size(examples.get("value", ()))
    settled = {"link": np.zeros(count), "last": np.ones(count)}
    return jax.jit(Ring.refilled)(ring, fitted_examples(ring, {**examples, **settled}))
