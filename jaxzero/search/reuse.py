"""Subtree reuse: what the last search has already learnt about the next position."""

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.trees import differ, select
from jaxzero.envs.base import State
from jaxzero.search.nodes import ROOT, follow


def subtree(previous: mctx.Tree, state: State) -> mctx.Tree:
    """The part of `previous` below the position `state`, renumbered from its root.

    The position is looked up and not followed by its moves, so any number of moves and dice may
    lie between the two. A lane whose tree does not hold it gets one with no visits.
    """
    same = ~jax.vmap(differ, (1, None), 1)(previous.embeddings, state)
    visits = jnp.where(same, previous.node_visits, 0).at[:, ROOT].set(0)
    top, index = visits.argmax(axis=1, keepdims=True), jnp.arange(visits.shape[1])
    ancestor = follow(jnp.where(index == top, top, jnp.maximum(previous.parents, ROOT)))
    return _keeping(previous, (ancestor == top) & (top != ROOT))


@jax.vmap
def _keeping(tree: mctx.Tree, kept: Array) -> mctx.Tree:
    """A node comes after its parent, so closing up the gaps leaves the top one first."""
    [source] = jnp.nonzero(kept, size=len(kept), fill_value=len(kept))
    new_index = jnp.where(kept, jnp.cumsum(kept) - 1, -1)

    def moved(nodes: Array, blank: int = 0) -> Array:
        return nodes.at[source].get(mode="fill", fill_value=blank)

    def relinked(links: Array) -> Array:
        return moved(jnp.where(links < 0, -1, new_index[links]), -1)

    per_node = jax.tree.map(moved, tree.replace(root_invalid_actions=None))
    return per_node.replace(
        parents=relinked(tree.parents),
        children_index=relinked(tree.children_index),
        action_from_parent=moved(tree.action_from_parent, -1).at[ROOT].set(-1),
        root_invalid_actions=tree.root_invalid_actions,
    )


def grafted(inherited: mctx.Tree, fresh: mctx.Tree) -> mctx.Tree:
    """`inherited` under the prior of `fresh`'s root, which has this move's noise; or `fresh`."""
    logits = inherited.children_prior_logits.at[:, ROOT].set(fresh.children_prior_logits[:, ROOT])
    inherited = inherited.replace(
        children_prior_logits=logits, root_invalid_actions=fresh.root_invalid_actions
    )
    return select(inherited.node_visits[:, ROOT] > 0, inherited, fresh)


def cleared_trees(tree: mctx.Tree, lanes: Array) -> mctx.Tree:
    """`tree` with nothing to pass on in `lanes` `[B]`."""
    return tree.replace(node_visits=jnp.where(lanes[:, None], 0, tree.node_visits))
