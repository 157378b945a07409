"""The `mcts:N` agent: plain UCT with random rollouts, which is the usual baseline."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.loops import long_loop
from jaxzero._utils.masks import MASKED, nth_legal, random_legal
from jaxzero._utils.trees import select, zero_where
from jaxzero.agents.base import Agent, Decision, memoryless_agent
from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.envs.planning import in_turn_order, needs_value_per_player, require_plannable
from jaxzero.search.config import SearchConfig
from jaxzero.search.fast_loop import fast_loop
from jaxzero.search.model import game_model
from jaxzero.search.nodes import ROOT
from jaxzero.search.planner import require_trees_fit

EXPLORATION = math.sqrt(2)
"""The exploration constant of UCT."""
MAX_ROLLOUT_MOVES = 1000


class _Rollout(NamedTuple):
    """A batch of random games in progress."""

    moves: Array
    """int32 `[]`: the number of moves played since the start of the rollout."""
    state: State
    returns: Array
    """float32 `[B, P]`: each seat's rewards so far."""


def rollout_agent(env: Env, simulations: int) -> Agent:
    """Makes an agent that runs UCT with one random rollout per simulation.

    It plays the most visited action, and breaks ties at random.
    """
    require_plannable(env, "mcts", any_players=True)

    def evaluate(params: None, key: Array, state: State) -> tuple[Array, Array]:
        order_key, rollout_key = jax.random.split(key)
        # UCT has no prior, so the logits are free to hold a random order for the untried actions.
        return jax.random.uniform(order_key, state.legal.shape), _roll_out(env, rollout_key, state)

    config = SearchConfig(simulations=simulations)
    model = game_model(env, evaluate, config)
    select_at_root = functools.partial(_select_by_uct, depth=0)

    def decide(params: None, key: Array, timestep: TimeStep) -> Decision:
        require_trees_fit(env, config, len(timestep.legal))
        root_key, search_key, tie_key = jax.random.split(key, 3)
        root = model.root_fn(params, root_key, timestep.state)
        tree = mctx.search(
            params,
            search_key,
            root=model.for_mctx(root),
            recurrent_fn=model.recurrent_fn,
            root_action_selection_fn=select_at_root,
            interior_action_selection_fn=_select_by_uct,
            num_simulations=simulations,
            loop_fn=fast_loop(
                params, model, select_at_root, _select_by_uct, root_values=root.value
            ),
        )
        visits = tree.children_visits[:, ROOT, : env.num_actions]
        action = random_legal(tie_key, visits == visits.max(axis=1, keepdims=True))
        return Decision(action, visits / simulations, tree.node_values[:, ROOT] * env.max_return)

    return memoryless_agent(decide)


def _select_by_uct(key: Array, tree: mctx.Tree, node: Array, depth: Array | int) -> Array:
    """Selects an untried action if there is one, and otherwise the highest upper bound (UCB1)."""
    visits, order = tree.children_visits[node], tree.children_prior_logits[node]
    untried = (visits == 0) & (order != MASKED)
    bonus = EXPLORATION * jnp.sqrt(jnp.log(tree.node_visits[node]) / jnp.maximum(visits, 1))
    bound = jnp.where(visits > 0, tree.qvalues(node) + bonus, -jnp.inf)
    return jnp.argmax(jnp.where(untried.any(), jnp.where(untried, order, -jnp.inf), bound))


def _roll_out(env: Env, key: Array, start: State) -> Array:
    """Plays randomly to the end, and gives the returns as an `Evaluator` gives its values."""
    lanes, limit = jnp.arange(len(start.player)), min(env.max_moves, MAX_ROLLOUT_MOVES)
    actions_key, steps_key = jax.random.split(key)
    fractions = jax.random.uniform(actions_key, (limit, len(lanes)))

    def move(rollout: _Rollout) -> _Rollout:
        moves, state, returns = rollout
        action = nth_legal(fractions[moves], state.legal)
        games = Games(state, jnp.zeros_like(lanes))
        after = BatchedEnv(env).advance(games, action, jax.random.fold_in(steps_key, moves)).state
        over = state.finished | (moves >= limit)
        returns += zero_where(over, after.rewards / env.max_return)
        return _Rollout(moves + 1, select(over, state, after), returns)

    def is_unfinished(rollout: _Rollout) -> Array:
        return (rollout.moves < limit) & ~rollout.state.finished.all()

    first = _Rollout(moves=jnp.int32(0), state=start, returns=jnp.zeros(start.rewards.shape))
    returns = in_turn_order(long_loop(is_unfinished, move, first).returns, start.player)
    return returns if needs_value_per_player(env) else returns[:, 0]
