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

PROBES = 32
"""The number of positions in which an agent must repeat itself."""


def can_be_traced(env: Env, agent: Agent) -> bool:
    """Returns whether `agent.act` is JAX throughout, and draws only from the key that it is given.

    Compiling would freeze a draw from any other source, such as NumPy.
    """

    def act(key: Array) -> Array:
        now = BatchedEnv(env).observe(BatchedEnv(env).init(key, PROBES))
        return agent.act(agent.params, agent.init(PROBES), key, now)[0].action

    def traced_afresh() -> Array:
        return jax.jit(lambda key: act(key))(jax.random.key(0))

    try:
        return isinstance(agent.act, jax.stages.Wrapped) or np.array_equal(
            traced_afresh(), traced_afresh()
        )
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError, UserError):
        return False


def through_host(env: Env, agent: Agent, errors: list[Exception]) -> Agent:
    """Returns a form of `agent` that calls back to the host, and reports only its actions.

    XLA would garble an exception, and leave any other devices waiting. So one is added to `errors`,
    for the caller to raise, and from then on the first legal action is played.
    """

    def on_host(carry: PyTree, key: Array, now: TimeStep) -> tuple[np.ndarray, PyTree]:
        try:
            if not errors:
                decision, later = agent.act(agent.params, carry, jax.random.wrap_key_data(key), now)
                return np.asarray(decision.action, np.int32), later
        except Exception as error:
            errors.append(error)
        return np.argmax(np.asarray(now.legal), axis=1).astype(np.int32), carry

    def act(params: Params, carry: PyTree, key: Array, now: TimeStep) -> tuple[Decision, PyTree]:
        shapes = jax.eval_shape(lambda: (now.player, carry))
        action, carry = jax.pure_callback(on_host, shapes, carry, jax.random.key_data(key), now)
        policy = jax.nn.one_hot(action, env.num_actions)
        return Decision(action, policy, jnp.zeros(len(action))), carry

    return Agent(act, init=agent.init)
