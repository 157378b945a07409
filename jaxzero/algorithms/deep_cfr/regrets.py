"""From regrets to a policy, and from the visits of traversals to what the two networks learn."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero._utils.masks import highest, mask_logits
from jaxzero.algorithms.common import Examples
from jaxzero.algorithms.deep_cfr.config import RegretConfig
from jaxzero.envs.batched import TimeStep
from jaxzero.networks.base import Network

LEAST_WEIGHT = 2.0**-100


class Advice(NamedTuple):
    """What the advantage network of the player to move makes of a batch of positions."""

    regrets: Array
    """The network's regrets, `[B, A]`."""
    policy: Array
    """The current policy, `[B, A]`, with 0 for an illegal move."""
    value: Array
    """The player's expected scaled rewards from here on, `[B]`."""


Guide = Callable[[TimeStep], Advice]


class Visits(NamedTuple):
    """The positions that traversals met, each field `[N, ...]`. Some are only padding."""

    observation: Observation
    legal: Array
    player: Array
    advice: Advice
    advantage: Array
    """An estimate of what each move gains over the current policy, `[N, A]`."""
    known: Array
    """The moves that have such an estimate, as bool `[N, A]`."""
    value: Array
    """An estimate of what the current policy gains from here on."""
    weight: Array
    """The importance weight: 1 over the probability of the traverser's sampled moves to here."""
    teaches_regrets: Array
    """Whether the visit goes to the advantage reservoir."""
    teaches_strategy: Array
    """Whether the visit goes to the strategy reservoir."""
    fault: Array
    """Any fault in the game's rules, as `faults_in` gives it."""


def current_policy(config: RegretConfig, regrets: Array, legal: Array) -> Array:
    """Returns the policy `[B, A]` of regret matching or of Hedge.

    With no positive regret to match, it plays the highest, as Brown et al. do.
    """
    if config.rule == "hedge":
        return jax.nn.softmax(mask_logits(config.hedge_scale * regrets, legal))
    regrets = mask_logits(regrets, legal)
    # A sum and not a test of the highest's sign, so that no rounding can leave every weight at 0.
    weights = jnp.maximum(regrets, 0) + LEAST_WEIGHT * highest(regrets)
    return weights / weights.sum(axis=1, keepdims=True)


def regret_examples(config: RegretConfig, visits: Visits, earlier: Array) -> Examples:
    """Returns the advantage network's examples, after `earlier` iterations of its player."""
    target = visits.advantage
    if config.discounted:
        grown, old = earlier**config.discount_power, visits.advice.regrets
        discount = jnp.minimum(grown / (grown + 1), config.max_discount)
        target += discount * (old if config.rule == "hedge" else jnp.maximum(old, 0))
    regrets = {"known": visits.known, "regrets": jnp.where(visits.known, target, 0)}
    return {"observation": visits.observation, "value": visits.value} | regrets


def strategy_examples(visits: Visits) -> Examples:
    """Returns the strategy network's examples."""
    policy = visits.advice.policy.astype(jnp.float16)
    return {"observation": visits.observation, "legal": visits.legal, "policy": policy}


def regret_loss(
    network: Network, params: Params, examples: Examples, *, value_weight: float = 0.1
) -> tuple[Array, dict[str, Array]]:
    """Computes the advantage network's loss: the squared errors of its regrets and of its value.

    Args:
        network: A network that gives regrets `[B, A]` and values `[B]`.
        params: Its weights.
        examples: `observation` `[B, ...]`, `regrets` `[B, A]`, `value` `[B]`, and the mask `known`
            `[B, A]` of the regrets that have an estimate.
        value_weight: The weight of the value loss.

    Returns:
        The losses `[B]`, and the metrics `regret_loss` and `value_loss`, each `[B]`.
    """
    regrets, value, *_ = network.apply(params, examples["observation"])
    error = jnp.sum(jnp.square(regrets - examples["regrets"]), axis=1, where=examples["known"])
    value_error = jnp.square(value - examples["value"])
    return error + value_weight * value_error, {"regret_loss": error, "value_loss": value_error}


def strategy_loss(
    network: Network, params: Params, examples: Examples
) -> tuple[Array, dict[str, Array]]:
    """Computes the strategy network's cross-entropy, which the average policy minimises.

    Args:
        network: A network whose first output is logits `[B, A]`.
        params: Its weights.
        examples: `observation` `[B, ...]`, and `legal` and `policy` `[B, A]`.

    Returns:
        The losses `[B]`, and no metrics.
    """
    logits = mask_logits(network.apply(params, examples["observation"])[0], examples["legal"])
    return optax.softmax_cross_entropy(logits, examples["policy"].astype(jnp.float32)), {}
