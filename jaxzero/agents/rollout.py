"""Plain UCT with random rollouts: the usual yardstick, `mcts:N`."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.loops import long_loop
from jaxzero._utils.masks import MASKED, nth_legal, random_legal
from jaxzero._utils.trees import select
from jaxzero.agents.base import Agent, Decision, memoryless
from jaxzero.envs.base import Env, State, require_plannable
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.search.config import SearchConfig
from jaxzero.search.fast_loop import fast_loop
from jaxzero.search.model import game_model
from jaxzero.search.nodes import ROOT
from jaxzero.search.planner import require_trees_fit

EXPLORATION = math.sqrt(2)
MAX_ROLLOUT_MOVES = 1000


def rollout_agent(env: Env, simulations: int) -> Agent:
    """One random rollout a simulation, then the most visited move."""
    require_plannable(env, "mcts")

    def evaluate(params: None, key: Array, state: State) -> tuple[Array, Array]:
        order_key, rollout_key = jax.random.split(key)
        # UCT has no prior, so the logits are free to hold a random order for the untried moves.
        return jax.random.uniform(order_key, state.legal.shape), _rollout(env, rollout_key, state)

    config = SearchConfig(simulations=simulations)
    model = game_model(env, evaluate, config)
    at_root = functools.partial(_uct, depth=0)

    def decide(params: None, key: Array, now: TimeStep) -> Decision:
        require_trees_fit(env, config, len(now.legal))
        root_key, search_key, tie_key = jax.random.split(key, 3)
        tree = mctx.search(
            params,
            search_key,
            root=model.root_fn(params, root_key, now.state),
            recurrent_fn=model.recurrent_fn,
            root_action_selection_fn=at_root,
            interior_action_selection_fn=_uct,
            num_simulations=simulations,
            loop_fn=fast_loop(params, model, at_root, _uct),
        )
        visits = tree.children_visits[:, ROOT, : env.num_actions]
        action = random_legal(tie_key, visits == visits.max(axis=1, keepdims=True))
        return Decision(action, visits / simulations, tree.node_values[:, ROOT] * env.max_return)

    return memoryless(decide)


def _uct(key: Array, tree: mctx.Tree, node: Array, depth: Any) -> Array:
    visits, order = tree.children_visits[node], tree.children_prior_logits[node]
    untried = (visits == 0) & (order != MASKED)
    bonus = EXPLORATION * jnp.sqrt(jnp.log(tree.node_visits[node]) / jnp.maximum(visits, 1))
    bound = jnp.where(visits > 0, tree.qvalues(node) + bonus, -jnp.inf)
    return jnp.argmax(jnp.where(untried.any(), jnp.where(untried, order, -jnp.inf), bound))


def _rollout(env: Env, key: Array, start: State) -> Array:
    """The return `[B]`, for the player to move at `start`, of random play to the end."""
    lanes, limit = jnp.arange(len(start.player)), min(env.max_moves, MAX_ROLLOUT_MOVES)
    actions_key, steps_key = jax.random.split(key)
    fractions = jax.random.uniform(actions_key, (limit, len(lanes)))

    def move(carry: tuple[Array, State, Array]) -> tuple[Array, State, Array]:
        moves, state, gained = carry
        action = nth_legal(fractions[moves], state.legal)
        games = Games(state, jnp.zeros_like(lanes))
        after = BatchedEnv(env).advance(games, action, jax.random.fold_in(steps_key, moves)).state
        over = state.finished | (moves >= limit)
        gained += jnp.where(over, 0, after.rewards[lanes, start.player] / env.max_return)
        return moves + 1, select(over, state, after), gained

    def unfinished(carry: tuple[Array, State, Array]) -> Array:
        return (carry[0] < limit) & ~carry[1].finished.all()

    return long_loop(unfinished, move, (jnp.int32(0), start, jnp.zeros(len(lanes))))[2]
