"""Writes an agent's raw network as a StableHLO program, which runs with no JAX and no jaxzero."""

from pathlib import Path

import jax
import jax.export
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero._utils.files import writing_atomically
from jaxzero._utils.memory import size_in_bytes
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env, blank_observations
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError, describe_error

MAX_BATCH, MAX_BYTES = 2**16, 2**30


def write_stablehlo(file: Path, env: Env, agent: Agent, batch: int) -> None:
    """Writes the text of a module whose `main` runs `agent` on `batch` positions.

    Its arguments are the observation's arrays, `legal`, `player` and any arrays of the agent's
    memory. Its results are `policy`, `value` and the new memory. The weights are constants in it.
    """
    if batch > MAX_BATCH or size_in_bytes(agent.params) > MAX_BYTES:
        raise UserError(f"the limits are a batch of {MAX_BATCH:,} and 1 GiB of weights; use less")

    def main(observation: Observation, legal: Array, player: Array, memory: PyTree) -> PyTree:
        unknown: PyTree = dict.fromkeys(["rewards", "terminated", "truncated", "moves", "state"])
        now = TimeStep(observation, legal, player, **unknown)
        decision, memory = agent.act(agent.params, memory, jax.random.key(0), now)
        return decision.policy, decision.value, memory

    def blank_arguments() -> PyTree:
        legal, player = jnp.ones((batch, env.num_actions), bool), jnp.zeros(batch, jnp.int32)
        return blank_observations(env, batch), legal, player, agent.init(batch)

    export = jax.export.export(jax.jit(main, keep_unused=True), platforms=["cpu"])
    try:
        exported = export(*jax.eval_shape(blank_arguments))
    except (AttributeError, TypeError, ValueError, NotImplementedError) as error:
        raise UserError(
            f"the agent cannot be exported ({describe_error(error)}); with 0 simulations it must "
            "be jittable, and read only a timestep's observation, legal and player"
        ) from error
    with writing_atomically(file) as draft:
        draft.write_text(exported.mlir_module(), encoding="utf-8")
