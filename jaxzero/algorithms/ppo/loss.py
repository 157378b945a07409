"""What PPO keeps of each move, and its loss."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import jaxzero as jz
from jaxzero.algorithms.ppo.config import PPOConfig
from jaxzero.algorithms.ppo.networks import ActorCritic, Inputs


class Move(NamedTuple):
    """One decision, as it was made. Every field has leading axes, such as of moves and lanes."""

    inputs: Inputs
    memory: dict[str, Array]
    """The state of each recurrent tower before the move."""
    legal: Array
    player: Array
    action: Array
    log_policy: Array
    """The log-probability of each action, `[A]`, as `log_probabilities` gives them."""
    value: Array
    """The critic's value."""
    counts: Array
    """Whether to learn from this move."""


class Examples(NamedTuple):
    """Sequences of moves `[N, T, ...]`. Without a recurrent network, each has a single move."""

    moves: Move
    advantage: Array
    value_target: Array
    weight: Array
    """The move's weight in the loss, whose mean is 1. It is 0 for a move that does not count."""
    entropy_weight: Array
    log_magnet: Array | None
    """The moving magnet's log-probabilities, if it has any weight."""


def log_probabilities(logits: Array, legal: Array) -> Array:
    """Returns the policy's log-probabilities `[..., A]`, with 0 for an illegal action."""
    return jnp.where(legal, jax.nn.log_softmax(jz.mask_logits(logits, legal)), 0)


def ppo_loss(
    networks: ActorCritic, config: PPOConfig, params: jz.Params, examples: Examples
) -> tuple[Array, dict[str, Array]]:
    """Returns the loss of each sequence `[N]`, and its metrics.

    It is the clipped surrogate (Schulman et al., 2017) and the squared error of the values, less
    the entropy. The two KL divergences are those of magnetic mirror descent (Sokota et al., 2023).
    """
    moves, learn, weights = examples.moves, config.learn, config.regularisation
    outputs = networks.unroll(params, moves.inputs, moves.memory, moves.player)
    log_policy = log_probabilities(outputs["actor"][..., :-1], moves.legal)
    policy, log_ratios = moves.legal * jnp.exp(log_policy), log_policy - moves.log_policy
    played = jnp.arange(policy.shape[-1]) == moves.action[..., None]
    ratio = jnp.exp(jnp.sum(log_ratios, axis=-1, where=played))
    clipped = jnp.clip(ratio, 1 - learn.clip, 1 + learn.clip)
    # Beside a critic that sees the true state, the actor needs a value of its own for play.
    valued = {networks.critic, networks.for_play.critic}
    errors = [outputs[name][..., -1] - examples.value_target for name in sorted(valued)]
    metrics = {
        "policy_loss": -jnp.minimum(ratio * examples.advantage, clipped * examples.advantage),
        "value_loss": jnp.square(errors[-1]),
        "entropy": -jnp.sum(policy * log_policy, axis=-1),
        "kl": jnp.sum(policy * log_ratios, axis=-1),
        "clipped_share": jnp.float32(jnp.abs(ratio - 1) > learn.clip),
    }
    losses = metrics["policy_loss"] + learn.value_weight * sum(map(jnp.square, errors))
    losses += weights.kl * metrics["kl"] - examples.entropy_weight * metrics["entropy"]
    if examples.log_magnet is not None:
        losses += weights.magnet * jnp.sum(policy * (log_policy - examples.log_magnet), axis=-1)
    return jax.tree.map(lambda x: jnp.mean(x * examples.weight, axis=1), (losses, metrics))
