"""The planner: from a batch of positions and a network to moves, policies and values."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.masks import highest
from jaxzero._utils.memory import require_room, size_in_bytes
from jaxzero.envs.base import Env, State, has_chance, require_plannable, state_spec
from jaxzero.envs.batched import BatchedEnv
from jaxzero.errors import UserError
from jaxzero.networks.base import Apply
from jaxzero.search.backup import WINDOW
from jaxzero.search.config import SearchConfig
from jaxzero.search.fast_loop import fast_loop
from jaxzero.search.model import Model, game_model, tempered
from jaxzero.search.nodes import ROOT, from_tree
from jaxzero.search.own_policy import kept_legal
from jaxzero.search.policies import gumbel_policy, puct_policy
from jaxzero.search.proofs import Proofs
from jaxzero.search.reuse import subtree

EDGE_BYTES = 40
PROOF_BYTES = 32
"""More for each edge, in a search with proofs."""


class Plan(NamedTuple):
    """Values are for the player to move, in units of the env's `max_return`."""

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
    tree: mctx.Tree | None = None
    inherited: Array | None = None
    """int32 `[B]`: how many of the root's visits came from the last search, if it was reused."""


Planner = Callable[[Any, Array, State, mctx.Tree | None], Plan]
"""`(params, key, states, previous) -> Plan`, for a batch of unfinished positions.

`previous` is the last plan's `tree` if the search is set to `reuse` it, and otherwise `None`.
"""


def make_planner(
    env: Env,
    apply: Apply,
    config: SearchConfig,
    *,
    discount: float = 1.0,
    policy: Callable[..., mctx.PolicyOutput] | None = None,
) -> Callable[..., Plan]:
    """A search of `env`'s true rules.

    Args:
        apply: `(params, observations) -> (logits [B, A], values [B])`.
        discount: per move.
        policy: one of mctx's, with its own settings bound, in place of `config.policy`. It is
            called with `params`, a key, the root, the recurrent function and `invalid_actions`.
    """
    require_plannable(env, "tree search")
    if (config.loop == "mctx" or policy is not None) and has_chance(env):
        raise UserError(
            f"{env.name} has chance, which mctx's own loop cannot search; "
            "use loop 'fast', and no policy of your own"
        )
    if config.reuse and policy is not None:
        raise UserError("a policy of your own cannot reuse its trees; clear reuse")
    if config.proofs == "on" and policy is not None:
        raise UserError("a policy of your own cannot carry proofs; set proofs to 'auto'")
    proofs = Proofs(discount) if config.proofs == "on" else None
    own = None if policy is None else kept_legal(policy)

    def evaluate(params: Any, key: Array, state: State) -> tuple[Array, Array]:
        logits, value, *_ = apply(params, jax.vmap(env.observe)(state))
        return tempered(logits, config), value

    model = game_model(env, evaluate, config, discount)

    def plan(params: Any, key: Array, state: State, previous: mctx.Tree | None = None) -> Plan:
        root = model.root_fn(params, key, state)
        kept = subtree(previous, root.embedding) if config.reuse and previous is not None else None
        return search(
            model, config, params, key, root, state.legal, kept=kept, policy=own, proofs=proofs
        )

    return plan


