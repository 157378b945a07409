"""What an agent has found out about one position, in plain numbers on the host."""

from typing import NamedTuple

import mctx
import numpy as np

from jaxzero.agents.base import Decision
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.search.nodes import ROOT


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


def thought_of(env: Env, decision: Decision, legal: np.ndarray) -> Thought:
    """Reads a decision that is on the host and has no batch axis. `legal` is bool `[A]`."""
    action, value, tree = int(decision.action), float(decision.value), decision.tree
    policy = np.asarray(decision.policy)
    if tree is None:
        visits, priors, values = np.zeros(len(legal), int), policy, np.full(len(legal), value)
        shown = legal & (policy > 0)
    else:
        actions = ROOT, slice(len(legal))
        visits, logits = tree.children_visits[actions], tree.children_prior_logits[actions]
        priors = np.exp(logits - np.logaddexp.reduce(logits))
        q = tree.children_rewards + tree.children_discounts * tree.children_values
        values, shown = np.where(visits > 0, env.max_return * q[actions], value), visits > 0
    others = [move for move in np.lexsort((-priors, -visits)).tolist() if shown[move]]
    candidates = tuple(
        Candidate(
            move, int(visits[move]), float(values[move]), float(priors[move]), _line(tree, move)
        )
        for move in dict.fromkeys([action, *others])
    )
    return Thought(action, value, int(visits.sum()), candidates, policy)


def _line(tree: mctx.Tree | None, action: int) -> tuple[int, ...]:
    """Returns `action` and the most visited actions after it, while players are to move."""
    line, node = [action], ROOT
    while tree is not None and tree.children_discounts[node, line[-1]] != 0:
        node, states = int(tree.children_index[node, line[-1]]), tree.embeddings
        is_chance = isinstance(states, State) and states.player[node] == CHANCE
        if is_chance or not tree.children_visits[node].any():
            break
        line.append(int(tree.children_visits[node].argmax()))
    return tuple(line)
