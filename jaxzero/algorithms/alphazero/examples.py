"""What AlphaZero stores for each position, and how its value target is settled.

A value target is a lambda return, `target[t] = value[t] + link[t] * target[t + 1]`. Self-play
stores both terms. When the game ends, the sum is written back over `value`, and `link` becomes 0.
The position is then settled, and only settled positions are sampled.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.algorithms import common
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.common import Examples, Target
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.replay.ring import Ring

BOOKKEEPING = ("link", "last")
"""The fields that only serve to settle the rest. `last` marks a game's last move."""

MAX_WAIT = 512
"""A game with more moves than this is settled in pieces, each ending on the search's value."""


def example_spec(env: Env, targets: Mapping[str, Target]) -> Examples:
    """Returns the shapes of one stored example."""
    spec = common.position_spec(env) | {"link": common.scalar_spec(jnp.float32)}
    if common.named_at_end(targets):
        if env.max_moves > MAX_WAIT:
            raise UserError(f"an at_end target needs games of at most {MAX_WAIT} moves; drop it")
        spec["last"] = common.scalar_spec(bool)
    return spec | common.target_specs(env, targets, taken=[*spec, *BOOKKEEPING])


def make_example(
    env: Env,
    config: AlphaZeroConfig,
    step: common.Transition,
    closed: Array,
    targets: Mapping[str, Target],
) -> Examples:
    """Returns the unsettled examples of a move, where `closed` `[B]` marks the end of a piece."""
    example = common.searched_example(step, targets)
    # What follows a random move or a move limit says nothing about the position. Its target is
    # then the search's value alone.
    cut = step.extras.explored | (closed & ~step.after.terminated)
    share = jnp.where(cut, 1.0, config.search_value_share)
    example["value"] = share * example["value"] + (1 - share) * (step.reward / env.max_return)
    example["link"] = (1 - share) * (config.discount * step.sign)
    return example | {"last": step.after.finished} if common.named_at_end(targets) else example


def settling_span(env: Env, moves: int) -> int:
    """Returns how far back settling may reach: a whole game, and an iteration's `moves`."""
    return min(env.max_moves, MAX_WAIT) + moves


def settle(ring: Ring, unsettled: Array, span: int, targets: Mapping[str, Target]) -> Ring:
    """Writes back the targets of every finished game among the newest `span` items.

    `unsettled` `[lanes]` says how many of the newest items belong to a game still in progress.
    """
    newest, waiting = ring.newest(span), jnp.arange(span)[::-1] < unsettled[:, None]
    value = common.discounted_sums(newest["value"].T, newest["link"].T, jnp.zeros(ring.lanes)).T
    changes = {
        "value": jnp.where(waiting, newest["value"], value),
        "link": waiting * newest["link"],
    }
    for name in common.named_at_end(targets):
        ends = jax.lax.cummin(jnp.where(newest["last"], jnp.arange(span), span - 1), 1, True)
        changes[name] = jax.tree.map(lambda x, ends=ends: x[ring.lane_numbers, ends], newest[name])
    return ring.amend(changes)


def settled_examples(ring: Ring, unsettled: Array) -> Examples:
    """Copies the examples of finished games to the host, as `[count, ...]` and the oldest first."""
    items, age = common.items_by_age(ring)
    ready = (np.asarray(unsettled) <= age[:, None]) & (age[:, None] < np.asarray(ring.size))
    return {name: x.swapaxes(0, 1)[ready] for name, x in items.items() if name not in BOOKKEEPING}


def load_examples(ring: Ring, examples: Mapping[str, np.ndarray]) -> Ring:
    """Returns a ring that holds just `examples`, which are like those of `settled_examples`."""
    if "last" in examples:
        raise UserError("it holds the games of MuZero or DQN; export a run of AlphaZero")
    count = np.size(examples.get("value", ()))
    settled = {"link": np.zeros(count), "last": np.ones(count)}
    return jax.jit(Ring.refilled)(ring, common.fit_to_ring(ring, {**examples, **settled}))
