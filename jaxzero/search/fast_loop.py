"""A `loop_fn` for mctx that grows the same tree as its own loop, several times sooner.

mctx walks down the tree to choose a leaf, then walks back up, rewriting whole arrays at each
step. But what a node would choose changes only when a simulation passes through it. So here each
node chooses on the way *up*, and tells its parent which unexpanded edge that choice leads to in
the end: its frontier. The root's choice then names the next leaf at once, with no descent, and a
step up reads and writes one packed row per lane. `backup.py` makes those steps.

The choices are still made by mctx's selection functions, on a tree of one node. They may
therefore look only at the node that they are asked about, as all of mctx's do.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.loops import least_lane
from jaxzero._utils.packing import Layout
from jaxzero._utils.trees import select
from jaxzero.search.backup import Backup, blank_paths, frontier_of, path_of_leaf, path_table
from jaxzero.search.chance import next_outcome
from jaxzero.search.embeddings import Grouping
from jaxzero.search.model import Model
from jaxzero.search.nodes import ROOT, Node, Proven, alone, as_tree, follow, from_tree, leaf
from jaxzero.search.proofs import Proofs, unknown_bounds
from jaxzero.search.reuse import grafted


def fast_loop(
    params: Any,
    model: Model,
    select_at_root: mctx.RootActionSelectionFn,
    select_below: mctx.InteriorActionSelectionFn,
    inherited: mctx.Tree | None = None,
    proofs: Proofs | None = None,
) -> mctx.LoopFn:
    """The `loop_fn` for a search with these same arguments and no `max_depth`.

    Args:
        inherited: trees to go on growing, as `reuse.subtree` gives them. Each lane waits until the
            loop reaches its first free node, so all fill up together.
        proofs: with these, no simulation goes where the result is known. A lane whose root is
            solved makes no more nodes.
    """

    def loop(lower: Any, upper: int, stock_body: Any, start: tuple[Array, mctx.Tree]) -> Any:
        key, tree = start
        batch, size, num_actions = tree.children_index.shape
        lanes, grouping = jnp.arange(batch), Grouping.of(tree.embeddings)
        # mctx's PUCT rule draws only to break exact ties, which is not worth a key per step.
        tie_key = jax.random.key(0)

        def choice(rule: Callable[[mctx.Tree], Array], node: Node) -> Array:
            trees = jax.vmap(alone)(node, tree.root_invalid_actions, tree.extra_data)
            return jax.vmap(rule)(trees)

        def usual_choice(node: Node, noise: Array) -> Array:
            action = choice(lambda one: select_below(tie_key, one, ROOT, 1), node)
            if node.chance is None:
                return action
            return jnp.where(node.chance, next_outcome(node, noise), action)

        def choice_below(node: Node, noise: Array) -> Array:
            rule = functools.partial(usual_choice, noise=noise)
            return rule(node) if proofs is None else proofs.choose(node, rule)

        def choice_at_root(root: Node, turns: Array | None, noise: Array) -> tuple[Array, Any]:
            """Also the `turns` `[B, A]` that the root's rule has given out, and sees as visits.

            Sequential halving needs its own counts to add up. So a move that is no longer open
            keeps its turn, and passes the simulation on.
            """
            seen = root if turns is None else root._replace(child_visits=turns)
            wanted = choice(lambda one: select_at_root(tie_key, one, ROOT), seen)
            if proofs is None or turns is None:
                return wanted, None
            action = jnp.where(proofs.allows(root, wanted), wanted, choice_below(root, noise))
            return action, turns + (jnp.arange(num_actions) == wanted[:, None])

        def simulate(simulation: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            key, root, turns, rows, embeddings, paths = carry
            key, noise_key, expand_key = jax.random.split(key, 3)  # As mctx splits it.
            noise, index = jax.random.gumbel(noise_key, root.logits.shape), simulation + 1
            backup = Backup(layout, functools.partial(choice_below, noise=noise), proofs)
            first_action, later_turns = choice_at_root(root, turns, noise)
            edge = frontier_of(root, first_action)
            parent, action = jax.lax.div(edge, num_actions), jax.lax.rem(edge, num_actions)
            embedding = grouping.split([array[parent, lanes] for array in embeddings])
            step, embedding = model.recurrent_fn(params, expand_key, action, embedding)
            node = leaf(index, step, parent, action)
            node = node._replace(chance=model.is_chance(embedding), bounds=unproven)
            tables, below = (rows, embeddings, paths), backup.report(node, node.value)
            new = layout.pack(node), grouping.join(embedding), path_of_leaf(paths, index, parent)
            waiting = None if inherited is None else index < root.visits
            if proofs is not None:
                waiting = proofs.is_solved(root) | (False if waiting is None else waiting)
            if waiting is not None:
                new = select(waiting, jax.tree.map(lambda x: x[index], tables), new)
                below = below._replace(parent=jnp.where(waiting, ROOT, parent))
            write = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
            rows, embeddings, paths = jax.tree.map(write, tables, new)
            rows, below = backup.run(rows, paths, below)
            grown = backup.absorb(root, below), later_turns
            root, turns = grown if waiting is None else select(waiting, (root, turns), grown)
            return key, root, turns, rows, embeddings, paths

        unproven = unknown_bounds((batch, num_actions)) if proofs else None
        if inherited is None:
            root = _fresh_root(tree, model)._replace(bounds=unproven)
            layout = Layout.of(jax.tree.map(lambda x: x[0], root))
            rows = jnp.zeros((size, batch, layout.words), jnp.uint32)
            paths = blank_paths(batch, size, num_actions)
        else:
            blank = Proven(unknown_bounds((batch, size, num_actions))) if proofs else None
            grown = grafted(inherited, tree.replace(extra_data=blank))
            nodes = from_tree(grown)._replace(chance=model.is_chance(grown.embeddings))
            tree = grown.replace(extra_data=None)
            key, noise_key = jax.random.split(key)
            noise = jax.random.gumbel(noise_key, nodes.logits.shape)
            nodes = _with_frontiers(nodes, tree, jax.vmap(choice_below, 1, 1)(nodes, noise))
            root = jax.tree.map(lambda x: x[:, ROOT], nodes)
            layout = Layout.of(jax.tree.map(lambda x: x[0], root))
            rows, lower = _swapped(layout.pack(nodes)), least_lane(root.visits) - 1
            paths = path_table(nodes.parent.T, num_actions)
        embeddings = _swapped(grouping.join(tree.embeddings))
        turns = root.child_visits if proofs else None
        key, root, _, rows, embeddings, _ = jax.lax.fori_loop(
            lower, upper, simulate, (key, root, turns, rows, embeddings, paths)
        )
        nodes = layout.unpack(rows.at[ROOT].set(layout.pack(root)))
        return key, as_tree(tree, *_swapped((nodes, grouping.split(embeddings))))

    return loop


def _fresh_root(tree: mctx.Tree, model: Model) -> Node:
    zeros, nowhere = jnp.zeros(len(tree.parents)), tree.parents[:, ROOT]
    prediction = mctx.RecurrentFnOutput(
        reward=zeros,
        discount=zeros,
        prior_logits=tree.children_prior_logits[:, ROOT],
        value=tree.raw_values[:, ROOT],
    )
    chance = model.is_chance(jax.tree.map(lambda x: x[:, ROOT], tree.embeddings))
    return leaf(ROOT, prediction, nowhere, nowhere)._replace(chance=chance)


def _with_frontiers(nodes: Node, tree: mctx.Tree, choices: Array) -> Node:
    """`nodes` `[B, N, ...]`, with the frontiers that their `choices` `[B, N]` lead to."""
    children, (_, size, num_actions) = tree.children_index, nodes.logits.shape
    chosen = jnp.take_along_axis(children, choices[..., None], axis=2)[..., 0]
    last = follow(jnp.where(chosen == mctx.Tree.UNVISITED, jnp.arange(size), chosen))
    edges = last * num_actions + jnp.take_along_axis(choices, last, axis=1)
    below = jax.vmap(lambda edges, children: edges[children])(edges, children)
    return nodes._replace(
        frontier=jnp.where(children == mctx.Tree.UNVISITED, nodes.frontier, below)
    )


def _swapped(tree: Any) -> Any:
    """Between mctx's `[B, N, ...]` and the loop's `[N, B, ...]`, where a new node is one slice."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)
