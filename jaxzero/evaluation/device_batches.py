"""Sizes an evaluation's batches for the device, and moves its arrays to and from the device."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxzero._utils.aliases import Observation, Params
from jaxzero._utils.trees import count_elements
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import BatchedEnv
from jaxzero.errors import UserError

CPU_POSITIONS = 256
"""The largest number of positions in a batch on a CPU."""
CPU_ACTIONS = 2**15
"""The largest number of actions, summed over its positions, in a batch on a CPU."""
ACCELERATOR_POSITIONS = 2**14
"""The largest number of positions in a batch on an accelerator."""
ACCELERATOR_ELEMENTS = 2**24
"""The largest number of observation elements in a batch on an accelerator."""


def batch_size(env: Env, count: int, agents: Sequence[Agent] = ()) -> int:
    """Returns how many of `count` positions to give to `agents` in one call.

    On an accelerator, the batch is halved until each agent's search trees fit in half the memory.
    """
    on_cpu = max(min(CPU_ACTIONS // env.num_actions, CPU_POSITIONS), 1)
    if jax.default_backend() == "cpu":
        return min(on_cpu, count)
    elements = max(count_elements(observation_spec(env)), env.num_actions)
    size = min(ACCELERATOR_ELEMENTS // elements, ACCELERATOR_POSITIONS, count)
    while size > on_cpu and not all(_has_room(env, agent, 2 * size) for agent in agents):
        size //= 2
    return min(max(size, on_cpu), count)


def with_params_on_device(agent: Agent) -> Agent:
    """Returns `agent` with its params on the device, so that they are not uploaded at each call."""
    return agent._replace(params=jax.device_put(agent.params)) if _is_jitted(agent) else agent


def observation_bytes(observations: Observation) -> list[bytes]:
    """Copies a batch of observations to the host, as one hashable string of bytes for each.

    An observation that is a pytree gives the bytes of all its leaves, in order.
    """
    leaves = [[row.tobytes() for row in np.asarray(x)] for x in jax.tree.leaves(observations)]
    return list(map(b"".join, zip(*leaves, strict=True)))


def require_room_to_act(env: Env, agent: Agent, batch: int) -> None:
    """Raises `UserError` if the agent's search trees for `batch` positions would not fit.

    A searching agent checks its memory while it is traced, so this traces it and runs nothing.
    """

    def act(params: Params, key: jax.Array) -> object:
        now = BatchedEnv(env).observe(BatchedEnv(env).init(key, batch))
        return agent.act(params, agent.init(batch), key, now)

    if _is_jitted(agent):
        jax.eval_shape(act, agent.params, jax.random.key(0))


def _is_jitted(agent: Agent) -> bool:
    return isinstance(agent.act, jax.stages.Wrapped)


def _has_room(env: Env, agent: Agent, batch: int) -> bool:
    try:
        require_room_to_act(env, agent, batch)
    except UserError:
        return False
    return True
