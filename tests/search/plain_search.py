"""PUCT with virtual loss in plain Python, on OpenSpiel's Connect Four with a linear network."""

import collections
import dataclasses
import math

import numpy as np
import pytest

import jaxzero as jz
from jaxzero.search.leaves import VIRTUAL_LOSS

SIMULATIONS = 40
CONFIG = jz.SearchConfig(policy="puct", simulations=SIMULATIONS, dirichlet_fraction=0, reuse=True)
WEIGHTS = np.random.default_rng(0).normal(0, 0.3, (84, 8)).astype(np.float32)
WEIGHTS[:, 7] /= 3


@dataclasses.dataclass
class PlainNode:
    game: object

    def __post_init__(self):
        cells = np.array([list(row) for row in str(self.game).split()])
        mover = len(self.game.history()) % 2
        output = np.stack([cells == "xo"[mover], cells == "xo"[1 - mover]], -1).ravel() @ WEIGHTS
        self.prior = {a: math.exp(output[a]) for a in self.game.legal_actions()}
        self.total, self.visits, self.children = math.tanh(output[7]), 1, {}
        self.pending = collections.Counter()
        if self.game.is_terminal():
            self.total = -max(self.game.returns())

    def score(self, action):
        child, pending = self.children.get(action), self.pending[action]
        if pending and not child:
            return -math.inf
        q, visits = self.total / self.visits, 0
        if child:
            visits = child.visits + pending
            q = -child.total / child.visits - VIRTUAL_LOSS * pending / visits
        total = self.visits + self.pending.total()
        constant = CONFIG.exploration + math.log((total + 19653) / 19652)
        prior = self.prior[action] / sum(self.prior.values())
        return q + constant * prior * math.sqrt(total) / (visits + 1)

    def descend(self):
        """The nodes and actions on the way to an edge that has no child, or that ends the game."""
        action = max(self.prior, key=self.score)
        self.pending[action] += 1
        child = self.children.get(action)
        return [(self, action), *(child.descend() if child and child.prior else [])]

    def top_up(self, leaves=1, simulations=SIMULATIONS):
        while missing := max(simulations + 1 - self.visits, 0):
            paths = [self.descend() for _ in range(min(leaves, missing))]
            known = [action in parent.children for *_, (parent, action) in paths]
            for path, is_known in zip(paths, known, strict=True):
                for node, _ in path:
                    node.pending.clear()
                parent, action = path[-1]
                if is_known:
                    leaf = parent.children[action]
                    leaf.total, leaf.visits = leaf.total + leaf.total / leaf.visits, leaf.visits + 1
                elif action in parent.children:  # The descent has collided with an earlier one.
                    continue
                else:
                    leaf = parent.children[action] = PlainNode(parent.game.child(action))
                value = leaf.total / leaf.visits
                for node, _ in reversed(path):
                    value = -value
                    node.total, node.visits = node.total + value, node.visits + 1
        return self

    def after(self, moves):
        if not moves:
            return self
        child = self.children.get(action := int(moves[0]) - 1)
        return (child or PlainNode(self.game.child(action))).after(moves[1:])


def assert_same_tree(tree, index, node):
    assert tree.node_visits[index] == node.visits
    if node.game.is_terminal():  # Its result is the reward on the edge from its parent.
        return
    assert tree.node_values[index] == pytest.approx(node.total / node.visits, abs=1e-4)
    assert np.flatnonzero(tree.children_index[index] >= 0).tolist() == sorted(node.children)
    for action, child in node.children.items():
        below = tree.children_index[index, action]
        assert (tree.parents[below], tree.action_from_parent[below]) == (index, action)
        assert tree.children_visits[index, action] == child.visits
        assert_same_tree(tree, below, child)
