"""The agent of a Q-network, and what it remembers of an episode."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero._utils.masks import mask_logits
from jaxzero.agents.base import Agent, Decision
from jaxzero.algorithms.common.frames import blank_frames, push_frame
from jaxzero.algorithms.dqn.networks import QNetwork
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep


class Recall(NamedTuple):
    """What an actor remembers of its episode. It is all zeros at the start of one."""

    frames: Observation | None
    """The last observations, `[B, frames - 1, ...]` and the oldest first."""
    memory: Array | None
    """The state of the recurrent layer, float32 `[B, memory]`."""

    @classmethod
    def blank(cls, env: Env, network: QNetwork, count: int) -> Self:
        """Returns the recall of `count` episodes that have only just begun."""
        config = network.config
        frames = blank_frames(env, config.frames - 1, count)
        return cls(frames, jnp.zeros((count, config.memory)) if config.memory else None)


def q_values_and_recall(
    network: QNetwork, params: Params, recall: Recall, now: TimeStep
) -> tuple[Array, Recall]:
    """Returns the Q-values `[B, A]` with illegal moves masked, and `recall` with `now` added."""
    stack, earlier = push_frame(recall.frames, now.observation)
    sequence, first = (
        jax.tree.map(lambda x: x[:, None], stack),
        jnp.zeros((len(now.legal), 1), bool),
    )
    outputs, memory = network.along(params, sequence, recall.memory, first)
    q = mask_logits(network.q_values(outputs[:, 0]), now.legal)
    return q, Recall(earlier, memory)


def greedy_agent(env: Env, network: QNetwork, params: Params, reward_scale: float) -> Agent:
    """Makes the agent that plays the legal move with the highest Q-value, with no noise."""

    def act(params: Params, recall: Recall, key: Array, now: TimeStep) -> tuple[Decision, Recall]:
        q, recall = q_values_and_recall(network, params, recall, now)
        action = q.argmax(axis=1)
        policy = jax.nn.one_hot(action, env.num_actions)
        return Decision(action, policy, q.max(axis=1) / reward_scale), recall

    return Agent(jax.jit(act), params, lambda count: Recall.blank(env, network, count))
