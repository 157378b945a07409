"""Lets compiled self-play meet any agent, including one that is written in plain Python."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero.agents.base import Agent, Decision
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, TimeStep
from jaxzero.errors import UserError


def can_be_traced(env: Env, agent: Agent) -> bool:
    """Returns whether `agent.act` is JAX throughout, as opposed to needing real numbers."""

    def act(key: Array) -> object:
        now = BatchedEnv(env).observe(BatchedEnv(env).init(key, 2))
        return agent.act(agent.params, agent.init(2), key, now)[0].action

    try:
        jax.eval_shape(act, jax.random.key(0))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError, UserError):
        return False
    return True


def traceable(env: Env, agent: Agent) -> Agent:
    """Returns `agent`, or a form of it that calls back to the host and reports only its actions."""
    if can_be_traced(env, agent):
        return agent

    def on_host(carry: PyTree, key: Array, now: TimeStep) -> tuple[np.ndarray, PyTree]:
        decision, carry = agent.act(agent.params, carry, jax.random.wrap_key_data(key), now)
        return np.asarray(decision.action, np.int32), carry

    def act(params: Params, carry: PyTree, key: Array, now: TimeStep) -> tuple[Decision, PyTree]:
        shapes = jax.eval_shape(lambda: (now.player, carry))
        action, carry = jax.pure_callback(on_host, shapes, carry, jax.random.key_data(key), now)
        policy = jax.nn.one_hot(action, env.num_actions)
        return Decision(action, policy, jnp.zeros(len(action))), carry

    return Agent(act, init=agent.init)
