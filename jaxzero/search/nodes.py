"""The fast loop's form of a search tree, and its conversions to and from `mctx.Tree`.

mctx keeps each statistic in an array of its own, and stores an edge's reward and discount with the
parent. The fast loop keeps everything about a node together, so that it packs into one row.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero.envs.planning import of_seat

ROOT = mctx.Tree.ROOT_INDEX
BY_PLAYER = ("raw_value", "value", "reward", "discount")


class Node(NamedTuple):
    """The statistics of one node. In a batch of nodes, every field has further leading axes.

    Values are for the player to move at the node. An edge has the index `node * A + action`.

    If the game needs a value for each of its `P` players, then `q` is `[P, A]`, and the values, the
    reward and the discount are `[P]`, by seat. Each player then maximises their own (max-n search).
    """

    logits: Array
    """`[A]`: the prior's logits."""
    q: Array
    """`[A]`: the Q-value of each action, or 0 if it has not been tried."""
    child_visits: Array
    """`[A]`: the visit count of each action."""
    frontier: Array
    """`[A]`: the unexpanded edge at which selection would end, if it took each action here."""
    raw_value: Array
    """The network's value for this node."""
    value: Array
    """The search's value for this node."""
    visits: Array
    """The node's visit count, which includes the visit that created it."""
    parent: Array
    """The index of the parent node."""
    action: Array
    """The action on the edge from the parent."""
    reward: Array
    """The reward on the edge from the parent, for the player who took it."""
    discount: Array
    """The discount on the edge from the parent. It is negative where the player changes."""
    chance: Array | None = None
    """Whether this is a chance node. It is `None` in a game without chance."""
    bounds: Array | None = None
    """`[A, 2, 2]`: each action's proven bounds, as in `proofs.py`, or `None` without proofs."""
    seat: Array | None = None
    """The player to move, if there is a value for each player, and otherwise `None`."""

    def seen_by(self, seat: Array | None) -> "Node":
        """Returns the node with only the values of the player in `seat`, if it has others."""
        if seat is None:
            return self
        own = {name: of_seat(getattr(self, name), seat) for name in BY_PLAYER}
        return self._replace(q=of_seat(self.q.swapaxes(-1, -2), seat[..., None]), seat=None, **own)


class PlayerValues(NamedTuple):
    """The `extra_data` of an `mctx.Tree` that has a value for each of `P` players, by seat.

    The tree's own arrays hold those of the player who moves at a node or takes an edge.
    """

    rewards: Array
    """`[B, N, P]`: the rewards on the edge into each node."""
    values: Array
    """`[B, N, P]`: the search's values of each node."""
    q: Array
    """`[B, N, P, A]`: the Q-values of each node's actions."""


class ProvenBounds(NamedTuple):
    """The `extra_data` of an `mctx.Tree` that was searched with proofs."""

    bounds: Array
    """float32 `[B, N, A, 2, 2]`: the bounds of every edge."""


def make_leaf(
    index: Array | int, step: mctx.RecurrentFnOutput, parent: Array, action: Array
) -> Node:
    """Returns a batch of newly expanded nodes, each of which has this `index` and one visit."""
    shape = step.prior_logits.shape
    return Node(
        logits=step.prior_logits,
        q=jnp.zeros((*step.value.shape, shape[1])),
        child_visits=jnp.zeros(shape, jnp.int32),
        frontier=jnp.broadcast_to(index * shape[1] + jnp.arange(shape[1]), shape),
        raw_value=step.value,
        value=step.value,
        visits=jnp.ones_like(parent),
        parent=parent,
        action=action,
        reward=step.reward,
        discount=step.discount,
    )


def single_node_tree(node: Node, invalid_actions: Array | None, extra_data: PyTree) -> mctx.Tree:
    """Returns an unbatched tree that holds only `node`, to pass to mctx's selection functions.

    The Q-values are stored as rewards with a discount of 0, so that `tree.qvalues` returns them.
    """
    node = jax.tree.map(lambda x: x[None], node)
    return mctx.Tree(
        node_visits=node.visits,
        raw_values=node.raw_value,
        node_values=node.value,
        parents=node.parent,
        action_from_parent=node.action,
        children_index=jnp.full_like(node.frontier, mctx.Tree.UNVISITED),
        children_prior_logits=node.logits,
        children_visits=node.child_visits,
        children_rewards=node.q,
        children_discounts=jnp.zeros_like(node.q),
        children_values=jnp.zeros_like(node.q),
        embeddings=None,
        root_invalid_actions=invalid_actions,
        extra_data=extra_data,
    )


