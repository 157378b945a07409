"""Keeping the device busy during an evaluation: large batches, and weights that stay there."""

from collections.abc import Sequence

import jax

from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import BatchedEnv
from jaxzero.errors import UserError

CPU_POSITIONS, CPU_ACTIONS = 256, 2**15
"""A CPU's batch holds at most this many positions, and this many actions in all."""
ACCELERATOR_POSITIONS, ACCELERATOR_ELEMENTS = 2**14, 2**24
"""An accelerator's holds at most this many positions, and elements of their observations."""


def batch_size(env: Env, count: int, agents: Sequence[Agent] = ()) -> int:
    """How many of `count` positions to hand to `agents` at once.

    On an accelerator, that is fewer where an agent's search trees would take half of the memory.
    """
    on_cpu = max(min(CPU_ACTIONS // env.num_actions, CPU_POSITIONS), 1)
    if jax.default_backend() == "cpu":
        return min(on_cpu, count)
    elements = max(observation_spec(env).size, env.num_actions)
    size = min(ACCELERATOR_ELEMENTS // elements, ACCELERATOR_POSITIONS, count)
    while size > on_cpu and not all(_has_room(env, agent, 2 * size) for agent in agents):
        size //= 2
    return min(max(size, on_cpu), count)


def with_params_on_device(agent: Agent) -> Agent:
    """`agent`, with its weights uploaded once. A jitted function would upload them at each call."""
    return agent._replace(params=jax.device_put(agent.params)) if _is_jitted(agent) else agent


def _is_jitted(agent: Agent) -> bool:
    return isinstance(agent.act, jax.stages.Wrapped)


def require_room_to_act(env: Env, agent: Agent, batch: int) -> None:
    """A searching agent refuses, as it is traced here, a batch whose trees would not fit."""

    def act(params: object, key: jax.Array) -> object:
        now = BatchedEnv(env).observe(BatchedEnv(env).init(key, batch))
        return agent.act(params, agent.init(batch), key, now)

    if _is_jitted(agent):
        jax.eval_shape(act, agent.params, jax.random.key(0))


def _has_room(env: Env, agent: Agent, batch: int) -> bool:
    try:
        require_room_to_act(env, agent, batch)
    except UserError:
        return False
    return True
