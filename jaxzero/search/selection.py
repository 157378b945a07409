"""The selection step of the fast loop: the action that a node will take in its next simulation.

The choice is made by mctx's own selection functions, on a tree that holds just that node. They may
therefore look only at the node that they are asked about, as all of mctx's do. This module adds
chance nodes and proofs around them.
"""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero.search.chance import select_outcome
from jaxzero.search.nodes import ROOT, Node, single_node_tree
from jaxzero.search.proofs import Proofs


@dataclasses.dataclass(frozen=True)
class Selection:
    """The selection rules of one search, which apply to batches of nodes `[B, ...]`."""

    root_fn: mctx.RootActionSelectionFn
    interior_fn: mctx.InteriorActionSelectionFn
    proofs: Proofs | None
    tree: mctx.Tree
    """The trees before the first simulation, which supply the root's mask and Gumbel noise."""
    tie_key: Array
    """The key for every choice. PUCT uses it only to break exact ties, so one is enough."""

    def at_interior(self, node: Node, noise: Array) -> Array:
        """Selects an action `[B]` below the root. Chance nodes use the Gumbel `noise` `[B, A]`."""
        rule = functools.partial(self._select_without_proofs, noise=noise)
        return rule(node) if self.proofs is None else self.proofs.select_action(node, rule)

    def at_root(self, root: Node, turns: Array | None, noise: Array) -> tuple[Array, Array | None]:
        """Selects an action at the root.

        Gumbel's Sequential Halving needs the visit counts to follow its own schedule, but proofs
        can rule out the action that it asks for. That action then counts as having had its turn,
        and the simulation goes to the action that the interior rule selects.

        Args:
            root: The root nodes.
            turns: int32 `[B, A]`: how often the root's rule has asked for each action. The rule
                sees these as the visit counts. It is `None` in a search without proofs.
            noise: Gumbel noise `[B, A]`, as for `at_interior`.

        Returns:
            The action `[B]`, and the new `turns`.
        """
        shown = root if turns is None else root._replace(child_visits=turns)
        wanted = self._apply_rule(lambda tree: self.root_fn(self.tie_key, tree, ROOT), shown)
        if self.proofs is None or turns is None:
            return wanted, None
        action = jnp.where(self.proofs.allows(root, wanted), wanted, self.at_interior(root, noise))
        return action, turns + (jnp.arange(turns.shape[1]) == wanted[:, None])

    def _select_without_proofs(self, node: Node, noise: Array) -> Array:
        depth = 1  # mctx's rules ask only whether the depth is 0.
        action = self._apply_rule(
            lambda tree: self.interior_fn(self.tie_key, tree, ROOT, depth), node
        )
        if node.chance is None:
            return action
        return jnp.where(node.chance, select_outcome(node, noise), action)

    def _apply_rule(self, rule: Callable[[mctx.Tree], Array], node: Node) -> Array:
        node = node.seen_by(node.seat)
        invalid_actions, extra_data = self.tree.root_invalid_actions, self.tree.extra_data
        return jax.vmap(rule)(jax.vmap(single_node_tree)(node, invalid_actions, extra_data))