def unexpanded_nodes(evaluated: mctx.RootFnOutput) -> mctx.Tree:
    """Returns an unbatched tree whose nodes are the `evaluated` positions, with no links."""
    logits, value = evaluated.prior_logits, evaluated.value
    no_parent = jnp.full(len(value), mctx.Tree.NO_PARENT, jnp.int32)
    return mctx.Tree(
        node_visits=jnp.ones_like(no_parent),
        raw_values=value,
        node_values=value,
        parents=no_parent,
        action_from_parent=no_parent,
        children_index=jnp.full(logits.shape, mctx.Tree.UNVISITED, jnp.int32),
        children_prior_logits=logits,
        children_visits=jnp.zeros(logits.shape, jnp.int32),
        children_rewards=jnp.zeros_like(logits),
        children_discounts=jnp.zeros_like(logits),
        children_values=jnp.zeros_like(logits),
        embeddings=evaluated.embedding,
        root_invalid_actions=None,
        extra_data=None,
    )


def nodes_at(tree: mctx.Tree, index: Array) -> Node:
    """Returns the nodes `[L, ...]` at `index` `[L]` of an unbatched tree, with no frontiers."""
    rows = jax.tree.map(lambda x: x[index], tree.replace(embeddings=None))
    from_parent = rows.parents, rows.action_from_parent
    return Node(
        logits=rows.children_prior_logits,
        q=rows.children_rewards + rows.children_discounts * rows.children_values,
        child_visits=rows.children_visits,
        frontier=jnp.zeros_like(rows.children_index),
        raw_value=rows.raw_values,
        value=rows.node_values,
        visits=rows.node_visits,
        parent=rows.parents,
        action=rows.action_from_parent,
        reward=tree.children_rewards[from_parent],
        discount=tree.children_discounts[from_parent],
        bounds=rows.extra_data.bounds if isinstance(rows.extra_data, ProvenBounds) else None,
    )


def from_tree(tree: mctx.Tree) -> Node:
    """Converts mctx's trees to nodes `[B, N, ...]`, in which each edge is its own frontier."""
    batch, size, num_actions = shape = tree.children_index.shape
    from_parent = jnp.arange(batch)[:, None], tree.parents, tree.action_from_parent
    return Node(
        logits=tree.children_prior_logits,
        q=tree.children_rewards + tree.children_discounts * tree.children_values,
        child_visits=tree.children_visits,
        frontier=jnp.broadcast_to(jnp.arange(size * num_actions).reshape(shape[1:]), shape),
        raw_value=tree.raw_values,
        value=tree.node_values,
        visits=tree.node_visits,
        parent=tree.parents,
        action=tree.action_from_parent,
        reward=tree.children_rewards[from_parent],
        discount=tree.children_discounts[from_parent],
        bounds=tree.extra_data.bounds if isinstance(tree.extra_data, ProvenBounds) else None,
    )


def to_tree(start: mctx.Tree, nodes: Node, embeddings: PyTree) -> mctx.Tree:
    """Converts a finished search to mctx's form.

    Args:
        start: The trees as they were before the first simulation.
        nodes: The nodes, with leaves `[B, N, ...]`.
        embeddings: The state or latent state of each node, with leaves `[B, N, ...]`.
    """
    batch, size = nodes.parent.shape
    # A search that has solved its root leaves its last nodes unused, and their edges are dropped.
    used = nodes.visits > 0
    parents = jnp.where(used, nodes.parent, size)
    edges = jnp.arange(batch)[:, None], parents[:, 1:], nodes.action[:, 1:]
    extra_data = start.extra_data if nodes.bounds is None else ProvenBounds(nodes.bounds)
    for_parent = nodes
    if nodes.seat is not None:
        extra_data = PlayerValues(nodes.reward, nodes.value, nodes.q)
        for_parent = nodes.seen_by(jnp.take_along_axis(nodes.seat, nodes.parent, axis=1))
        nodes = nodes.seen_by(nodes.seat)
    return start.replace(
        node_visits=nodes.visits,
        raw_values=nodes.raw_value,
        node_values=nodes.value,
        parents=jnp.where(used, nodes.parent, mctx.Tree.NO_PARENT),
        action_from_parent=jnp.where(used, nodes.action, mctx.Tree.NO_PARENT),
        children_index=start.children_index.at[edges].set(jnp.arange(1, size)),
        children_prior_logits=nodes.logits,
        children_visits=nodes.child_visits,
        children_rewards=start.children_rewards.at[edges].set(for_parent.reward[:, 1:]),
        children_discounts=start.children_discounts.at[edges].set(for_parent.discount[:, 1:]),
        children_values=start.children_values.at[edges].set(for_parent.value[:, 1:]),
        embeddings=embeddings,
        extra_data=extra_data,
    )


def follow_links(links: Array) -> Array:
    """Follows `links` `[B, N]` from every node, and returns the node at which each chain ends.

    A chain ends at a node that links to itself. Pointer jumping gets there in `log2(N)` steps.
    """

    def jump(_: Array, links: Array) -> Array:
        return jnp.take_along_axis(links, links, axis=1)

    return jax.lax.fori_loop(0, links.shape[1].bit_length(), jump, links)
