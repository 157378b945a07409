"""A `loop_fn` for mctx that grows the same tree as its own loop, several times sooner.

mctx walks down the tree to choose a leaf, then walks back up, rewriting whole arrays at each
step. But what a node would choose changes only when a simulation passes through it. So here each
node chooses on the way *up*, and tells its parent which unexpanded edge that choice leads to in
the end: its frontier. The root's choice then names the next leaf at once, with no descent, and a
step up reads and writes one packed row per lane.

The choices are still made by mctx's selection functions, on a tree of one node. They may
therefore look only at the node that they are asked about, as all of mctx's do.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero.replay.packing import Layout

ROOT = mctx.Tree.ROOT_INDEX


class Node(NamedTuple):
    """One node of one tree. An edge is numbered `node * num_actions + action`."""

    logits: Array  # [A]
    q: Array  # [A]
    child_visits: Array  # [A]
    frontier: Array  # [A]: the unexpanded edge that a descent through each action would reach.
    raw_value: Array
    value: Array
    visits: Array
    parent: Array
    action: Array  # This and the next two belong to the edge from the parent.
    reward: Array
    discount: Array


class Report(NamedTuple):
    """What a node tells its parent about the simulation that has just passed through it."""

    parent: Array
    action: Array
    q: Array
    simulated_return: Array
    frontier: Array


def fast_loop(
    params: Any,
    recurrent_fn: mctx.RecurrentFn,
    select_at_root: mctx.RootActionSelectionFn,
    select_below: mctx.InteriorActionSelectionFn,
) -> mctx.LoopFn:
    """The `loop_fn` for a search with these same arguments and no `max_depth`."""

    def loop(lower: int, upper: int, stock_body: Any, start: tuple[Array, mctx.Tree]) -> Any:
        key, tree = start
        batch, size, num_actions = tree.children_index.shape
        lanes = jnp.arange(batch)
        # mctx's PUCT rule draws only to break exact ties, which is not worth a key per step.
        tie_key = jax.random.key(0)

        def frontier(select: Callable[[mctx.Tree], Array], node: Node) -> Array:
            def of_lane(node: Node, invalid_actions: Array, extra_data: Any) -> Array:
                return node.frontier[select(_alone(node, invalid_actions, extra_data))]

            return jax.vmap(of_lane)(node, tree.root_invalid_actions, tree.extra_data)

        def report(node: Node, value: Array) -> Report:
            return Report(
                parent=node.parent,
                action=node.action,
                q=node.reward + node.discount * node.value,
                simulated_return=node.reward + node.discount * value,
                frontier=frontier(lambda alone: select_below(tie_key, alone, ROOT, 1), node),
            )

        def climb(carry: tuple[Array, Report]) -> tuple[Array, Report]:
            rows, below = carry
            node = _absorb(node_layout.unpack(rows[below.parent, lanes]), below)
            # Lanes that have reached the root wait, and write to its row, which nothing reads.
            rows = rows.at[below.parent, lanes].set(node_layout.pack(node))
            keep = functools.partial(jnp.where, below.parent == ROOT)
            return rows, jax.tree.map(keep, below, report(node, below.simulated_return))

        def simulate(simulation: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            key, root, rows, embeddings = carry
            key, _, expand_key = jax.random.split(key, 3)  # As mctx splits it.
            edge = frontier(lambda alone: select_at_root(tie_key, alone, ROOT), root)
            parent, action = jax.lax.div(edge, num_actions), jax.lax.rem(edge, num_actions)
            embedding = jax.tree.map(lambda x: x[parent, lanes], embeddings)
            step, embedding = recurrent_fn(params, expand_key, action, embedding)
            index = simulation + 1
            leaf = _leaf(index, step, parent, action)
            rows, embeddings = jax.tree.map(
                lambda all_nodes, new: jax.lax.dynamic_update_index_in_dim(
                    all_nodes, new, index, 0
                ),
                (rows, embeddings),
                (node_layout.pack(leaf), embedding),
            )
            rows, below = jax.lax.while_loop(
                lambda carry: jnp.any(carry[1].parent != ROOT),
                climb,
                (rows, report(leaf, leaf.value)),
            )
            return key, _absorb(root, below), rows, embeddings

        zeros, nowhere = jnp.zeros(batch), jnp.full(batch, mctx.Tree.NO_PARENT)
        prediction = mctx.RecurrentFnOutput(
            reward=zeros,
            discount=zeros,
            prior_logits=tree.children_prior_logits[:, ROOT],
            value=tree.raw_values[:, ROOT],
        )
        root = _leaf(ROOT, prediction, nowhere, nowhere)
        node_layout = Layout.of(jax.tree.map(lambda x: x[0], root))
        rows = jnp.zeros((size, batch, node_layout.words), jnp.uint32)
        embeddings = jax.tree.map(lambda x: x.swapaxes(0, 1), tree.embeddings)
        key, root, rows, embeddings = jax.lax.fori_loop(
            lower, upper, simulate, (key, root, rows, embeddings)
        )
        nodes = node_layout.unpack(rows.at[ROOT].set(node_layout.pack(root)))
        return key, _as_tree(tree, *jax.tree.map(lambda x: x.swapaxes(0, 1), (nodes, embeddings)))

    return loop


def _leaf(index: Array | int, step: mctx.RecurrentFnOutput, parent: Array, action: Array) -> Node:
    """A batch of new nodes, each visited once."""
    shape = step.prior_logits.shape
    return Node(
        logits=step.prior_logits,
        q=jnp.zeros(shape),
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


@jax.vmap
def _absorb(node: Node, report: Report) -> Node:
    """`node` after one more simulation, which passed through the child that sends `report`."""
    taken = jnp.arange(len(node.q)) == report.action
    return node._replace(
        q=jnp.where(taken, report.q, node.q),
        child_visits=node.child_visits + taken,
        frontier=jnp.where(taken, report.frontier, node.frontier),
        value=(node.value * node.visits + report.simulated_return) / (node.visits + 1.0),
        visits=node.visits + 1,
    )


def _alone(node: Node, invalid_actions: Array, extra_data: Any) -> mctx.Tree:
    """An unbatched tree of just this node, whose `qvalues` are the node's."""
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


def _as_tree(empty: mctx.Tree, nodes: Node, embeddings: Any) -> mctx.Tree:
    """mctx's form of the finished `nodes`, whose leaves are `[B, N, ...]`."""
    batch, size = nodes.parent.shape
    edges = jnp.arange(batch)[:, None], nodes.parent[:, 1:], nodes.action[:, 1:]
    return empty.replace(
        node_visits=nodes.visits,
        raw_values=nodes.raw_value,
        node_values=nodes.value,
        parents=nodes.parent,
        action_from_parent=nodes.action,
        children_index=empty.children_index.at[edges].set(jnp.arange(1, size)),
        children_prior_logits=nodes.logits,
        children_visits=nodes.child_visits,
        children_rewards=empty.children_rewards.at[edges].set(nodes.reward[:, 1:]),
        children_discounts=empty.children_discounts.at[edges].set(nodes.discount[:, 1:]),
        children_values=empty.children_values.at[edges].set(nodes.value[:, 1:]),
        embeddings=embeddings,
    )
