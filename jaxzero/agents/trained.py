"""Agents made from a policy and value network."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.agents.base import Agent, Decision, memoryless
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.networks.policy_value import Apply
from jaxzero.search.config import SearchConfig
from jaxzero.search.model import mask_logits
from jaxzero.search.planner import make_planner


def network_agent(apply: Apply, params: Any) -> Agent:
    """Plays the legal move that the network's policy rates highest, with no lookahead."""

    def decide(params: Any, key: Array, now: TimeStep) -> Decision:
        logits, value = apply(params, now.observation)
        logits = mask_logits(logits, now.legal)
        return Decision(jnp.argmax(logits, axis=1), jax.nn.softmax(logits), value)

    return memoryless(decide, params)


def search_agent(
    env: Env, apply: Apply, params: Any, config: SearchConfig, discount: float
) -> Agent:
    """Plays the move that a search rates highest."""
    planner = make_planner(env, apply, config, discount)

    def decide(params: Any, key: Array, now: TimeStep) -> Decision:
        plan = planner(params, key, now.state)
        return Decision(plan.best, plan.policy, plan.value, plan.tree)

    return memoryless(decide, params)
