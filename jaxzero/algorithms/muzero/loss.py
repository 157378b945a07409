"""MuZero's loss."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.trees import over_sequences
from jaxzero.algorithms.common.examples import Examples
from jaxzero.networks.world_model import SIGNS, WorldModel

DYNAMICS_GRADIENT = 0.5
"""The share of the gradient at each unrolled latent that goes back a move further."""


class Unrolled(NamedTuple):
    """What a model predicts along `K` moves, as logits. Leaves are `[B, K + 1, ...]`."""

    latents: PyTree
    policy: Array
    value: Array
    reward: Array
    """`[B, K, bins]`."""
    sign: Array
    """`[B, K, 3]`."""


def unroll(
    network: WorldModel, params: Params, observation: Observation, actions: Array
) -> Unrolled:
    """Returns what the model predicts for playing `actions` `[B, K]` from `observation`."""

    def move(latents: PyTree, action: Array) -> tuple[PyTree, PyTree]:
        latents, reward, sign, *_ = network.advance(params, latents, action)
        onward = jax.tree.map(lambda x: optax.scale_gradient(x, DYNAMICS_GRADIENT), latents)
        return onward, (latents, reward, sign)

    first = network.represent(params, observation)
    _, (later, reward, sign) = jax.lax.scan(move, first, actions.T)
    latents = jax.tree.map(lambda x, rest: jnp.concatenate([x[None], rest]), first, later)
    policy, value, *_ = over_sequences(functools.partial(network.predict, params), latents)
    return jax.tree.map(lambda x: x.swapaxes(0, 1), Unrolled(latents, policy, value, reward, sign))


def muzero_loss(
    network: WorldModel,
    params: Params,
    examples: Examples,
    *,
    value_weight: float = 1.0,
    consistency_weight: float = 0.0,
) -> tuple[Array, dict[str, Array]]:
    """Computes the cross-entropies of the policy, value, reward and sign along an unrolled model.

    The first position counts as much as all the later ones together. Illegal moves are not masked:
    below the root, only the policy keeps the search off them.

    Args:
        network: The model.
        params: Its weights.
        examples: Sequences of `K` moves: `observation`, `policy`, `value` and the masks
            `has_observation`, `has_policy` and `has_value` are `[B, K + 1, ...]`; `action`,
            `reward`, `sign` and `has_move` are `[B, K]`.
        value_weight: The weight of the value loss.
        consistency_weight: The weight of EfficientZero's consistency loss; 0 leaves it out.

    Returns:
        The losses `[B]`; and as metrics `[B]`, each part of the loss and `value_error`.
    """
    first = jax.tree.map(lambda x: x[:, 0], examples["observation"])
    model = unroll(network, params, first, examples["action"])
    moves = examples["action"].shape[1]
    shares = jnp.array([1] + [1 / moves] * moves)

    def cross_entropy(logits: Array, target: Array, mask: str) -> Array:
        each = optax.softmax_cross_entropy(logits.astype(jnp.float32), target.astype(jnp.float32))
        return jnp.sum(each * shares[-each.shape[1] :], axis=1, where=examples[mask])

    value, reward = (
        network.to_bins(examples[name], getattr(model, name).shape[2])
        for name in ("value", "reward")
    )
    sign = examples["sign"][..., None] == jnp.array(SIGNS)
    metrics = {
        "policy_loss": cross_entropy(model.policy, examples["policy"], "has_policy"),
        "value_loss": cross_entropy(model.value, value, "has_value"),
        "reward_loss": cross_entropy(model.reward, reward, "has_move"),
        "sign_loss": cross_entropy(model.sign, sign, "has_move"),
    }
    if consistency_weight:
        metrics["consistency_loss"] = _inconsistency(network, params, model.latents, examples)
    weights = {"value_loss": value_weight, "consistency_loss": consistency_weight}
    losses = sum(weights.get(name, 1) * loss for name, loss in metrics.items())
    errors = abs(network.to_number(model.value) - examples["value"])
    error = jnp.sum(errors * shares, axis=1, where=examples["has_value"]) / shares.sum()
    return jnp.asarray(losses), metrics | {"value_error": error}


def _inconsistency(
    network: WorldModel, params: Params, latents: PyTree, examples: Examples
) -> Array:
    """Returns the cosine distance of imagined from real projections (Ye et al., 2021)."""
    project = functools.partial(network.project, params)
    real = over_sequences(
        lambda observations: project(network.represent(params, observations))[0],
        jax.tree.map(lambda x: x[:, 1:], examples["observation"]),
    )
    _, guess = over_sequences(project, jax.tree.map(lambda x: x[:, 1:], latents))
    distance = optax.cosine_distance(guess, jax.lax.stop_gradient(real), epsilon=1e-6)
    return jnp.mean(distance * examples["has_observation"][:, 1:], axis=1)
