"""From regrets to a policy, and from visits to what the two networks learn."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.masks import highest, mask_logits
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.deep_cfr.config import RegretConfig
from jaxzero.algorithms.deep_cfr.visits import Visits
from jaxzero.networks.base import Network

LEAST_WEIGHT = 2.0**-100


def current_policy(config: RegretConfig, regrets: Array, legal: Array) -> Array:
    """`[B, A]`. With no positive regret to match, it plays the highest, as Brown et al. do."""
    if config.rule == "hedge":
        return jax.nn.softmax(mask_logits(config.hedge_scale * regrets, legal))
    regrets = mask_logits(regrets, legal)
    # A sum and not a test of the highest's sign, so that no rounding can leave every weight at 0.
    weights = jnp.maximum(regrets, 0) + LEAST_WEIGHT * highest(regrets)
    return weights / weights.sum(axis=1, keepdims=True)


def regret_examples(config: RegretConfig, visits: Visits, earlier: Array) -> Examples:
    """After `earlier` iterations of the player's."""
    target = visits.advantage
    if config.discounted:
        grown, old = earlier**config.discount_power, visits.advice.regrets
        discount = jnp.minimum(grown / (grown + 1), config.max_discount)
        target += discount * (old if config.rule == "hedge" else jnp.maximum(old, 0))
    return {
        "observation": visits.observation,
        "known": visits.known,
        "regrets": jnp.where(visits.known, target, 0),
        "value": visits.value,
    }


def strategy_examples(visits: Visits) -> Examples:
    policy = visits.advice.policy.astype(jnp.float16)
    return {"observation": visits.observation, "legal": visits.legal, "policy": policy}


def regret_loss(
    network: Network, params: Any, examples: Examples, *, value_weight: float = 0.1
) -> tuple[Array, dict[str, Array]]:
    """The squared errors of the `known` regrets, summed, and of the value."""
    regrets, value, *_ = network.apply(params, examples["observation"])
    error = jnp.sum(jnp.square(regrets - examples["regrets"]), axis=1, where=examples["known"])
    value_error = jnp.square(value - examples["value"])
    return error + value_weight * value_error, {"regret_loss": error, "value_loss": value_error}


def strategy_loss(
    network: Network, params: Any, examples: Examples
) -> tuple[Array, dict[str, Array]]:
    """The cross-entropy, which the weighted mean of a view's policies makes least."""
    logits = mask_logits(network.apply(params, examples["observation"])[0], examples["legal"])
    return optax.softmax_cross_entropy(logits, examples["policy"].astype(jnp.float32)), {}
