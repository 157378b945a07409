"""A PUCT search that evaluates several leaves of one tree in each call of the network.

It works in *rounds*. A round descends from the root several times, and each descent leaves a
virtual loss on its path, which steers the later ones elsewhere. The leaves are then expanded and
evaluated as one batch of `L`, and backed up together. The tree is an `mctx.Tree` throughout.

The functions here handle one tree. Each loop's condition uses `any_lane`, and its body leaves a
finished lane as it is, so `jax.vmap` searches a batch of positions without copying their trees.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.loops import any_lane
from jaxzero.search.config import SearchConfig
from jaxzero.search.model import Model
from jaxzero.search.nodes import (
    ROOT,
    Node,
    ProvenBounds,
    nodes_at,
    single_node_tree,
    unexpanded_nodes,
)
from jaxzero.search.policies import puct_qtransform
from jaxzero.search.proofs import Proofs, unknown_bounds
from jaxzero.search.reuse import merge_with_new_roots

VIRTUAL_LOSS = 0.5
"""A descent that awaits its value counts as a visit that returned this much less than the mean."""
TAKEN = -1e30
"""The score of an edge that this round already expands. Only a forbidden action scores less."""
PB_C_BASE = 19652
"""The number of visits over which the exploration constant grows, as in AlphaZero and mctx."""
Q, PRIOR, VISITS, PENDING = range(4)
"""The rows of a node's entry in `GrowingTree.guide`."""
NO_NODE = mctx.Tree.NO_PARENT


class GrowingTree(NamedTuple):
    """One search tree between two rounds."""

    tree: mctx.Tree
    """The tree, with no batch axis and no `root_invalid_actions`."""
    guide: Array
    """float32 `[N, 4, A]`: all that a descent reads at a node, which the backup keeps up to date.

    The rows are each action's Q-value as PUCT sees it, its prior, its visits, and the descents of
    this round that took it. The last is 0 between rounds.
    """
    slots: Array
    """int32 `[N]`: the indices of the nodes in use, and then those of the free ones."""

    @property
    def simulations(self) -> Array:
        """The number of simulations in the tree, each of which has added one node."""
        return self.tree.node_visits[ROOT] - 1


class _Descent(NamedTuple):
    """A descent that is under way, or that has ended at the edge `(node, action)`."""

    node: Array
    action: Array
    child: Array
    """The node to go on from, or `NO_NODE` once the descent has ended."""
    visits: Array
    """The visits of `child`, with the earlier descents of this round. At the end it is 0, unless
    one of those has taken the same edge."""


