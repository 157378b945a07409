"""Proven results in a search tree, as in MCTS-Solver (Winands et al., 2008).

Every edge has a lower and an upper bound on its value to the player who takes it, as in
score-bounded MCTS (Cazenave and Saffidine, 2010). An untried action has the bounds -1 and 1, in
units of the game's `max_return`, and a finished game has exact ones. A player's node takes the
maximum of its edges' bounds, and a chance node takes their expectation. An action is *open* while
its upper bound is above what the player is already sure to get.

Each edge has two such pairs of bounds. The first is on the game's result. The second is on a
discounted result, in which a quicker win and a slower loss are worth more. The search narrows the
first pair until its bounds meet, and then spends its remaining simulations on the second.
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
"""Bounds are `[..., 2, 2]`, indexed by `RESULT` or `DISCOUNTED`, and then by `LOWER` or `UPPER`."""
TIE_BREAK_DISCOUNT = 1 - 2**-12
"""The discount for the second pair of bounds, in a search that has no discount of its own."""
TOLERANCE = 1e-5
"""Bounds that are closer than this count as equal."""
VISITS_BEFORE_ALL_MOVES = 4
"""The root and its children try every action once they have this many visits per legal action."""


def unknown_bounds(shape: tuple[int, ...]) -> Array:
    """Returns the bounds of edges that have not been tried, as float32 `[*shape, 2, 2]`."""
    return jnp.broadcast_to(jnp.array([-1.0, 1.0]), (*shape, 2, 2))


@dataclasses.dataclass(frozen=True)
class Proofs:
    """The rules that back up bounds and select actions by them, for nodes `[B, ...]`."""

    discount: float
    """The search's discount per move."""

    def bounds_for_parent(self, node: Node) -> Array:
        """Returns the bounds `[B, 2, 2]` of the edge into `node`, for the player who took it."""
        tie_break = TIE_BREAK_DISCOUNT if self.discount == 1 else 1
        slopes = jnp.stack([jnp.sign(node.discount), tie_break * node.discount], axis=1)
        ends = node.reward[:, None, None] + slopes[..., None] * _node_bounds(node)
        # A negative slope, where the player changes, swaps the lower and the upper bound.
        return jnp.stack([ends.min(axis=2), ends.max(axis=2)], axis=2)

    def update_bounds(self, node: Node, action: Array, bounds: Array) -> Node:
        """Stores new `bounds` `[B, 2, 2]` for `action` `[B]`, and recomputes the node's value."""
        taken = jnp.arange(node.q.shape[1]) == action[:, None]
        edges = jnp.where(taken[..., None, None], bounds[:, None], _edge_bounds(node))
        return self.revalued(node._replace(bounds=edges))

    def revalued(self, node: Node) -> Node:
        """Returns `node` with the value that its edges imply.

        A player's value is the mean over the actions that are still open, so that a refuted action
        stops counting. Every node's value is then clipped to its own bounds.
        """
        visits = node.child_visits * _open_actions(node, self._value_pair)
        value = (node.raw_value + jnp.sum(visits * node.q, axis=1)) / (1 + visits.sum(axis=1))
        if node.chance is not None:
            value = jnp.where(node.chance, node.value, value)
        lower, upper = _node_bounds(node)[:, self._value_pair].T
        return node._replace(value=jnp.clip(value, lower, upper))

    def select_action(self, node: Node, rule: Callable[[Node], Array]) -> Array:
        """Selects an action `[B]` by `rule`, which sees only the actions worth simulating."""
        return rule(self.narrowed(node))

    def narrowed(self, node: Node) -> Node:
        """Returns `node` as if only the actions worth simulating were legal."""
        candidates = self._candidates(node)
        return node._replace(
            logits=jnp.where(candidates, node.logits, MASKED),
            child_visits=node.child_visits * candidates,
        )

    def allows(self, node: Node, action: Array) -> Array:
        """Returns bool `[B]`: whether `select_action` could choose `action` `[B]`."""
        return jnp.take_along_axis(self._candidates(node), action[:, None], axis=1)[:, 0]

    def is_solved(self, node: Node) -> Array:
        """Returns bool `[B]`: whether no further simulation could change the best action."""
        return ~(_open_actions(node, RESULT) | _open_actions(node, DISCOUNTED)).any(axis=1)

    def playable_actions(self, root: Node, policy: Array) -> Array:
        """Returns a mask `[B, A]` of the actions to choose among, once the search has finished.

        These are the actions with the best guaranteed result, if none is still open or if that
        result beats the Q-value of the open action that `policy` `[B, A]` prefers. Otherwise they
        are the open actions.
        """
        edges, own = _edge_bounds(root), _node_bounds(root)
        safest = _legal(root) & (
            edges[..., RESULT, LOWER] > own[:, None, RESULT, LOWER] - TOLERANCE
        )
        # Among those, prefer the quickest win seen, or the loss that is seen to take longest.
        cannot_lose = own[:, None, RESULT, LOWER] >= 0
        pace = jnp.where(cannot_lose, edges[..., DISCOUNTED, LOWER], edges[..., DISCOUNTED, UPPER])
        pace = jnp.where(safest, pace, -jnp.inf)
        proven = pace > pace.max(axis=1, keepdims=True) - TOLERANCE

        undecided, tried = _open_actions(root, RESULT), root.child_visits > 0
        favourites = highest(jnp.where(undecided & tried, policy, -1)) & undecided & tried
        favourite_q = jnp.max(jnp.where(favourites, root.q, -1), axis=1)
        proven_is_better = (own[:, RESULT, LOWER] > TOLERANCE - 1) & (
            own[:, self._value_pair, LOWER] > favourite_q
        )
        return jnp.where((proven_is_better | ~undecided.any(axis=1))[:, None], proven, undecided)

    @property
    def _value_pair(self) -> int:
        """The index of the pair of bounds that is discounted as the search's values are."""
        return RESULT if self.discount == 1 else DISCOUNTED

    def _candidates(self, node: Node) -> Array:
        """Returns a mask `[B, A]` of the actions where a simulation can still learn something."""
        undecided, length_unknown = _open_actions(node, RESULT), _open_actions(node, DISCOUNTED)
        # Once the result is known, try the action that might do best. An untried one might win now.
        best_case = jnp.where(length_unknown, _edge_bounds(node)[..., DISCOUNTED, UPPER], -jnp.inf)
        promising = length_unknown & highest(best_case)
        untried = undecided & (node.child_visits == 0)
        # A win in one move must be neither missed nor allowed, however low its prior is.
        is_due = node.visits > VISITS_BEFORE_ALL_MOVES * _legal(node).sum(axis=1)
        must_try_all = (node.parent <= ROOT) & is_due & untried.any(axis=1)
        undecided = jnp.where(must_try_all[:, None], untried, undecided)
        return jnp.where(undecided.any(axis=1, keepdims=True), undecided, promising)


