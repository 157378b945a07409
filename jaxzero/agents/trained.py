"""Agents made from a policy and value network, or a world model."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import mask_logits
from jaxzero.agents.base import Agent, Decision, memoryless
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.networks.base import Apply
from jaxzero.networks.world_model import WorldModel
from jaxzero.search.config import SearchConfig
from jaxzero.search.learned import make_learned_planner
from jaxzero.search.planner import Plan, blank_trees, make_planner, require_trees_fit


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
    """Plays the move that a search rates highest, with proofs unless `config` turns them off."""
    config = config.for_an_agent()
    planner = make_planner(env, apply, config, discount=discount)

    def act(params: Any, tree: Any, key: Array, now: TimeStep) -> tuple[Decision, Any]:
        require_trees_fit(env, config, len(now.legal))
        plan = planner(params, key, now.state, tree)
        return _decision(env, plan), plan.tree if config.reuse else None

    return Agent(jax.jit(act), params, functools.partial(blank_trees, env, config))


def learned_search_agent(
    env: Env, network: WorldModel, params: Any, config: SearchConfig, discount: float
) -> Agent:
    """Plays the move that a search of a learned model rates highest. It never sees the state."""
    planner = make_learned_planner(env, network, config, discount=discount)

    def decide(params: Any, key: Array, now: TimeStep) -> Decision:
        latent = jax.eval_shape(network.represent, params, now.observation[:1])
        require_trees_fit(env, config, len(now.legal), latent)
        return _decision(env, planner(params, key, now.observation, now.legal))

    return memoryless(decide, params)


def _decision(env: Env, plan: Plan) -> Decision:
    return Decision(plan.best, plan.policy, plan.value * env.max_return, plan.tree)
