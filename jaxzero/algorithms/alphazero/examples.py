"""What AlphaZero stores for each position, how its value target is settled, and its loss.

A value target is a lambda return, `target[t] = value[t] + link[t] * target[t + 1]`. Self-play
stores both terms. When the game ends, the sum is written back over `value`, and `link` becomes 0.
The position is then settled, and only settled positions are sampled.

If the game needs a value for each player, the terms are by seat. Settling puts them in turn order,
from the position's `mover` on, and that becomes 0 too.
"""

import functools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.masks import mask_logits
from jaxzero.algorithms import common
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.ownership import unknown_owners
from jaxzero.algorithms.common import Examples, Target
from jaxzero.envs.base import Env
from jaxzero.envs.planning import in_turn_order, needs_value_per_player, value_shape
from jaxzero.errors import UserError
from jaxzero.networks.base import Network
from jaxzero.replay.ring import Ring
from jaxzero.search.model import scored_reward

BOOKKEEPING = ("link", "last", "mover")
"""The fields that only serve to settle the rest. `last` marks the end of a game or piece."""

MAX_WAIT = 512
"""A game with more moves than this is settled in pieces, each ending on the search's value."""


def example_spec(env: Env, targets: Mapping[str, Target]) -> Examples:
    """Returns the shapes of one stored example."""
    spec = common.position_spec(env) | {"link": common.scalar_spec(jnp.float32)}
    if needs_value_per_player(env):
        spec["value"] = jax.ShapeDtypeStruct(value_shape(env), jnp.float32)
        spec["mover"] = common.scalar_spec(jnp.int16)
    if common.named_at_end(targets):
        spec["last"] = common.scalar_spec(bool)
    return spec | common.target_specs(env, targets, taken=[*spec, *BOOKKEEPING])


def with_return_terms(
    env: Env, config: AlphaZeroConfig, example: Examples, step: common.Transition, closed: Array
) -> Examples:
    """Turns the search's value into the two terms, where `closed` `[B]` marks a piece's end."""
    # What follows a random move or a move limit says nothing about the position. Its target is
    # then the search's value alone.
    cut = step.extras.explored | (closed & ~step.after.terminated)
    share = jnp.where(cut, 1.0, config.search_value_share)
    if needs_value_per_player(env):
        rewards, link = step.after.rewards / env.max_return, config.discount * jnp.abs(step.sign)
        values = share[:, None] * step.extras.plan.values + (1 - share[:, None]) * rewards
        return example | {"value": values, "link": (1 - share) * link, "mover": step.now.player}
    reward = scored_reward(env, config.search, step.now.player, step.after.state)
    value = share * example["value"] + (1 - share) * (reward / env.max_return)
    return example | {"value": value, "link": (1 - share) * (config.discount * step.sign)}


def settling_span(env: Env, moves: int) -> int:
    """Returns how far back settling may reach: a whole game, and an iteration's `moves`."""
    return min(env.max_moves, MAX_WAIT) + moves


def settle(ring: Ring, unsettled: Array, span: int, targets: Mapping[str, Target]) -> Ring:
    """Writes back the targets of every finished game among the newest `span` items.

    `unsettled` `[lanes]` says how many of the newest items belong to a game still in progress.
    """
    newest, waiting = ring.newest(span), jnp.arange(span)[::-1] < unsettled[:, None]
    terms = newest["value"].T  # Any axis of players now comes before those of time and lanes.
    sums = functools.partial(
        common.discounted_sums, discounts=newest["link"].T, last=jnp.zeros(ring.lanes)
    )
    changes = {"link": waiting * newest["link"]}
    if "mover" in newest:
        values = in_turn_order(jax.vmap(sums)(terms).T, newest["mover"])
        changes["value"] = jnp.where(waiting[..., None], newest["value"], values)
        changes["mover"] = waiting * newest["mover"]
    else:
        changes["value"] = jnp.where(waiting, newest["value"], sums(terms).T)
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
    count = common.example_count(examples, "value")
    settled = {"link": np.zeros(count), "last": np.ones(count), "mover": np.zeros(count)}
    unknown = unknown_owners(common.item_spec(ring), count)
    return jax.jit(Ring.refill)(ring, common.fit_to_ring(ring, {**unknown, **examples, **settled}))


def policy_value_loss(
    network: Network, params: Params, examples: Examples, *, value_weight: float = 2.0
) -> tuple[Array, dict[str, Array]]:
    """Computes the cross-entropy with the search's policy, plus the squared error of the value.

    Args:
        network: A network that gives logits `[B, A]` and values `[B]`.
        params: Its weights.
        examples: `observation` `[B, ...]`, `legal` and `policy` `[B, A]`, and `value` `[B]`.
            If there is a value for each player, both values are `[B, P]`.
        value_weight: The weight of the value loss.

    Returns:
        The losses `[B]`, and the metrics `policy_loss` and `value_loss`, each `[B]`.
    """
    logits, value, *_ = network.apply(params, examples["observation"])
    return output_losses(logits, value, examples, value_weight)


def output_losses(
    logits: Array, value: Array, examples: Examples, value_weight: float
) -> tuple[Array, dict[str, Array]]:
    """Does the same as `policy_value_loss`, given the network's outputs."""
    log_prior = jax.nn.log_softmax(mask_logits(logits, examples["legal"]))
    policy_loss = -jnp.sum(examples["policy"] * jnp.where(examples["legal"], log_prior, 0), axis=1)
    value_loss = jnp.square(value - examples["value"])
    value_loss = value_loss.mean(axis=1) if value.ndim == 2 else value_loss
    losses = policy_loss + value_weight * value_loss
    return losses, {"policy_loss": policy_loss, "value_loss": value_loss}
