"""A `loop_fn` for `mctx.search` that grows the same tree as mctx's own loop, several times faster.

In each simulation, mctx walks down the tree to select a leaf, and then back up, rewriting whole
arrays at every step. But the action that a node would select changes only when a simulation passes
through that node. So here each node selects its next action during the *backup*, and tells its
parent the unexpanded edge that selection would then end at. We call that edge the *frontier*.

The root's choice of action then names the next edge to expand at once, with no descent, and each
step of the backup reads and writes one packed row per lane.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params, TreeT
from jaxzero._utils.loops import least_lane
from jaxzero._utils.packing import Layout
from jaxzero._utils.trees import select
from jaxzero.search.backup import Backup, frontier_of
from jaxzero.search.embeddings import Grouping
from jaxzero.search.model import Model
from jaxzero.search.nodes import (
    ROOT,
    Node,
    ProvenBounds,
    follow_links,
    from_tree,
    make_leaf,
    to_tree,
)
from jaxzero.search.paths import empty_path_table, make_path_table, path_of_leaf
from jaxzero.search.proofs import Proofs, unknown_bounds
from jaxzero.search.reuse import merge_with_new_roots
from jaxzero.search.selection import Selection


class _Tables(NamedTuple):
    """What is stored for every node. Arrays are `[N, B, ...]`, so a new node is a single slice."""

    rows: Array
    """uint32 `[N, B, words]`: the packed nodes. The root's row is not kept up to date."""
    embeddings: list[Array]
    """The nodes' states or latent states, as `Grouping.join` gives them."""
    paths: Array
    """int16 `[N, B, levels]`: the ancestors of each node, which accelerators use in the backup."""


class _LoopState(NamedTuple):
    """The state that one simulation passes to the next."""

    key: Array
    root: Node
    """The roots `[B, ...]`. Every simulation uses them, so they stay unpacked."""
    turns: Array | None
    """The root rule's own visit counts in a search with proofs, as in `Selection.at_root`."""
    tables: _Tables


def fast_loop(
    params: Params,
    model: Model,
    select_at_root: mctx.RootActionSelectionFn,
    select_interior: mctx.InteriorActionSelectionFn,
    inherited: mctx.Tree | None = None,
    proofs: Proofs | None = None,
    root_values: Array | None = None,
) -> mctx.LoopFn:
    """Returns a `loop_fn` for a call of `mctx.search` that has no `max_depth`.

    The loop ignores the body that mctx gives it, so it needs the same arguments as that call.

    Args:
        params: The weights to pass to `model.recurrent_fn`.
        model: The model that is searched.
        select_at_root: mctx's `root_action_selection_fn`.
        select_interior: mctx's `interior_action_selection_fn`.
        inherited: Trees to continue, from `reuse.find_subtrees`. Each lane is idle until the loop
            reaches its first unused node, so that all the trees become full together.
        proofs: If it is given, no simulation goes where the result is already proven, and a lane
            whose root is solved is idle from then on.
        root_values: The values that `model.root_fn` gave, which are needed if it gives one for each
            player. mctx is then given `model.for_mctx(root)`.
    """

    def loop(
        lower: int | Array, upper: int, mctx_body: object, start: tuple[Array, mctx.Tree]
    ) -> tuple[Array, mctx.Tree]:
        key, tree = start
        batch, size, num_actions = tree.children_index.shape
        lanes, grouping = jnp.arange(batch), Grouping.of(tree.embeddings)
        selection = Selection(select_at_root, select_interior, proofs, tree, jax.random.key(0))
        unproven = unknown_bounds((batch, num_actions)) if proofs else None

        if inherited is None:
            root = _make_root(tree, model, root_values)._replace(bounds=unproven)
            layout = _layout_of(root)
            rows = jnp.zeros((size, batch, layout.words), jnp.uint32)
            paths = empty_path_table(batch, size, num_actions)
        else:
            bounds = ProvenBounds(unknown_bounds((batch, size, num_actions))) if proofs else None
            merged = merge_with_new_roots(inherited, tree.replace(extra_data=bounds))
            nodes = from_tree(merged)._replace(chance=model.is_chance(merged.embeddings))
            tree = merged.replace(extra_data=None)
            selection = dataclasses.replace(selection, tree=tree)
            key, noise_key = jax.random.split(key)
            nodes = _compute_frontiers(nodes, tree, selection, noise_key)
            root = jax.tree.map(lambda x: x[:, ROOT], nodes)
            layout = _layout_of(root)
            rows = _swap_leading_axes(layout.pack(nodes))
            lower = least_lane(root.visits) - 1  # Until then, every lane would be idle.
            paths = make_path_table(nodes.parent.T, num_actions)

        def simulate(simulation: Array, state: _LoopState) -> _LoopState:
            root, tables = state.root, state.tables
            key, noise_key, expand_key = jax.random.split(state.key, 3)  # mctx splits it so too.
            noise, index = jax.random.gumbel(noise_key, root.logits.shape), simulation + 1
            interior = functools.partial(selection.at_interior, noise=noise)
            backup = Backup(layout, interior, proofs, model.node_value)

            # Selection: the frontier of the root's action is the edge to expand.
            root_action, turns = selection.at_root(root, state.turns, noise)
            edge = frontier_of(root, root_action)
            parent, action = jax.lax.div(edge, num_actions), jax.lax.rem(edge, num_actions)

            # Expansion and evaluation.
            embedding = grouping.split([array[parent, lanes] for array in tables.embeddings])
            step, embedding = model.recurrent_fn(params, expand_key, action, embedding)
            leaf = make_leaf(index, step, parent, action)
            leaf = leaf._replace(
                chance=model.is_chance(embedding), bounds=unproven, seat=model.seat(embedding)
            )
            report = backup.make_report(leaf, leaf.value)
            entry = _Tables(
                rows=layout.pack(leaf),
                embeddings=grouping.join(embedding),
                paths=path_of_leaf(tables.paths, index, parent),
            )

            # An idle lane writes back what it already has at this index, and skips the backup.
            idle = None if inherited is None else index < root.visits
            if proofs is not None:
                idle = proofs.is_solved(root) | (False if idle is None else idle)
            if idle is not None:
                entry = select(idle, jax.tree.map(lambda x: x[index], tables), entry)
                report = report._replace(parent=jnp.where(idle, ROOT, parent))
            write = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
            tables = jax.tree.map(write, tables, entry)

            # Backup.
            rows, report = backup.run(tables.rows, tables.paths, report)
            new_root = backup.update_node(root, report)
            if idle is not None:
                new_root, turns = select(idle, (root, state.turns), (new_root, turns))
            return _LoopState(key, new_root, turns, tables._replace(rows=rows))

        tables = _Tables(rows, _swap_leading_axes(grouping.join(tree.embeddings)), paths)
        first = _LoopState(key, root, root.child_visits if proofs else None, tables)
        last = jax.lax.fori_loop(lower, upper, simulate, first)
        nodes = layout.unpack(last.tables.rows.at[ROOT].set(layout.pack(last.root)))
        nodes, embeddings = _swap_leading_axes((nodes, grouping.split(last.tables.embeddings)))
        return last.key, to_tree(tree, nodes, embeddings)

    return loop


