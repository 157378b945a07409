"""The agent of a Q-network, and what it remembers of an episode."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import mask_logits
from jaxzero.agents.base import Agent, Decision
from jaxzero.algorithms.dqn.networks import QNetwork, blank_frames
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep


class Recall(NamedTuple):
    """All zeros at the start of an episode."""

    frames: Array | None
    """`[B, frames - 1, ...]`: the last observations, the oldest first."""
    memory: Array | None
    """float32 `[B, memory]`."""

    @classmethod
    def blank(cls, env: Env, network: QNetwork, count: int) -> Self:
        config = network.config
        frames = blank_frames(env, config, count)[:, 1:] if config.frames > 1 else None
        return cls(frames, jnp.zeros((count, config.memory)) if config.memory else None)


def look(network: QNetwork, params: Any, recall: Recall, now: TimeStep) -> tuple[Array, Recall]:
    """The Q-values `[B, A]` of `now`, lowest for illegal moves, and `recall` with `now` in it."""
    stack = now.observation[:, None]
    if recall.frames is not None:
        stack = jnp.concatenate([recall.frames, stack], axis=1)
    going_on = jnp.zeros((len(stack), 1), bool)
    outputs, memory = network.along(params, stack[:, None], recall.memory, going_on)
    q = mask_logits(network.q_values(outputs[:, 0]), now.legal)
    return q, Recall(None if recall.frames is None else stack[:, 1:], memory)


def greedy_agent(env: Env, network: QNetwork, params: Any, reward_scale: float) -> Agent:
    """Plays the legal move with the highest Q-value, with no noise."""

    def act(params: Any, recall: Recall, key: Array, now: TimeStep) -> tuple[Decision, Recall]:
        q, recall = look(network, params, recall, now)
        action = q.argmax(axis=1)
        policy = jax.nn.one_hot(action, env.num_actions)
        return Decision(action, policy, q.max(axis=1) / reward_scale), recall

    return Agent(jax.jit(act), params, lambda count: Recall.blank(env, network, count))
