"""One position's search tree, which draws itself."""

import dataclasses
from typing import NamedTuple, Self

import chex
import jax
import mctx
import numpy as np

from jaxzero._utils.trees import take_rows
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.search.nodes import ROOT
from jaxzero.viz.svg import Drawing
from jaxzero.viz.trees import Branch, draw_tree


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Rules:
    env: Env


class Candidate(NamedTuple):
    """A node that may be drawn. The most visited sorts first."""

    rank: int
    node: int
    branch: Branch
    parent: Branch
    depth: int
    gained: float
    """By the root's player, on the way here."""
    weight: float
    """Of the node's own value, to that player."""


@chex.dataclass(frozen=True)
class SearchTree(mctx.Tree):
    """An `mctx.Tree` on the host, with no batch axis."""

    rules: Rules

    @classmethod
    def of(cls, env: Env, trees: mctx.Tree, lane: int = 0) -> Self:
        """One of a batch of `trees`, as a `Plan` or a `Decision` has them."""
        return cls(**take_rows(trees, lane), rules=Rules(env))  # type: ignore[call-arg]

    def show(self, *, depth: int = 4, nodes: int = 40) -> Drawing:
        """The most visited `nodes`, up to `depth` moves from the root, for a notebook."""
        unit = self.rules.env.max_return
        root = Branch("now", int(self.node_visits[ROOT]), unit * float(self.node_values[ROOT]), [])
        waiting = self._below(Candidate(0, ROOT, root, root, depth=0, gained=0, weight=unit))
        for _ in range(nodes):
            if waiting:
                waiting.remove(chosen := min(waiting))
                chosen.parent.children.append(chosen.branch)
                # mctx goes on expanding below a finished game, whose weight is 0.
                waiting += self._below(chosen) if chosen.weight and chosen.depth < depth else []
        return draw_tree(root, unit)

    def _below(self, parent: Candidate) -> list[Candidate]:
        children = []
        for move in np.flatnonzero(self.children_visits[parent.node]).tolist():
            edge, depth = (parent.node, move), parent.depth + 1
            gained = parent.gained + parent.weight * float(self.children_rewards[edge])
            weight = parent.weight * float(self.children_discounts[edge])
            value = gained + weight * float(self.children_values[edge])
            branch = Branch(self._name(*edge), int(self.children_visits[edge]), value, [])
            node = int(self.children_index[edge])
            children.append(
                Candidate(-branch.visits, node, branch, parent.branch, depth, gained, weight)
            )
        return children

    def _repr_svg_(self) -> str:
        return self.show()._repr_svg_()

    def __repr__(self) -> str:
        return f"<a search tree of {len(self.node_visits)} nodes>"

    def _name(self, node: int, move: int) -> str:
        env, states = self.rules.env, self.embeddings
        if isinstance(states, State) and states.player[node] == CHANCE:
            return f"({env.outcome_names[move] if env.num_outcomes else move + 1})"
        return env.action_names[move]
