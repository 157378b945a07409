"""Planners, which search a batch of positions and return actions, policies and values."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.masks import highest
from jaxzero._utils.memory import require_room, size_in_bytes
from jaxzero._utils.trees import batch_size
from jaxzero.envs.base import Env, State, has_chance, state_spec
from jaxzero.envs.batched import BatchedEnv
from jaxzero.envs.planning import needs_value_per_player, require_plannable
from jaxzero.errors import UserError
from jaxzero.networks.base import Apply
from jaxzero.search.config import SearchConfig
from jaxzero.search.fast_loop import fast_loop
from jaxzero.search.leaves import LeafBatchSearch, leaf_batch_loop
from jaxzero.search.model import Model, network_model
from jaxzero.search.nodes import ROOT, PlayerValues, from_tree
from jaxzero.search.own_policy import MctxPolicy, restrict_to_legal
from jaxzero.search.paths import WINDOW
from jaxzero.search.policies import gumbel_policy, puct_policy
from jaxzero.search.proofs import Proofs
from jaxzero.search.reuse import find_subtrees

EDGE_BYTES = 40
"""The memory that each edge of a tree takes."""
PROOF_BYTES = 32
"""The further memory that each edge takes in a search with proofs."""


class Plan(NamedTuple):
    """The result of searching a batch of `B` positions in a game that has `A` actions.

    Values are for the player to move, in units of the game's `max_return`.

    Example:
        A planner of your own can return a plan that no search made. This one plays at random.

        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> def random_planner(params, key, states, previous=None):
        ...     action = jz.random_legal(key, states.legal)
        ...     policy = states.legal / states.legal.sum(axis=1, keepdims=True)
        ...     q = jnp.where(states.legal, 0.0, -jnp.inf)
        ...     return jz.Plan(action, best=action, policy=policy, value=q.max(axis=1), q=q)
        >>> key = jax.random.key(0)
        >>> states = jz.BatchedEnv(jz.make_env("tic-tac-toe")).init(key, 4).state
        >>> random_planner(None, key, states).policy.shape
        (4, 9)
    """

    action: Array
    """int32 `[B]`: the action that the search sampled, which explores and so suits self-play."""
    best: Array
    """int32 `[B]`: the action that the search rates highest."""
    policy: Array
    """float32 `[B, A]`: the improved policy, which is the target for the network's policy."""
    value: Array
    """float32 `[B]`: the Q-value of `best`. Unlike the root's mean, it ignores bad moves tried."""
    q: Array
    """float32 `[B, A]`: the Q-values at the root, with minus infinity for untried actions."""
    tree: mctx.Tree | None = None
    """The batch of search trees."""
    inherited: Array | None = None
    """int32 `[B]`: the number of root visits kept from the last search, or `None` without reuse."""
    values: Array | None = None
    """float32 `[B, P]`: each seat's Q-value of `best`, in a search with a value per player."""


Planner = Callable[[Params, Array, State, mctx.Tree | None], Plan]
"""A function `(params, key, states, previous) -> Plan`, for a batch of unfinished positions.

`previous` is the last plan's `tree` if the search is set to `reuse` it, and otherwise `None`.
"""


