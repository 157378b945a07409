"""A small game laid out whole, in sequence form, and the exact values of policies in it.

A policy is an array `[views, num_actions]`, for all the players at once. A *view* is what a player
knows at their turn: their observation, and their own earlier views and moves. A *sequence* is a
view and a move, numbered `1 + view * num_actions + move`; 0 stands for no move yet.
"""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np

from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.evaluation.analysis import decide_all


@dataclasses.dataclass(frozen=True, eq=False)
class GameTree:
    """Made by `game_tree`."""

    env: Env
    views: TimeStep
    """On the host: one position of each view."""
    parents: np.ndarray
    """`[views]`: the sequence that its player played last."""
    levels: tuple[np.ndarray, ...]
    """The views that come after none of their player's own moves, after one, and so on."""
    sequences: np.ndarray
    """`[payoffs, players]`: each player's last sequence, at every position that pays."""
    payoffs: np.ndarray
    """`[payoffs, players]`: those rewards, times the probability of chance's moves."""

    @property
    def uniform(self) -> np.ndarray:
        legal = np.asarray(self.views.legal)
        return legal / legal.sum(axis=1, keepdims=True)

    @property
    def names(self) -> list[str]:
        """Each view as the game writes it."""
        leaves, structure = jax.tree.flatten(self.views.state)
        return [
            self.env.view_name(jax.tree.unflatten(structure, row))
            for row in zip(*leaves, strict=True)
        ]

    def policy_of(self, agent: Agent) -> np.ndarray:
        """The policy that `agent` reports in each view, with no memory of earlier ones."""
        reported = decide_all(self.env, agent, self.views).policy
        weights = np.asarray(reported, float) * np.asarray(self.views.legal)
        return weights / weights.sum(axis=1, keepdims=True)

    def reach(self, policy: np.ndarray) -> np.ndarray:
        """`[views, num_actions]`: the chance that a player's own moves are each sequence's."""
        flat = np.ones(1 + policy.size)
        reach = flat[1:].reshape(policy.shape)
        for level in self.levels:
            reach[level] = flat[self.parents[level], None] * policy[level]
        return reach

    def values(self, policy: np.ndarray) -> np.ndarray:
        """`[players]`: the expected returns."""
        return self._chances(policy).prod(axis=1) @ self.payoffs

    def regrets(self, policy: np.ndarray, player: int) -> np.ndarray:
        """`[views, num_actions]`: `player`'s counterfactual regrets, and zeros in others' views."""
        _, q = self._backed_up(policy, player, lambda q, level: (q * policy[level]).sum(axis=1))
        own = np.asarray(self.views.legal & (self.views.player == player)[:, None])
        return own * (q - (q * policy).sum(axis=1, keepdims=True))

    def best_response(self, policy: np.ndarray, player: int) -> tuple[np.ndarray, float]:
        """`policy` with `player`'s moves changed to the best, and that player's return from it."""
        barred = np.where(self.views.legal, 0, -np.inf)
        value, q = self._backed_up(policy, player, lambda q, level: (q + barred[level]).max(axis=1))
        best = np.eye(policy.shape[1])[(q + barred).argmax(axis=1)]
        return np.where((self.views.player == player)[:, None], best, policy), value

    def nash_conv(self, policy: np.ndarray) -> float:
        """The sum of what each player would gain by a best response; 0 at an equilibrium."""
        best = [self.best_response(policy, player)[1] for player in range(self.env.num_players)]
        return float(np.sum(best - self.values(policy)))

    def _chances(self, policy: np.ndarray) -> np.ndarray:
        return np.append(1, self.reach(policy))[self.sequences]

    def _backed_up(
        self, policy: np.ndarray, player: int, worth: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> tuple[float, np.ndarray]:
        """`player`'s return and each sequence's counterfactual value, given each view's `worth`."""
        others = np.delete(self._chances(policy), player, axis=1).prod(axis=1)
        paid = others * self.payoffs[:, player]
        flat = np.bincount(self.sequences[:, player], paid, 1 + policy.size).astype(float)
        q = flat[1:].reshape(policy.shape)
        for level in reversed(self.levels):
            np.add.at(flat, self.parents[level], worth(q[level], level))
        return float(flat[0]), q


def tabular_cfr(tree: GameTree, iterations: int) -> np.ndarray:
    """The average policy of CFR (Zinkevich et al., 2007), with alternating updates."""
    regrets, played = np.zeros((2, *tree.uniform.shape))
    for _ in range(iterations):
        for player in range(tree.env.num_players):
            policy = in_proportion(regrets, tree.uniform)
            played += tree.reach(policy) * np.asarray(tree.views.player == player)[:, None]
            regrets += tree.regrets(policy, player)
    return in_proportion(played, tree.uniform)


def in_proportion(weights: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Each row's positive `weights` as probabilities, or that row of `otherwise` if it has none."""
    positive = np.maximum(weights, 0)
    sums = positive.sum(axis=1, keepdims=True)
    return np.divide(positive, sums, out=otherwise.copy(), where=sums > 0)