def _legal(node: Node) -> Array:
    return node.logits != MASKED


def _edge_bounds(node: Node) -> Array:
    assert node.bounds is not None
    return node.bounds


def _node_bounds(node: Node) -> Array:
    """Returns the bounds `[B, 2, 2]` on the value of `node` to the player who moves there."""
    edges, legal = _edge_bounds(node), _legal(node)[..., None, None]
    best = jnp.max(edges, axis=1, where=legal, initial=-jnp.inf)
    # A game may rely on its move limit to end a position that has no legal action. That is worth 0.
    best = jnp.where(legal.any(axis=1), best, 0)
    if node.chance is None:
        return best
    mean = jnp.sum(jax.nn.softmax(node.logits)[..., None, None] * edges, axis=1)
    return jnp.where(node.chance[:, None, None], mean, best)


def _open_actions(node: Node, pair: int) -> Array:
    """Returns a mask `[B, A]` of the actions that may beat what the player is sure to get.

    At a chance node, it marks the outcomes whose own bounds have not met.
    """
    lower, upper = jnp.moveaxis(_edge_bounds(node)[:, :, pair], 2, 0)
    guaranteed = _node_bounds(node)[:, pair, LOWER, None]
    if node.chance is not None:
        guaranteed = jnp.where(node.chance[:, None], lower, guaranteed)
    return _legal(node) & (upper > guaranteed + TOLERANCE)
