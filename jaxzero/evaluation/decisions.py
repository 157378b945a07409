"""Asks an agent for its decisions in positions that are not part of a game in progress."""

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxzero._utils.trees import in_batches
from jaxzero.agents.base import Agent, Decision
from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.evaluation.device_batches import batch_size, with_params_on_device


def decide(agent: Agent, now: TimeStep) -> Decision:
    """Returns the agent's decision for a batch of positions, with no memory of earlier moves."""
    decision, _ = agent.act(agent.params, agent.init(len(now.legal)), jax.random.key(0), now)
    return decision


def decide_all(env: Env, agent: Agent, positions: TimeStep) -> Decision:
    """Returns the agent's decisions for any number of positions on the host, without the trees."""
    agent, size = with_params_on_device(agent), batch_size(env, len(positions.legal), [agent])
    return in_batches(lambda now: decide(agent, now)._replace(tree=None), size, positions)


def best_actions(agent: Agent, decision: Decision) -> np.ndarray:
    """Returns the chosen actions, or the likeliest ones if the agent samples from its policy."""
    return np.argmax(decision.policy, axis=-1) if agent.mixes else np.asarray(decision.action)


def timesteps_at(env: Env, states: State, moves: ArrayLike) -> TimeStep:
    """Returns what an agent is given about a batch of states, after `moves` `[B]` moves."""
    return _observe(BatchedEnv(env), Games(states, jax.device_put(np.asarray(moves, np.int32))))


_observe = jax.jit(BatchedEnv.observe, static_argnums=0)