def _make_root(tree: mctx.Tree, model: Model, values: Array | None) -> Node:
    """Returns the roots `[B, ...]` of trees that have had no simulations yet."""
    values = tree.raw_values[:, ROOT] if values is None else values
    zeros, no_parent = jnp.zeros(values.shape), tree.parents[:, ROOT]
    prediction = mctx.RecurrentFnOutput(
        reward=zeros, discount=zeros, prior_logits=tree.children_prior_logits[:, ROOT], value=values
    )
    embedding = jax.tree.map(lambda x: x[:, ROOT], tree.embeddings)
    root = make_leaf(ROOT, prediction, parent=no_parent, action=no_parent)
    return root._replace(chance=model.is_chance(embedding), seat=model.seat(embedding))


def _compute_frontiers(nodes: Node, tree: mctx.Tree, selection: Selection, key: Array) -> Node:
    """Fills in the frontiers of the `nodes` `[B, N, ...]` of reused trees, which mctx omits."""
    children, (_, size, num_actions) = tree.children_index, nodes.logits.shape
    noise = jax.random.gumbel(key, nodes.logits.shape)
    actions = jax.vmap(selection.at_interior, in_axes=1, out_axes=1)(nodes, noise)
    child = jnp.take_along_axis(children, actions[..., None], axis=2)[..., 0]
    last_node = follow_links(jnp.where(child == mctx.Tree.UNVISITED, jnp.arange(size), child))
    last_edge = last_node * num_actions + jnp.take_along_axis(actions, last_node, axis=1)
    through_child = jax.vmap(lambda edges, children: edges[children])(last_edge, children)
    return nodes._replace(
        frontier=jnp.where(children == mctx.Tree.UNVISITED, nodes.frontier, through_child)
    )


def _layout_of(nodes: Node) -> Layout:
    return Layout.of(jax.tree.map(lambda x: x[0], nodes))


def _swap_leading_axes(tree: TreeT) -> TreeT:
    """Converts between mctx's `[B, N, ...]` and this loop's `[N, B, ...]`."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)
