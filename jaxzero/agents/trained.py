"""Agents made from a policy and value network."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.agents.base import Agent, Decision, memoryless
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.networks.base import Apply
from jaxzero.search.config import SearchConfig
from jaxzero.search.model import mask_logits
from jaxzero.search.planner import blank_trees, make_planner, require_trees_fit


def network_agent(env: Env, apply: Apply, params: Any) -> Agent:
    """Plays the legal move that the network's policy rates highest, with no lookahead."""

    def decide(params: Any, key: Array, now: TimeStep) -> Decision:
        logits, value, *_ = apply(params, now.observation)
        logits = mask_logits(logits, now.legal)
        return Decision(jnp.argmax(logits, axis=1), jax.nn.softmax(logits), value * env.max_return)

    return memoryless(decide, params)


def search_agent(
    env: Env, apply: Apply, params: Any, config: SearchConfig, discount: float
) -> Agent:
    """Plays the move that a search rates highest."""
    planner = make_planner(env, apply, config, discount)

    def act(params: Any, tree: Any, key: Array, now: TimeStep) -> tuple[Decision, Any]:
        require_trees_fit(env, config, len(now.legal))
        plan = planner(params, key, now.state, tree)
        decision = Decision(plan.best, plan.policy, plan.value * env.max_return, plan.tree)
        return decision, plan.tree if config.reuse else None

    return Agent(jax.jit(act), params, functools.partial(blank_trees, env, config))
