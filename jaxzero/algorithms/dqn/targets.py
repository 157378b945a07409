"""From runs of stored slots to stacks of frames, and to the targets of Q-learning."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import mask_logits
from jaxzero._utils.trees import zeroed
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.common.history import n_steps
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.networks import QNetwork


def stacks(slots: Examples, at: Any, frames: int) -> Array:
    """`[B, T, frames, ...]`: the observations up to each slot `at` `[T]` or `[B, T]`.

    Those of an earlier episode are zeros, as they were when the move was made.
    """
    rows = jnp.arange(len(slots["last"]))[:, None, None]
    each = at[..., None] + np.arange(1 - frames, 1)
    episode = jnp.cumsum(slots["last"], axis=1) - slots["last"]
    earlier = episode[rows, each] != episode[rows, each[..., -1:]]
    return zeroed(earlier, slots["observation"][rows, each])


def make_examples(
    network: QNetwork, config: DQNConfig, learning: Any, target: Any, slots: Examples
) -> Examples:
    """What the loss learns from, for `slots` `[B, history + run_length, ...]`.

    Args:
        learning, target: the two networks' weights, which may be one and the same.

    Returns:
        `frames` `[B, T, frames, ...]`, `first`, `action` and `has_move` `[B, T]`, `target`
        `[B, T, atoms]`, and for a recurrent network `memory` `[B, memory]`.
    """
    learn, depth = config.learn, config.network.frames
    count, start = config.sequence, config.history
    # What stands before the first slot is never asked: a stored memory is already cleared.
    unwritten = ~slots["legal"].any(axis=2)
    first = jnp.roll(slots["last"] | unwritten, 1, axis=1).at[:, 0].set(False)
    runs = {name: x[:, start:] for name, x in (slots | {"first": first}).items()}
    runs["reward"] = runs["reward"] * learn.reward_scale
    if learn.reward_limit:
        runs["reward"] = runs["reward"].clip(-learn.reward_limit, learn.reward_limit)
    gained, weight, reached = n_steps(
        runs, count, learn.return_steps, config.discount, runs["last"]
    )

    memory = slots["memory"][:, depth - 1] if "memory" in slots else None
    if learn.burn_in:
        earlier = np.arange(depth - 1, start)
        _, memory = network.along(
            learning, stacks(slots, earlier, depth), memory, first[:, earlier]
        )

    rows = jnp.arange(len(reached))[:, None]

    def outputs_reached(params: Any) -> Array:
        if memory is None:
            return network.along(params, stacks(slots, start + reached, depth), None, first)[0]
        whole = stacks(slots, start + np.arange(config.run_length), depth)
        return network.along(params, whole, memory, runs["first"])[0][rows, reached]

    valued = outputs_reached(target)
    chooser = outputs_reached(learning) if learn.double and learning is not target else valued
    best = mask_logits(network.q_values(chooser), runs["legal"][rows, reached]).argmax(axis=2)
    later = jnp.take_along_axis(valued, best[..., None, None], axis=2)[:, :, 0]
    if config.network.atoms > 1:
        returns = gained[..., None] + weight[..., None] * network.atoms
        targets = projected(returns, jax.nn.softmax(later), network.atoms)
    elif learn.trace_decay:
        trace = learn.trace_decay * ~runs["last"][:, 1:]
        targets = lambda_returns(gained, weight, later[..., 0], trace)[..., None]
    else:
        targets = gained[..., None] + weight[..., None] * later
    examples = {name: runs[name][:, :count] for name in ("first", "action")} | {
        "frames": stacks(slots, start + np.arange(count), depth),
        "has_move": ~runs["last"][:, :count],
        "target": targets,
    }
    return examples if memory is None else examples | {"memory": memory}


def lambda_returns(reward: Array, weight: Array, next_value: Array, trace: Array) -> Array:
    """Peng's Q(lambda), `[B, T]` like each argument. `trace` is lambda, or 0 at an end."""

    def back(later: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
        reward, weight, next_value, trace = step
        returned = reward + weight * (next_value + trace * (later - next_value))
        return returned, returned

    steps = reward.T, weight.T, next_value.T, trace.T
    return jax.lax.scan(back, next_value[:, -1], steps, reverse=True)[1].T


def projected(values: Array, shares: Array, atoms: np.ndarray) -> Array:
    """The distribution that gives `shares` to `values`, both `[..., N]`, moved on to `atoms`."""
    low, high = atoms[0], atoms[-1]
    place = (values.clip(low, high) - low) / (high - low) * (len(atoms) - 1)
    nearness = jnp.maximum(1 - abs(place[..., None, :] - np.arange(len(atoms))[:, None]), 0)
    return jnp.sum(nearness * shares[..., None, :], axis=-1)
