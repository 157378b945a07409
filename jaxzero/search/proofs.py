"""Proofs: what finished games in a tree make certain, as in MCTS-Solver (Winands et al., 2008).

Every edge has a lower and an upper bound on what it is worth to its mover (Cazenave and Saffidine,
2010). An untried move may be worth anything from -1 to 1, in units of the game's `max_return`. A
player's node takes the best of its edges' bounds, and chance's node takes their mean.

There are two such pairs of bounds. The first is on the game's result. The second is on a discounted
result, in which a quicker win and a slower loss are worth more. A search first narrows the first
pair. Once that has closed, it spends what is left on the second.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import MASKED, highest
from jaxzero.search.nodes import ROOT, Node

RESULT, DISCOUNTED = 0, 1
LOWER, UPPER = 0, 1
"""Bounds are `[..., 2, 2]`: by `RESULT` or `DISCOUNTED`, and then by `LOWER` or `UPPER`."""
HASTE = 1 - 2**-12
"""The discount of the second pair, in a search that has no discount of its own."""
TOLERANCE = 1e-5
"""Bounds that are closer than this have met."""
VISITS_BEFORE_ALL_MOVES = 4
"""The root and its children try every move once they have this many visits for each."""


def unknown_bounds(shape: tuple[int, ...]) -> Array:
    """float32 `[*shape, 2, 2]`, for edges that have not been tried."""
    return jnp.broadcast_to(jnp.array([-1.0, 1.0]), (*shape, 2, 2))


@dataclasses.dataclass(frozen=True)
class Proofs:
    """The rules for batches of nodes that have `bounds`, in a search with this `discount`."""

    discount: float

    def passed_up(self, node: Node) -> Array:
        """`[B, 2, 2]`: the bounds of the edge that leads to `node`, for whoever moved there."""
        haste = HASTE if self.discount == 1 else 1
        slopes = jnp.stack([jnp.sign(node.discount), haste * node.discount], axis=1)
        ends = node.reward[:, None, None] + slopes[..., None] * _of_node(node)
        return jnp.stack([ends.min(axis=2), ends.max(axis=2)], axis=2)

    def tightened(self, node: Node, action: Array, bounds: Array) -> Node:
        """`node` with new `bounds` `[B, 2, 2]` for its `action` `[B]`, and a value within its own.

        A player's value is the mean over the moves that are still open, so a move that has been
        refuted stops counting.
        """
        taken = jnp.arange(node.q.shape[1]) == action[:, None]
        edges = jnp.where(taken[..., None, None], bounds[:, None], _of_edges(node))
        node = node._replace(bounds=edges)
        visits = node.child_visits * _open(node, self._kind_of_values)
        value = (node.raw_value + jnp.sum(visits * node.q, axis=1)) / (1 + visits.sum(axis=1))
        if node.chance is not None:
            value = jnp.where(node.chance, node.value, value)
        lower, upper = _of_node(node)[:, self._kind_of_values].T
        return node._replace(value=jnp.clip(value, lower, upper))

    def choose(self, node: Node, rule: Callable[[Node], Array]) -> Array:
        """The action `[B]` that `rule` takes, when it is shown only the moves that are open."""
        candidates = self._candidates(node)
        shown = node._replace(
            logits=jnp.where(candidates, node.logits, MASKED),
            child_visits=node.child_visits * candidates,
        )
        return rule(shown)

    def allows(self, node: Node, action: Array) -> Array:
        """bool `[B]`: whether `choose` could give `action`."""
        return jnp.take_along_axis(self._candidates(node), action[:, None], axis=1)[:, 0]

    def is_solved(self, node: Node) -> Array:
        """bool `[B]`: whether no simulation could change what the node's mover should do."""
        return ~(_open(node, RESULT) | _open(node, DISCOUNTED)).any(axis=1)

    def best_moves(self, root: Node, policy: Array) -> Array:
        """bool `[B, A]`: the moves that remain to be chosen from, given the search's `policy`."""
        edges, own = _of_edges(root), _of_node(root)
        safest = _legal(root) & (
            edges[..., RESULT, LOWER] > own[:, None, RESULT, LOWER] - TOLERANCE
        )
        # The quickest win that has been seen, or the loss that has been seen to take longest.
        wins = own[:, None, RESULT, LOWER] >= 0
        pace = jnp.where(wins, edges[..., DISCOUNTED, LOWER], edges[..., DISCOUNTED, UPPER])
        pace = jnp.where(safest, pace, -jnp.inf)
        proven = pace > pace.max(axis=1, keepdims=True) - TOLERANCE

        undecided, tried = _open(root, RESULT), root.child_visits > 0
        favourites = highest(jnp.where(undecided & tried, policy, -1)) & undecided & tried
        hoped = jnp.max(jnp.where(favourites, root.q, -1), axis=1)
        sure = (own[:, RESULT, LOWER] > TOLERANCE - 1) & (
            own[:, self._kind_of_values, LOWER] > hoped
        )
        return jnp.where((sure | ~undecided.any(axis=1))[:, None], proven, undecided)

    @property
    def _kind_of_values(self) -> int:
        """Which pair of bounds is on the search's own values."""
        return RESULT if self.discount == 1 else DISCOUNTED

    def _candidates(self, node: Node) -> Array:
        """bool `[B, A]`: where a simulation can still teach something."""
        undecided, unhurried = _open(node, RESULT), _open(node, DISCOUNTED)
        # In a decided game, look at the move that might do best. An untried one might win at once.
        promise = jnp.where(unhurried, _of_edges(node)[..., DISCOUNTED, UPPER], -jnp.inf)
        promising = unhurried & highest(promise)
        untried = undecided & (node.child_visits == 0)
        # However low its prior, a win in one must not be missed, nor allowed.
        is_due = node.visits > VISITS_BEFORE_ALL_MOVES * _legal(node).sum(axis=1)
        sweeps = (node.parent <= ROOT) & is_due & untried.any(axis=1)
        undecided = jnp.where(sweeps[:, None], untried, undecided)
        return jnp.where(undecided.any(axis=1, keepdims=True), undecided, promising)


def _legal(node: Node) -> Array:
    return node.logits != MASKED


def _of_edges(node: Node) -> Array:
    assert node.bounds is not None
    return node.bounds


def _of_node(node: Node) -> Array:
    """`[B, 2, 2]`: the bounds on what `node` is worth to its mover."""
    edges, legal = _of_edges(node), _legal(node)[..., None, None]
    best = jnp.max(edges, axis=1, where=legal, initial=-jnp.inf)
    # A game may leave it to its move limit to end a position with no moves. That pays nothing.
    best = jnp.where(legal.any(axis=1), best, 0)
    if node.chance is None:
        return best
    mean = jnp.sum(jax.nn.softmax(node.logits)[..., None, None] * edges, axis=1)
    return jnp.where(node.chance[:, None, None], mean, best)


def _open(node: Node, kind: int) -> Array:
    """bool `[B, A]`: the moves that may beat what the mover is sure of, or unsettled outcomes."""
    lower, upper = jnp.moveaxis(_of_edges(node)[:, :, kind], 2, 0)
    sure = _of_node(node)[:, kind, LOWER, None]
    if node.chance is not None:
        sure = jnp.where(node.chance[:, None], lower, sure)
    return _legal(node) & (upper > sure + TOLERANCE)
