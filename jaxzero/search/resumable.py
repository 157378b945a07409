"""A search of one position that can be paused, and that keeps its tree for the next position.

The tree has a fixed size, so nothing is compiled again for another budget. Moving to a new position
copies just the new root. The nodes that are not below it become free, wherever they lie.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.masks import MASKED
from jaxzero._utils.trees import differ, select
from jaxzero.envs.base import State
from jaxzero.search.leaves import GrowingTree, LeafBatchSearch
from jaxzero.search.nodes import ROOT, follow_links, nodes_at
from jaxzero.search.planner import Plan, make_plan

NODES_COMPARED = 256
"""A new position is looked for among this many of the most visited nodes. Others save little."""
EDGE_STATISTICS = (
    "children_index",
    "children_visits",
    "children_rewards",
    "children_discounts",
    "children_values",
    "extra_data",
)
"""The fields of an `mctx.Tree` in which a search stores what it has learnt about each edge."""


class NewRoot(NamedTuple):
    """All that changes in a tree when another position becomes its root."""

    root: mctx.Tree
    """The root, as a tree of one node."""
    guide: Array
    """`[1, 4, A]`: the root's entry in the guide."""
    node_visits: Array
    """`[N]`: each node's visits, which are 0 if it is now free."""
    parents: Array
    """`[N]`: each node's parent."""
    slots: Array
    """`[N]`: as in `GrowingTree`."""


def empty_tree(search: LeafBatchSearch, params: Params, states: State, size: int) -> GrowingTree:
    """Returns a tree with room for `size` nodes and none in use, for `states` like these `[1]`."""
    root = jax.eval_shape(search.model.root_fn, params, jax.random.key(0), states)
    node = jax.eval_shape(search.new_nodes, root)
    tree = jax.tree.map(lambda x: jnp.zeros((size, *x.shape[1:]), x.dtype), node)
    return GrowingTree(tree, jnp.zeros((size, 4, tree.num_actions)), jnp.arange(size))


def prepare_root(
    search: LeafBatchSearch, params: Params, growing: GrowingTree, states: State, reuse: Array
) -> NewRoot:
    """Evaluates a position, and finds what a tree already knows about its legal actions.

    Args:
        search: The rules by which the tree grows.
        params: The weights to pass to the model.
        growing: The tree of an earlier position, or an empty one.
        states: The position, as a batch of one. Its legal actions may differ from those that it had
            as a node of the tree.
        reuse: bool `[]`: whether anything may be kept.
    """
    tree, index = growing.tree, jnp.arange(len(growing.slots))
    fresh = search.new_nodes(search.model.root_fn(params, jax.random.key(0), states))
    known, found = _find(tree, states)
    kept_edges = reuse & found & (fresh.children_prior_logits[0] != MASKED)

    def keep_edges(old: Array, new: Array) -> Array:
        return select(kept_edges, old[known], new[0])[None]

    edges = {name: jax.tree.map(keep_edges, tree[name], fresh[name]) for name in EDGE_STATISTICS}
    root = fresh.replace(**edges)
    node = search.revalued(nodes_at(root, jnp.array([ROOT])))
    root = root.replace(node_visits=node.visits, node_values=node.value)

    # Climbing from any node ends at a child that is kept, if it is below one, or else at the root.
    used = tree.node_visits > 0
    is_kept_child = used & (tree.parents == known) & kept_edges[tree.action_from_parent]
    links = jnp.where(is_kept_child, index, jnp.maximum(tree.parents, ROOT))
    kept = (used & is_kept_child[follow_links(links[None])[0]]).at[ROOT].set(True)
    places = jnp.where(kept, jnp.cumsum(kept), kept.sum() + jnp.cumsum(~kept)) - 1
    return NewRoot(
        root=root,
        guide=search.guide_of(node),
        node_visits=jnp.where(kept, tree.node_visits, 0),
        parents=jnp.where(is_kept_child, ROOT, tree.parents),
        slots=index.at[places].set(index),
    )


def move_root(growing: GrowingTree, new: NewRoot) -> GrowingTree:
    """Returns the tree of the position that `prepare_root` was given.

    Compile the two apart. XLA would copy a donated tree that one program reads and then writes.
    """
    tree = growing.tree.replace(node_visits=new.node_visits, parents=new.parents)
    tree, guide = jax.tree.map(
        lambda x, row: x.at[ROOT].set(row[0]), (tree, growing.guide), (new.root, new.guide)
    )
    return GrowingTree(tree, guide, new.slots)


def plan_so_far(search: LeafBatchSearch, growing: GrowingTree) -> Plan:
    """Reads the plan, as a batch of one with no tree, from a tree that has had a simulation."""
    root = jax.tree.map(lambda x: x[None, : ROOT + 1], growing.tree)
    weights = root.children_visits[:, ROOT] / growing.simulations
    output = mctx.PolicyOutput(action=weights.argmax(1), action_weights=weights, search_tree=root)
    return make_plan(output, weights.shape[1], None, search.proofs)._replace(tree=None)


def _find(tree: mctx.Tree, states: State) -> tuple[Array, Array]:
    """Returns the most visited node that has this board and player, and whether there is one."""
    count = min(NODES_COMPARED, len(tree.node_visits))
    visits, nodes = jax.lax.top_k(jnp.float32(tree.node_visits), count)
    known: State = jax.tree.map(lambda x: x[nodes], tree.embeddings)
    same = ~differ((known.board, known.player), (states.board, states.player))
    same &= (visits > 0) & ~known.finished
    return nodes[same.argmax()], same.any()
