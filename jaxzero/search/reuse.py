"""Subtree reuse, which starts a search from what the last one found out about the new position."""

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.trees import differ, select
from jaxzero.envs.base import State
from jaxzero.search.nodes import ROOT, follow_links


def find_subtrees(previous: mctx.Tree, state: State) -> mctx.Tree:
    """Returns the part of each `previous` tree below the position `state`, as a tree of its own.

    The position is found by comparing states, and not by following actions, so any number of moves
    and chance outcomes may lie between the two searches. If several nodes match, the most visited
    is used. A lane with no match gets a tree with no visits.
    """
    matches = ~jax.vmap(differ, in_axes=(1, None), out_axes=1)(previous.embeddings, state)
    visits = jnp.where(matches, previous.node_visits, 0).at[:, ROOT].set(0)
    new_root, index = visits.argmax(axis=1, keepdims=True), jnp.arange(visits.shape[1])
    # Climbing from any node ends at the new root if it is an ancestor, and otherwise at the old.
    links = jnp.where(index == new_root, new_root, jnp.maximum(previous.parents, ROOT))
    return _keep_nodes(previous, (follow_links(links) == new_root) & (new_root != ROOT))


@jax.vmap
def _keep_nodes(tree: mctx.Tree, kept: Array) -> mctx.Tree:
    """Moves the nodes that `kept` `[N]` marks to the front of the tree, and clears the rest.

    Every node comes after its parent, so the subtree's root ends up first.
    """
    [source] = jnp.nonzero(kept, size=len(kept), fill_value=len(kept))
    new_index = jnp.where(kept, jnp.cumsum(kept) - 1, -1)

    def compact(nodes: Array, fill: int = 0) -> Array:
        return nodes.at[source].get(mode="fill", fill_value=fill)

    def renumber(links: Array) -> Array:
        return compact(jnp.where(links < 0, -1, new_index[links]), -1)

    per_node = jax.tree.map(compact, tree.replace(root_invalid_actions=None))
    return per_node.replace(
        parents=renumber(tree.parents),
        children_index=renumber(tree.children_index),
        action_from_parent=compact(tree.action_from_parent, -1).at[ROOT].set(-1),
        root_invalid_actions=tree.root_invalid_actions,
    )


def merge_with_new_roots(inherited: mctx.Tree, fresh: mctx.Tree) -> mctx.Tree:
    """Returns the `inherited` tree in each lane that has one, and the `fresh` tree in the others.

    An inherited root takes the fresh root's prior, which includes this move's exploration noise.
    """
    logits = inherited.children_prior_logits.at[:, ROOT].set(fresh.children_prior_logits[:, ROOT])
    inherited = inherited.replace(
        children_prior_logits=logits, root_invalid_actions=fresh.root_invalid_actions
    )
    return select(inherited.node_visits[:, ROOT] > 0, inherited, fresh)


def clear_trees(tree: mctx.Tree, lanes: Array) -> mctx.Tree:
    """Returns `tree` with nothing left to reuse in the lanes that `lanes` `[B]` marks."""
    return tree.replace(node_visits=jnp.where(lanes[:, None], 0, tree.node_visits))