@dataclasses.dataclass(frozen=True)
class LeafBatchSearch:
    """The rules by which a tree grows, for a model that has no chance nodes."""

    model: Model
    config: SearchConfig
    proofs: Proofs | None

    def new_nodes(self, evaluated: mctx.RootFnOutput) -> mctx.Tree:
        """Returns `L` evaluated positions as nodes that have no parents or children yet."""
        shape = evaluated.prior_logits.shape
        bounds = ProvenBounds(unknown_bounds(shape)) if self.proofs else None
        return unexpanded_nodes(evaluated).replace(extra_data=bounds)

    def grow(
        self,
        params: Params,
        key: Array,
        growing: GrowingTree,
        leaves: int,
        simulations: Array | int,
        rounds: Array | int,
    ) -> GrowingTree:
        """Runs rounds until the tree has `simulations`, its root is solved, or `rounds` are done.

        Args:
            params: The weights to pass to the model.
            key: A random key for the model.
            growing: The tree, which must have room for `simulations + 1` nodes.
            leaves: The number of descents in a round, `L`.
            simulations: The number of simulations to reach, counting those in the tree already.
            rounds: The most rounds to run. Each adds at least one node.
        """

        def going(loop: tuple[Array, GrowingTree, Array]) -> Array:
            done, _, wanted = loop
            return any_lane((done < rounds) & (wanted > 0))

        def run_round(loop: tuple[Array, GrowingTree, Array]) -> tuple[Array, GrowingTree, Array]:
            done, growing, wanted = loop
            guide, ends = self._select(growing, jnp.arange(leaves) < wanted)
            growing, nodes = self._expand(params, key, growing._replace(guide=guide), ends)
            growing = self.back_up(growing, nodes)
            return done + 1, growing, self.wanted(growing, simulations)

        start = jnp.int32(0), growing, self.wanted(growing, simulations)
        return jax.lax.while_loop(going, run_round, start)[1]

    def wanted(self, growing: GrowingTree, simulations: Array | int) -> Array:
        """Returns how many more simulations a tree needs, which is 0 if its root is solved."""
        missing = jnp.maximum(simulations - growing.simulations, 0)
        if self.proofs is None:
            return missing
        [solved] = self.proofs.is_solved(nodes_at(growing.tree, jnp.array([ROOT])))
        return jnp.where(solved, 0, missing)

    def back_up(self, growing: GrowingTree, nodes: Array) -> GrowingTree:
        """Recomputes `nodes` `[L]` and their ancestors from their edges, and clears virtual losses.

        All the paths climb at once. Where two meet, the later one finds the work of the earlier in
        the edges, so the order does not matter. `NO_NODE` stands for no path.
        """

        def climb(loop: tuple[GrowingTree, Array]) -> tuple[GrowingTree, Array]:
            (tree, guide, slots), index = loop
            node = self.revalued(nodes_at(tree, index))
            parent = jnp.where(index == NO_NODE, NO_NODE, node.parent)
            edge, extra_data = (parent, node.action), tree.extra_data
            if self.proofs is not None:
                bounds = self.proofs.bounds_for_parent(node)
                extra_data = ProvenBounds(put(extra_data.bounds, edge, bounds))
            tree = tree.replace(
                node_visits=put(tree.node_visits, index, node.visits),
                node_values=put(tree.node_values, index, node.value),
                children_visits=put(tree.children_visits, edge, node.visits),
                children_values=put(tree.children_values, edge, node.value),
                extra_data=extra_data,
            )
            return GrowingTree(tree, put(guide, index, self.guide_of(node)), slots), parent

        start = growing, nodes
        return jax.lax.while_loop(lambda loop: any_lane(loop[1] != NO_NODE), climb, start)[0]

    def guide_of(self, node: Node) -> Array:
        """Returns the entries `[L, 4, A]` of `GrowingTree.guide` for nodes `[L, ...]`."""

        @jax.vmap
        def entry(node: Node) -> Array:
            q = puct_qtransform(single_node_tree(node, None, None), ROOT, config=self.config)
            return jnp.stack([q, jax.nn.softmax(node.logits), node.child_visits, jnp.zeros_like(q)])

        return entry(node if self.proofs is None else self.proofs.narrowed(node))

    def revalued(self, node: Node) -> Node:
        """Returns nodes `[L, ...]` with the visits and the values that their edges imply."""
        node = node._replace(visits=1 + node.child_visits.sum(axis=1))
        if self.proofs is not None:
            return self.proofs.revalued(node)
        returns = node.raw_value + jnp.sum(node.child_visits * node.q, axis=1)
        return node._replace(value=returns / node.visits)

    def _select(self, growing: GrowingTree, active: Array) -> tuple[Array, _Descent]:
        """Makes the descents that `active` `[L]` marks, and returns the guide and their ends."""
        children = growing.tree.children_index

        def step_down(loop: tuple[Array, _Descent]) -> tuple[Array, _Descent]:
            guide, descent = loop
            node = descent.child
            action, visits = self._choose(guide[node], descent.visits)
            guide = guide.at[node, PENDING, action].add(jnp.float32(node != NO_NODE))
            moved = _Descent(node, action, children[node, action], visits)
            return guide, jax.tree.map(
                functools.partial(jnp.where, node != NO_NODE), moved, descent
            )

        def descend(guide: Array, start: _Descent) -> tuple[Array, _Descent]:
            return jax.lax.while_loop(
                lambda loop: any_lane(loop[1].child != NO_NODE), step_down, (guide, start)
            )

        nowhere = jnp.full(len(active), NO_NODE, jnp.int32)
        visits = jnp.float32(growing.tree.node_visits[ROOT] + jnp.arange(len(active)))
        starts = _Descent(nowhere, nowhere, jnp.where(active, ROOT, nowhere), visits)
        return jax.lax.scan(descend, growing.guide, starts)

    def _choose(self, entry: Array, node_visits: Array) -> tuple[Array, Array]:
        """Returns PUCT's action for a guide's `entry`, and its visits with the pending ones."""
        q, prior, visits, pending = entry
        weight = self.config.exploration + jnp.log((node_visits + PB_C_BASE + 1) / PB_C_BASE)
        started = visits + pending
        q -= VIRTUAL_LOSS * pending / jnp.maximum(started, 1)
        score = q + jnp.sqrt(node_visits) * weight * prior / (started + 1)
        action = jnp.argmax(jnp.where((visits == 0) & (pending > 0), TAKEN, score))
        return action, started[action]

    def _expand(
        self, params: Params, key: Array, growing: GrowingTree, ends: _Descent
    ) -> tuple[GrowingTree, Array]:
        """Adds a node for each descent that found a new edge, and says where each backup starts.

        A descent *collides* if earlier ones have taken all the edges at its last node. It adds
        nothing and is no simulation, but its virtual losses must still be cleared.
        """
        tree, is_new = growing.tree, ends.visits == 0
        index = growing.slots[growing.simulations + jnp.cumsum(is_new)]
        index, edge = jnp.where(is_new, index, NO_NODE), (ends.node, ends.action)
        # The model gets a real move in every row, so it repeats the first where none was made.
        parent, action = (jnp.maximum(jnp.where(is_new, part, part[0]), 0) for part in edge)
        before = jax.tree.map(lambda x: x[parent], tree.embeddings)
        step, after = self.model.recurrent_fn(params, key, action, before)
        evaluated = mctx.RootFnOutput(
            prior_logits=step.prior_logits, value=step.value, embedding=after
        )
        new = self.new_nodes(evaluated).replace(parents=parent, action_from_parent=action)
        tree = jax.tree.map(lambda old, rows: put(old, index, rows), tree, new)
        edge = jnp.where(is_new, parent, NO_NODE), action
        tree = tree.replace(
            children_index=put(tree.children_index, edge, index),
            children_rewards=put(tree.children_rewards, edge, step.reward),
            children_discounts=put(tree.children_discounts, edge, step.discount),
        )
        return growing._replace(tree=tree), jnp.where(is_new, index, ends.node)


