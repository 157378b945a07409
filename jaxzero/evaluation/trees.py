"""Holds the search tree of one position, and draws it in a notebook."""

import dataclasses
from typing import NamedTuple, Self

import chex
import jax
import mctx
import numpy as np

from jaxzero._utils.trees import take_rows
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.search.learned import Latent
from jaxzero.search.nodes import ROOT, PlayerValues
from jaxzero.viz.svg import Drawing
from jaxzero.viz.trees import Branch, draw_tree


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Rules:
    """A wrapper that lets a pytree carry a game as static data, and not as a leaf."""

    env: Env


class Candidate(NamedTuple):
    """A node that may be added to the drawing. Candidates sort with the most visited first."""

    negative_visits: int
    node: int
    branch: Branch
    parent: Branch
    depth: int
    path_return: float
    """The discounted reward of the root's player, on the path from the root to this node."""
    value_weight: float
    """The factor that turns the node's own value into a value for the root's player."""


@chex.dataclass(frozen=True)
class SearchTree(mctx.Tree):
    """The `mctx.Tree` of one position, on the host and with no batch axis.

    In a notebook, it draws itself as `show()` does.
    """

    rules: Rules
    """The game, which gives the names of the actions."""

    @classmethod
    def of(cls, env: Env, trees: mctx.Tree, lane: int = 0) -> Self:
        """Takes one tree out of a batch of trees.

        Args:
            env: The game that was searched.
            trees: A batch of trees with leaves `[B, ...]`, such as `Plan.tree` or `Decision.tree`.
            lane: The index of the wanted tree in the batch.

        Returns:
            That tree, copied to the host.
        """
        return cls(**take_rows(trees, lane), rules=Rules(env))  # type: ignore[call-arg]

    def show(self, *, depth: int = 4, nodes: int = 40) -> Drawing:
        """Draws the most visited part of the tree, with values for the player at the root.

        Args:
            depth: The largest number of moves between the root and a node that is drawn.
            nodes: The largest number of nodes to draw below the root.

        Returns:
            An SVG drawing, which a notebook displays.
        """
        unit = self.rules.env.max_return
        root = Branch("now", int(self.node_visits[ROOT]), unit * float(self.node_values[ROOT]), [])
        start = Candidate(0, ROOT, root, root, depth=0, path_return=0, value_weight=unit)
        frontier = self._children_of(start)
        for _ in range(nodes):
            if not frontier:
                break
            frontier.remove(chosen := min(frontier))
            chosen.parent.children.append(chosen.branch)
            # mctx goes on expanding below a finished game, whose value has a weight of 0.
            if chosen.value_weight and chosen.depth < depth:
                frontier += self._children_of(chosen)
        return draw_tree(root, unit)

    def _children_of(self, parent: Candidate) -> list[Candidate]:
        children = []
        for move in np.flatnonzero(self.children_visits[parent.node]).tolist():
            edge = parent.node, move
            reward, child_value = self.children_rewards[edge], self.children_values[edge]
            if isinstance(self.extra_data, PlayerValues):
                own = self.children_index[edge], self.embeddings.player[ROOT]
                reward, child_value = self.extra_data.rewards[own], self.extra_data.values[own]
            path_return = parent.path_return + parent.value_weight * float(reward)
            value_weight = parent.value_weight * float(self.children_discounts[edge])
            value = path_return + value_weight * float(child_value)
            visits = int(self.children_visits[edge])
            child = Candidate(
                negative_visits=-visits,
                node=int(self.children_index[edge]),
                branch=Branch(self._move_name(parent.node, move), visits, value, []),
                parent=parent.branch,
                depth=parent.depth + 1,
                path_return=path_return,
                value_weight=value_weight,
            )
            children.append(child)
        return children

    def _repr_svg_(self) -> str:
        return self.show()._repr_svg_()

    def __repr__(self) -> str:
        return f"<a search tree of {len(self.node_visits)} nodes>"

    def _move_name(self, node: int, move: int) -> str:
        env, states = self.rules.env, self.embeddings
        if isinstance(states, State) and states.player[node] == CHANCE:
            return f"({env.outcome_names[move] if env.num_outcomes else move + 1})"
        if isinstance(states, State):
            return env.move_names(take_rows(states, node))[move]
        if isinstance(states, Latent) and states.is_afterstate[node]:
            return f"(code {move + 1})"
        return env.action_names[move]
