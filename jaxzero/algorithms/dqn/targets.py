"""What DQN learns: sequences of stored slots become stacked frames, targets and a loss."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.masks import mask_logits
from jaxzero.algorithms.common import Examples, lambda_returns, n_step_sums
from jaxzero.algorithms.common.frames import stack_frames
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.networks import QNetwork
from jaxzero.algorithms.state import TrainState
from jaxzero.replay.priorities import Draw


def draw_sequences(config: DQNConfig, state: TrainState, key: Array, batch: int) -> Draw:
    """Draws by priority. With no replay buffer, takes the newest sequences of the next lanes."""
    replay, ring = state.lanes.replay, state.lanes.replay.ring
    if config.replay.capacity:
        return replay.sample(key, batch)
    devices = config.self_play.lanes // ring.lanes
    lane = (state.shared.next_lane // devices + jnp.arange(batch)) % ring.lanes
    # Each last slot pushes a move out of the sequence. A random start keeps that from being the
    # same move of every episode.
    pushed = ring.read(lane[:, None], jnp.arange(config.sequence))["last"].sum(axis=1)
    age = replay.length - 1 + (jax.random.uniform(key, (batch,)) * (pushed + 1)).astype(int)
    return replay.read_sequences(lane, age, age < ring.size[lane], jnp.ones(batch))


def make_examples(
    network: QNetwork, config: DQNConfig, online: Params, target: Params, slots: Examples
) -> Examples:
    """Makes what the loss learns from.

    Args:
        network: The Q-network.
        config: The settings.
        online: The weights that are being learnt.
        target: The weights of the target network, which may be the very same.
        slots: The sequences, `[B, history + sequence_slots, ...]`.

    Returns:
        `frames` `[B, T, frames, ...]`; `first`, `action` and `has_move` `[B, T]`; `target`
        `[B, T, atoms]`; and for a recurrent network, `memory` `[B, memory]`.
    """
    learn, depth, count, start = (
        config.learn,
        config.network.frames,
        config.sequence,
        config.history,
    )
    # What stands before the first slot is never asked, since a stored memory is already cleared.
    unwritten = ~slots["legal"].any(axis=2)
    first = jnp.roll(slots["last"] | unwritten, 1, axis=1).at[:, 0].set(False)
    moves = jax.tree.map(lambda x: x[:, start:], slots | {"first": first})
    rewards = moves["reward"] * learn.reward_scale
    if learn.reward_limit:
        rewards = rewards.clip(-learn.reward_limit, learn.reward_limit)
    sums, weight, reached = n_step_sums(
        rewards, config.discount * moves["sign"], moves["last"], count, learn.return_steps
    )
    rows = jnp.arange(len(reached))[:, None]
    memory = slots["memory"][:, depth - 1] if "memory" in slots else None
    if learn.burn_in:
        before = np.arange(depth - 1, start)
        _, memory = network.along(
            online, stack_frames(slots, before, depth), memory, first[:, before]
        )

    def outputs_reached(params: Params) -> Array:
        if memory is None:
            return network.along(params, stack_frames(slots, start + reached, depth), None, first)[
                0
            ]
        whole = stack_frames(slots, start + np.arange(config.sequence_slots), depth)
        return network.along(params, whole, memory, moves["first"])[0][rows, reached]

    valued = outputs_reached(target)
    chooser = outputs_reached(online) if learn.double and online is not target else valued
    best = mask_logits(network.q_values(chooser), moves["legal"][rows, reached]).argmax(axis=2)
    later = jnp.take_along_axis(valued, best[..., None, None], axis=2)[:, :, 0]
    if config.network.atoms > 1:
        returns = sums[..., None] + weight[..., None] * network.atoms
        targets = project_onto_atoms(returns, jax.nn.softmax(later), network.atoms)
    elif learn.trace_decay:  # Peng's Q(lambda), whose trace stops at the end of an episode.
        trace = learn.trace_decay * ~moves["last"][:, 1:]
        targets = lambda_returns(sums.T, weight.T, later[..., 0].T, trace.T).T[..., None]
    else:
        targets = sums[..., None] + weight[..., None] * later
    examples = {name: moves[name][:, :count] for name in ("first", "action")} | {
        "frames": stack_frames(slots, start + np.arange(count), depth),
        "has_move": ~moves["last"][:, :count],
        "target": targets,
    }
    return examples if memory is None else examples | {"memory": memory}


def project_onto_atoms(values: Array, shares: Array, atoms: np.ndarray) -> Array:
    """Projects the distribution with `shares` at `values`, both `[..., N]`, as C51 does."""
    low, high = atoms[0], atoms[-1]
    place = (values.clip(low, high) - low) / (high - low) * (len(atoms) - 1)
    nearness = jnp.maximum(1 - abs(place[..., None, :] - np.arange(len(atoms))[:, None]), 0)
    return jnp.sum(nearness * shares[..., None, :], axis=-1)


def q_loss(
    network: QNetwork, params: Params, examples: Examples, *, huber: float = 0.0
) -> tuple[Array, dict[str, Array]]:
    """Computes the TD error of each played move's Q-value, or with atoms its cross-entropy.

    Args:
        network: The Q-network, whose `along` gives outputs `[B, T, A, atoms]`.
        params: Its weights.
        examples: Sequences of `T` moves: `frames` `[B, T, frames, ...]`; `action`, `first` and
            `has_move` `[B, T]`; `target` `[B, T, atoms]`; and any `memory` `[B, memory]`.
        huber: The delta of the Huber loss. With 0, all errors are squared.

    Returns:
        Each sequence's mean loss `[B]`, and the metric `value_error` `[B]`.
    """
    outputs, _ = network.along(
        params, examples["frames"], examples.get("memory"), examples["first"]
    )
    played = examples["action"][..., None] == jnp.arange(network.num_actions)
    outputs, target = jnp.sum(outputs * played[..., None], axis=2), examples["target"]
    if network.config.atoms > 1:
        error = network.q_values(outputs) - jnp.sum(target * network.atoms, axis=2)
        losses = optax.softmax_cross_entropy(outputs, target)
    else:
        error = (outputs - target)[..., 0]
        losses = optax.huber_loss(error, delta=huber) if huber else optax.l2_loss(error)
    losses, error = (jnp.mean(x * examples["has_move"], axis=1) for x in (losses, abs(error)))
    return losses, {"value_error": error}