def search(
    model: Model,
    config: SearchConfig,
    params: Any,
    key: Array,
    root: mctx.RootFnOutput,
    legal: Array,
    *,
    kept: mctx.Tree | None = None,
    policy: Callable[..., mctx.PolicyOutput] | None = None,
    proofs: Proofs | None = None,
) -> Plan:
    """Searches `model`, true or learned, from `root`; or goes on growing the trees `kept`."""
    fast = functools.partial(fast_loop, params, model, inherited=kept, proofs=proofs)
    make_loop = fast if config.loop == "fast" else lambda *rules: jax.lax.fori_loop
    if policy is None:
        built_in = {"gumbel": gumbel_policy, "puct": puct_policy}[config.policy]
        output = built_in(params, key, root, model.recurrent_fn, make_loop, config)
    else:
        output = policy(params, key, root, model.recurrent_fn, invalid_actions=~legal)
    tree, actions = output.search_tree, slice(legal.shape[1])  # Chance may need more edges.
    tried = tree.children_visits[:, ROOT, actions] > 0
    improved = output.action_weights[:, actions]
    q = jnp.where(tried, jax.vmap(lambda lane: lane.qvalues(ROOT)[actions])(tree), -jnp.inf)
    inherited = None if kept is None else kept.children_visits[:, ROOT].sum(axis=1)
    action, choices, known = output.action, tried, q
    if proofs is not None:
        top = jax.tree.map(lambda x: x[:, ROOT], from_tree(tree))
        allowed = proofs.best_moves(top, output.action_weights)[:, actions]
        improved = allowed * (improved + jnp.finfo(improved.dtype).tiny)
        improved /= improved.sum(axis=1, keepdims=True)
        # If every move that was tried has been refuted, an untried one is the best hope.
        choices = allowed & (tried | ~(allowed & tried).any(axis=1, keepdims=True))
        known = jnp.where(tried, q, top.value[:, None])
    favourites = jnp.where(highest(jnp.where(choices, improved, -1)), known, -jnp.inf)
    best, value = jnp.argmax(favourites, axis=1), jnp.max(favourites, axis=1)
    if proofs is not None:
        action = jnp.where(allowed[jnp.arange(len(action)), action], action, best)
    return Plan(action, best, improved, value, q, tree, inherited)


def check_plan(plan: Any, batch: int, env: Env, config: SearchConfig) -> None:
    """Raises `UserError` unless `plan`, from a user's own planner, is one for `batch` positions."""
    if not isinstance(plan, Plan):
        raise UserError(f"the planner gives a {type(plan).__name__}; return a jaxzero.Plan")
    each, per_action = (batch,), (batch, env.num_actions)
    shapes = {"action": each, "best": each, "policy": per_action, "value": each, "q": per_action}
    for name, wanted in shapes.items():
        if (found := getattr(getattr(plan, name), "shape", None)) != wanted:
            raise UserError(f"the planner's {name} has shape {found}; make it {wanted}")
    if config.reuse and plan.tree is None:
        raise UserError("the planner gives no tree to reuse; return one, or clear search.reuse")


def blank_trees(env: Env, config: SearchConfig, batch: int) -> mctx.Tree | None:
    """What a planner that reuses its trees is given for its first move."""
    if not config.reuse:
        return None

    def no_network(params: None, observations: Array) -> tuple[Array, Array]:
        return jnp.zeros((batch, env.num_actions)), jnp.zeros(batch)

    def search(key: Array) -> mctx.Tree:
        start = BatchedEnv(env).init(key, batch).state
        return make_planner(env, no_network, config)(None, key, start).tree

    return jax.tree.map(jnp.zeros_like, jax.eval_shape(search, jax.random.key(0)))


def tree_bytes(env: Env, config: SearchConfig, latent: Any = None) -> int:
    """About what one position's search holds at its peak, in the loop's form and in mctx's.

    Args:
        latent: the shapes of what a node holds in place of a state, in a learned model.
    """
    edges = max(env.num_actions, config.outcomes_drawn if env.random_steps else env.num_outcomes)
    node = size_in_bytes(state_spec(env) if latent is None else latent)
    edge = EDGE_BYTES + PROOF_BYTES * (config.proofs == "on")
    return (config.simulations + 1) * (2 * node + edge * edges + 2 * WINDOW)


def require_trees_fit(env: Env, config: SearchConfig, batch: int, latent: Any = None) -> None:
    what = f"a search of {batch} positions with {config.simulations} simulations"
    needed = batch * tree_bytes(env, config, latent)
    require_room(needed, what, "ask for fewer simulations or games")