def put(array: Array, index: Array | tuple[Array, Array], values: Array) -> Array:
    """Sets the rows or the edges of `array` at `index`, except where the node is `NO_NODE`."""
    node, *action = index if isinstance(index, tuple) else (index,)
    place = array.at[jnp.where(node == NO_NODE, len(array), node), *action]
    return place.set(values.astype(array.dtype), mode="drop")


def leaf_batch_loop(
    params: Params, search: LeafBatchSearch, inherited: mctx.Tree | None
) -> mctx.LoopFn:
    """Returns a `loop_fn` for a PUCT search with `config.leaves`, as `fast_loop` does for one."""

    def loop(
        lower: int, upper: int, mctx_body: object, start: tuple[Array, mctx.Tree]
    ) -> tuple[Array, mctx.Tree]:
        key, trees = start
        _, size, _ = shape = trees.children_index.shape
        if search.proofs is not None:
            trees = trees.replace(extra_data=ProvenBounds(unknown_bounds(shape)))
        if inherited is not None:
            trees = merge_with_new_roots(inherited, trees)

        def grow(tree: mctx.Tree) -> mctx.Tree:
            slots = jnp.arange(size)
            guide = search.guide_of(nodes_at(tree, slots[:1] if inherited is None else slots))
            guide = jnp.pad(guide, [(0, size - len(guide)), (0, 0), (0, 0)])
            leaves = min(search.config.leaves, upper)
            growing = GrowingTree(tree, guide, slots)
            return search.grow(params, key, growing, leaves, upper, rounds=upper).tree

        grown = jax.vmap(grow)(trees.replace(root_invalid_actions=None))
        return key, grown.replace(root_invalid_actions=trees.root_invalid_actions)

    return loop
