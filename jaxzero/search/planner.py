"""The planner: from a batch of positions and a network to moves, policies and values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero.envs.base import Env, State, require_plannable
from jaxzero.networks.policy_value import Apply
from jaxzero.search.config import SearchConfig
from jaxzero.search.fast_loop import ROOT
from jaxzero.search.model import game_model
from jaxzero.search.policies import gumbel_policy, puct_policy


class Plan(NamedTuple):
    action: Array
    """int32 `[B]`: a move sampled by the search, for self-play."""
    best: Array
    """int32 `[B]`: the move that the search rates highest."""
    policy: Array
    """float32 `[B, A]`: the improved policy."""
    value: Array
    """float32 `[B]`: the Q-value of `best`. The root's mean would count the bad moves tried."""
    q: Array
    """float32 `[B, A]`: Q-values, with minus infinity for moves that were not tried."""
    tree: mctx.Tree


Planner = Callable[[Any, Array, State], Plan]
"""`(params, key, states) -> Plan`, for a batch of unfinished positions."""


def make_planner(
    env: Env,
    apply: Apply,
    config: SearchConfig,
    discount: float = 1.0,
) -> Planner:
    """A search of `env`'s true rules.

    Args:
        apply: `(params, observations) -> (logits [B, A], values [B])`.
        discount: per move.
    """
    require_plannable(env, "tree search")
    policy = {"gumbel": gumbel_policy, "puct": puct_policy}[config.policy]

    def evaluate(params: Any, key: Array, state: State) -> tuple[Array, Array]:
        logits, value = apply(params, jax.vmap(env.observe)(state))
        return logits.astype(jnp.float32) / config.prior_temperature, value

    model = game_model(env, evaluate, discount)

    def plan(params: Any, key: Array, state: State) -> Plan:
        root = model.root_fn(params, key, state)
        output = policy(params, key, root, model.recurrent_fn, state.legal, config)
        tree = output.search_tree
        tried = tree.children_visits[:, ROOT] > 0
        q = jnp.where(tried, jax.vmap(lambda lane: lane.qvalues(ROOT))(tree), -jnp.inf)
        weights = jnp.where(tried, output.action_weights, -1)
        favourites = jnp.where(weights == weights.max(axis=1, keepdims=True), q, -jnp.inf)
        best, value = jnp.argmax(favourites, axis=1), jnp.max(favourites, axis=1)
        return Plan(output.action, best, output.action_weights, value, q, tree)

    return plan
