"""MuZero's loss."""

import functools

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.trees import over_sequences
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.muzero.unrolling import Outcomes, unroll
from jaxzero.networks.world_model import SIGNS, WorldModel

SOFTNESS_WEIGHT, DIVERSITY_WEIGHT = 0.1, 0.3
"""The weights of two entropies of the chance encoder: in each example, and over the batch."""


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
    below the root, only the policy keeps the search off them. A model with `chance` also learns
    each afterstate's value, and the probabilities of the codes that its encoder gives.

    Args:
        network: The model.
        params: Its weights.
        examples: Sequences of `K` moves: `observation`, `policy`, `value` and the masks
            `has_observation`, `has_policy` and `has_value` are `[B, K + 1, ...]`; `action`,
            `reward`, `sign` and `has_move` are `[B, K]`, as is `action_value` with `chance`.
        value_weight: The weight of the value loss.
        consistency_weight: The weight of EfficientZero's consistency loss; 0 leaves it out.

    Returns:
        The losses `[B]`; and as metrics `[B]`, each part of the loss and `value_error`.
    """
    first = jax.tree.map(lambda x: x[:, 0], examples["observation"])
    later, real = jax.tree.map(lambda x: x[:, 1:], examples["observation"]), None
    if consistency_weight or network.chance is not None:
        real = over_sequences(functools.partial(network.represent, params), later)
    outcomes = Outcomes(real, examples["reward"], examples["sign"])
    model = unroll(network, params, first, examples["action"], outcomes)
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
    if (after := model.afterstates) is not None:
        action_value = network.to_bins(examples["action_value"], after.value.shape[2])
        metrics["afterstate_loss"] = cross_entropy(after.value, action_value, "has_move")
        metrics["chance_loss"] = cross_entropy(after.chances, after.code, "has_move")
        metrics["codebook_loss"] = _codebook_loss(after.encoded, examples["has_move"])
    if consistency_weight:
        distances = _inconsistency(network, params, model.latents, real)
        metrics["consistency_loss"] = jnp.mean(distances * examples["has_observation"][:, 1:], 1)
    weights = dict.fromkeys(["value_loss", "afterstate_loss"], value_weight)
    weights |= {"consistency_loss": consistency_weight}
    losses = sum(weights.get(name, 1) * loss for name, loss in metrics.items())
    errors = abs(network.to_number(model.value) - examples["value"])
    error = jnp.sum(errors * shares, axis=1, where=examples["has_value"]) / shares.sum()
    return jnp.asarray(losses), metrics | {"value_error": error}


def _codebook_loss(encoded: Array, has_move: Array) -> Array:
    """Returns the losses `[B]` that keep all codes in use, for probabilities `[B, K, codes]`.

    Without them the encoder soon grows sure of a few codes, and never again parts two outcomes.
    """
    usage = jnp.mean(encoded, axis=(0, 1))
    logs = SOFTNESS_WEIGHT * jnp.log(encoded + 1e-8) + DIVERSITY_WEIGHT * jnp.log(usage + 1e-8)
    return jnp.mean(jnp.sum(encoded * logs, axis=2) * has_move, axis=1)


def _inconsistency(network: WorldModel, params: Params, imagined: PyTree, real: PyTree) -> Array:
    """Returns the cosine distances `[B, K]` of imagined from real projections (Ye et al., 2021)."""
    project = functools.partial(network.project, params)
    target, _ = over_sequences(project, real)
    _, guess = over_sequences(project, jax.tree.map(lambda x: x[:, 1:], imagined))
    return optax.cosine_distance(guess, jax.lax.stop_gradient(target), epsilon=1e-6)
