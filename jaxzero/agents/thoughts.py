"""What an agent has found out about one position, in plain numbers on the host."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

from jaxzero.agents.base import Decision
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.search.nodes import ROOT

MAX_VARIATIONS = 64
"""The most visited actions get a principal variation, up to this many of them."""
MAX_VARIATION_MOVES = 32


class Candidate(NamedTuple):
    """A legal action, and what the agent thinks of it."""

    action: int
    visits: int
    """The simulations that began with this action. It is 0 for an agent that does not search."""
    value: float
    """The return that the player to move can expect after it, in the game's own units."""
    prior: float
    """The action's probability before any search."""
    variation: tuple[int, ...]
    """The principal variation: this action and the most visited replies, up to any chance move."""


class Thought(NamedTuple):
    """An agent's opinion of one position."""

    action: int
    """The action to play."""
    value: float
    """The return that the player to move can expect, in the game's own units."""
    simulations: int
    """The simulations behind this opinion, including those kept from earlier moves."""
    candidates: tuple[Candidate, ...]
    """`action`, and then the other actions that were tried, with the most visited first."""
    policy: np.ndarray
    """float32 `[A]`: the agent's preferences among the actions, as probabilities."""
    inherited: int = 0
    """How many of the simulations were kept from earlier moves."""


class TreeSummary(NamedTuple):
    """What a thought needs of a search tree, which is far less to copy to the host."""

    visits: Array
    """int32 `[A]`: the visits of the root's actions."""
    q: Array
    """float32 `[A]`: their Q-values, in units of the game's `max_return`."""
    priors: Array
    """float32 `[A]`: their probabilities before the search."""
    variations: Array
    """int32 `[variations, moves]`: the lines of the most visited actions, padded with -1."""


def summarise(tree: mctx.Tree) -> TreeSummary:
    """Returns the summary of a tree that has no batch axis."""

    def follow(edge: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        child, states = tree.children_index[edge], tree.embeddings
        replies = tree.children_visits[child]
        goes_on = (edge[1] >= 0) & (tree.children_discounts[edge] != 0) & replies.any(axis=1)
        if isinstance(states, State):
            goes_on &= states.player[child] != CHANCE
        return (child, jnp.where(goes_on, replies.argmax(axis=1), -1)), edge[1]

    visits = tree.children_visits[ROOT]
    _, first = jax.lax.top_k(visits, min(len(visits), MAX_VARIATIONS))
    _, moves = jax.lax.scan(follow, (jnp.full_like(first, ROOT), first), length=MAX_VARIATION_MOVES)
    priors = jax.nn.softmax(tree.children_prior_logits[ROOT])
    return TreeSummary(visits, tree.qvalues(ROOT), priors, moves.T)


def thought_of(env: Env, decision: Decision, summary: TreeSummary | None) -> Thought:
    """Reads a decision for a batch of one, and the summary of its tree if it came from a search."""
    [action], [value] = np.asarray(decision.action).tolist(), np.asarray(decision.value).tolist()
    [policy] = np.array(decision.policy)
    if summary is None:
        visits, values, priors = np.zeros(len(policy), int), np.full(len(policy), value), policy
        shown, lines = policy > 0, {}
    else:
        visits, q, priors, variations = map(np.asarray, summary)
        shown, values = visits > 0, np.where(visits > 0, env.max_return * q, value)
        lines = {int(line[0]): tuple(line[line >= 0].tolist()) for line in variations}

    def candidate(move: int) -> Candidate:
        line = lines.get(move, (move,))
        return Candidate(move, int(visits[move]), float(values[move]), float(priors[move]), line)

    order = np.lexsort((-priors, -visits))
    candidates = tuple(map(candidate, dict.fromkeys([action, *order[shown[order]].tolist()])))
    return Thought(action, value, int(visits.sum()), candidates, policy)
