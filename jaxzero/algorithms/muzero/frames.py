"""What MuZero's model is shown: an observation, or with `network.frames` a stack of them."""

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero.agents.base import Agent, Decision
from jaxzero.algorithms.common import Examples
from jaxzero.algorithms.common.frames import blank_frames, push_frame, stack_frames
from jaxzero.envs.base import Env, blank_observations
from jaxzero.envs.batched import TimeStep


def blank_inputs(env: Env, frames: int, count: int = 1) -> Observation:
    """Returns `count` inputs for the representation network, which are all zeros."""
    return blank_frames(env, frames, count) if frames > 1 else blank_observations(env, count)


def inputs_of(earlier: Observation | None, observation: Observation) -> tuple[Observation, ...]:
    """Returns the model's inputs for a batch of observations, and the next `earlier` frames."""
    return (observation, None) if earlier is None else push_frame(earlier, observation)


def with_inputs(slots: Examples, frames: int) -> Examples:
    """Drops the `frames - 1` slots that precede each sequence, and stacks its observations."""
    if frames == 1:
        return slots
    stacks = stack_frames(slots, np.arange(frames - 1, slots["last"].shape[1]), frames)
    return jax.tree.map(lambda x: x[:, frames - 1 :], slots) | {"observation": stacks}


def stacking(agent: Agent, env: Env, frames: int) -> Agent:
    """Returns an agent that remembers frames, and shows their stack to the memoryless `agent`."""
    if frames == 1:
        return agent

    def act(
        params: Params, earlier: Observation, key: Array, now: TimeStep
    ) -> tuple[Decision, Observation]:
        stack, earlier = push_frame(earlier, now.observation)
        return agent.act(params, None, key, now._replace(observation=stack))[0], earlier

    return Agent(jax.jit(act), agent.params, lambda count: blank_frames(env, frames - 1, count))