def make_planner(
    env: Env,
    apply: Apply,
    config: SearchConfig,
    *,
    discount: float = 1.0,
    policy: MctxPolicy | None = None,
) -> Callable[..., Plan]:
    """Makes a planner that runs Monte Carlo tree search on a game's true rules, as AlphaZero does.

    The planner masks illegal actions at every node, and handles extra turns, chance and finished
    games. With more than two players, or two whose rewards do not cancel, it keeps a value for each
    player, and each maximises their own (max-n search).

    Args:
        env: The game, which must have perfect information.
        apply: The network, as a function `(params, observations) -> (logits [B, A], values [B])`.
            The values are for the player to move, in units of `env.max_return`. For max-n search
            they are `[B, P]`: that player's, and then the following seats'.
        config: The search's settings.
        discount: The discount per move.
        policy: A policy from mctx, with its settings bound, to use in place of `config.policy`. It
            is called as `policy(params, key, root, recurrent_fn, invalid_actions=mask)`.

    Returns:
        A pure function `(params, key, states, previous=None) -> Plan`, which you can `jax.jit`.
        `states` is a batch of unfinished positions, with leaves `[B, ...]`. If `config.reuse` is
        set, pass the last plan's `tree` as `previous`.

    Raises:
        UserError: If the game cannot be searched. It is also raised if mctx's own loop or a
            `policy` is combined with chance, tree reuse, proofs or max-n search, which need
            jaxzero's loop. Max-n search has neither tree reuse nor proofs.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> def uniform(params, observations):
        ...     return jnp.zeros((len(observations), 9)), jnp.zeros(len(observations))
        >>> env, key = jz.make_env("tic-tac-toe"), jax.random.key(0)
        >>> planner = jax.jit(jz.make_planner(env, uniform, jz.SearchConfig(simulations=8)))
        >>> plan = planner(None, key, jz.BatchedEnv(env).init(key, 4).state)
        >>> plan.action.shape, plan.policy.shape
        ((4,), (4, 9))
    """
    require_plannable(env, "tree search", any_players=True)
    if needs_value_per_player(env):
        _require_max_n(env, config, policy)
    if (config.loop == "mctx" or policy is not None) and has_chance(env):
        raise UserError(
            f"{env.name} has chance, which mctx's own loop cannot search; "
            "use loop 'fast', and no policy of your own"
        )
    if config.reuse and policy is not None:
        raise UserError("a policy of your own cannot reuse its trees; turn reuse off")
    if config.proofs == "on" and policy is not None:
        raise UserError("a policy of your own cannot use proofs; set proofs to 'auto'")
    if config.leaves > 1 and policy is not None:
        raise UserError("a policy of your own takes one leaf at a time; set leaves to 1")
    proofs = Proofs(discount) if config.proofs == "on" else None
    legal_policy = None if policy is None else restrict_to_legal(policy)
    model = network_model(env, apply, config, discount)

    def plan(params: Params, key: Array, state: State, previous: mctx.Tree | None = None) -> Plan:
        root = model.root_fn(params, key, state)
        subtrees = None
        if config.reuse and previous is not None:
            subtrees = find_subtrees(previous, root.embedding)
        return run_search(
            model,
            config,
            params,
            key,
            root,
            state.legal,
            subtrees=subtrees,
            policy=legal_policy,
            proofs=proofs,
        )

    return plan


def _require_max_n(env: Env, config: SearchConfig, policy: MctxPolicy | None) -> None:
    unsupported = {
        "use loop 'fast'": config.loop == "mctx",
        "give no policy of your own": policy is not None,
        "turn reuse off": config.reuse,
        "set proofs to 'auto'": config.proofs == "on",
    }
    if fixes := [fix for fix, is_asked in unsupported.items() if is_asked]:
        raise UserError(f"a search of {env.name} keeps a value for each player; {fixes[0]}")


def run_search(
    model: Model,
    config: SearchConfig,
    params: Params,
    key: Array,
    root: mctx.RootFnOutput,
    legal: Array,
    *,
    subtrees: mctx.Tree | None = None,
    policy: MctxPolicy | None = None,
    proofs: Proofs | None = None,
) -> Plan:
    """Searches a model from a batch of roots.

    Args:
        model: The game's true rules, or a learned model.
        config: The search's settings.
        params: The weights to pass to the model.
        key: A random key.
        root: The evaluated roots, from `model.root_fn`.
        legal: bool `[B, A]`: the legal actions at the roots.
        subtrees: Trees to continue, from `reuse.find_subtrees`.
        policy: A policy from mctx to use in place of `config.policy`.
        proofs: The rules for proven results, if the search is to use them.
    """
    if policy is None:

        def make_loop(
            at_root: mctx.RootActionSelectionFn, interior: mctx.InteriorActionSelectionFn
        ) -> mctx.LoopFn:
            if config.loop == "mctx":
                return jax.lax.fori_loop
            is_plain = model.is_chance(root.embedding) is None and root.value.ndim == 1
            if config.leaves > 1 and is_plain:
                return leaf_batch_loop(params, LeafBatchSearch(model, config, proofs), subtrees)
            return fast_loop(params, model, at_root, interior, subtrees, proofs, root.value)

        built_in = {"gumbel": gumbel_policy, "puct": puct_policy}[config.policy]
        output = built_in(params, key, model.for_mctx(root), model.recurrent_fn, make_loop, config)
    else:
        output = policy(params, key, root, model.recurrent_fn, invalid_actions=~legal)
    return make_plan(output, legal.shape[1], subtrees, proofs)


def make_plan(
    output: mctx.PolicyOutput, num_actions: int, subtrees: mctx.Tree | None, proofs: Proofs | None
) -> Plan:
    """Reads the plan from the roots of a finished search."""
    # Nodes have spare edges in a game that has more chance outcomes than actions.
    tree, actions = output.search_tree, slice(num_actions)
    tried = tree.children_visits[:, ROOT, actions] > 0
    policy = output.action_weights[:, actions]
    q = jnp.where(tried, jax.vmap(lambda lane: lane.qvalues(ROOT)[actions])(tree), -jnp.inf)
    inherited = None if subtrees is None else subtrees.children_visits[:, ROOT].sum(axis=1)
    action, candidates, estimates = output.action, tried, q
    if proofs is not None:
        root = jax.tree.map(lambda x: x[:, ROOT], from_tree(tree))
        allowed = proofs.playable_actions(root, output.action_weights)[:, actions]
        policy = allowed * (policy + jnp.finfo(policy.dtype).tiny)
        policy /= policy.sum(axis=1, keepdims=True)
        # If every action that was tried has been refuted, an untried one is the best hope.
        candidates = allowed & (tried | ~(allowed & tried).any(axis=1, keepdims=True))
        estimates = jnp.where(tried, q, root.value[:, None])
    # The best action is the most probable candidate. Q-values break ties.
    finalists = jnp.where(highest(jnp.where(candidates, policy, -1)), estimates, -jnp.inf)
    best, value = jnp.argmax(finalists, axis=1), jnp.max(finalists, axis=1)
    if proofs is not None:
        action = jnp.where(allowed[jnp.arange(len(action)), action], action, best)
    values = None
    if isinstance(tree.extra_data, PlayerValues):
        values = tree.extra_data.q[jnp.arange(len(best)), ROOT, :, best]
    return Plan(action, best, policy, value, q, tree, inherited, values)


def check_plan(plan: object, batch: int, env: Env, config: SearchConfig) -> None:
    """Raises `UserError` unless a user's planner has returned a `Plan` for `batch` positions."""
    if not isinstance(plan, Plan):
        raise UserError(f"the planner gives a {type(plan).__name__}; return a jaxzero.Plan")
    each, per_action = (batch,), (batch, env.num_actions)
    shapes = {"action": each, "best": each, "policy": per_action, "value": each, "q": per_action}
    if needs_value_per_player(env):
        shapes["values"] = (batch, env.num_players)
    for name, wanted in shapes.items():
        if (found := getattr(getattr(plan, name), "shape", None)) != wanted:
            raise UserError(f"the planner's {name} has shape {found}; make it {wanted}")
    if config.reuse and plan.tree is None:
        raise UserError("the planner gives no tree to reuse; return one, or turn search.reuse off")


def blank_trees(env: Env, config: SearchConfig, batch: int) -> mctx.Tree | None:
    """Returns a planner's `previous` for its first move: empty trees, or `None` without reuse."""
    if not config.reuse:
        return None

    def no_network(params: None, observations: Observation) -> tuple[Array, Array]:
        count = batch_size(observations)
        return jnp.zeros((count, env.num_actions)), jnp.zeros(count)

    def search(key: Array) -> mctx.Tree:
        start = BatchedEnv(env).init(key, batch).state
        return make_planner(env, no_network, config)(None, key, start).tree

    return jax.tree.map(jnp.zeros_like, jax.eval_shape(search, jax.random.key(0)))


def tree_bytes(env: Env, config: SearchConfig, latent: PyTree = None, codes: int = 0) -> int:
    """Estimates the peak memory of one position's search, when both forms of its tree exist.

    Args:
        env: The game.
        config: The search's settings.
        latent: For a learned model, the shapes of what a node holds in place of a game state.
        codes: The number of that model's chance codes.
    """
    outcomes = config.outcomes_drawn if env.random_steps else env.num_outcomes
    edges = max(env.num_actions, outcomes, codes)
    embedding_bytes = size_in_bytes(state_spec(env) if latent is None else latent)
    edge_bytes = EDGE_BYTES + PROOF_BYTES if config.proofs == "on" else EDGE_BYTES
    if needs_value_per_player(env):
        edge_bytes += 8 * env.num_players
    return (config.simulations + 1) * (2 * embedding_bytes + edge_bytes * edges + 2 * WINDOW)


def require_trees_fit(
    env: Env, config: SearchConfig, batch: int, latent: PyTree = None, codes: int = 0
) -> None:
    """Raises `UserError` if a search of `batch` positions would not fit in memory."""
    what = f"a search of {batch} positions with {config.simulations} simulations"
    needed = batch * tree_bytes(env, config, latent, codes)
    require_room(needed, what, "ask for fewer simulations or games")
