"""Holds a whole small game in sequence form, and evaluates and solves policies in it exactly.

A *view* is an information state: the current player's observation, together with their own earlier
views and actions. A *sequence* is a view and an action. It has the number
`1 + view * num_actions + action`, and 0 is the empty sequence of a player who has not yet moved.
"""

import dataclasses
import logging
from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import in_batches, take_rows
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.evaluation.decisions import decide_all
from jaxzero.evaluation.device_batches import batch_size

SUM_TOLERANCE = 0.02
"""How far from 1 a row's sum may be, so that probabilities can be rounded to two places."""


@dataclasses.dataclass(frozen=True, eq=False)
class GameTree:
    """A whole small game, in which policies can be evaluated exactly. `game_tree` builds one.

    A policy is an array `[views, num_actions]` of action probabilities for all the players at
    once. It has one row for each information state, which is called a view here.
    """

    env: Env
    """The game that was enumerated."""
    views: TimeStep
    """One position from each view, on the host, with leaves `[views, ...]`."""
    parents: np.ndarray
    """For each view, the last sequence that its player played before it, `[views]`."""
    levels: tuple[np.ndarray, ...]
    """The views, grouped by how many moves their own player has already made."""
    sequences: np.ndarray
    """Each player's last sequence at every position that pays a reward, `[payoffs, players]`."""
    payoffs: np.ndarray
    """Those rewards multiplied by the probability of chance's moves, `[payoffs, players]`."""

    @property
    def uniform(self) -> np.ndarray:
        """Returns the policy `[views, num_actions]` that plays all legal actions equally often."""
        legal = np.asarray(self.views.legal)
        return legal / legal.sum(axis=1, keepdims=True)

    @property
    def names(self) -> list[str]:
        """Returns the name of each view, as `Env.view_name` writes it."""
        leaves, structure = jax.tree.flatten(self.views.state)
        return [
            self.env.view_name(jax.tree.unflatten(structure, row))
            for row in zip(*leaves, strict=True)
        ]

    def policy_of(self, agent: Agent) -> np.ndarray:
        """Asks an agent for its policy in every view.

        Args:
            agent: The agent to ask. If it is a policy with a memory, it sees each view after its
                player's earlier ones.

        Returns:
            The policy `[views, num_actions]`, normalised over the legal actions.
        """
        if agent.search is None and jax.tree.leaves(agent.init(1)):
            reported = self._policy_with_memory(agent)
        else:
            reported = np.asarray(decide_all(self.env, agent, self.views).policy)
        weights = np.asarray(reported, float) * np.asarray(self.views.legal)
        if agent.estimates and not agent.mixes and np.any((weights > 0).sum(axis=1) > 1):
            logging.getLogger("jaxzero").warning(
                "warning: the agent reports a mixed policy, which is what is measured; if it "
                "samples from that, set its `mixes`, and otherwise report only the move it plays"
            )
        return weights / weights.sum(axis=1, keepdims=True)

    def reach(self, policy: np.ndarray) -> np.ndarray:
        """Computes the probability that a player's own actions follow each sequence.

        Args:
            policy: All the players' action probabilities, `[views, num_actions]`.

        Returns:
            The reach probabilities `[views, num_actions]`, also known as the realisation plan.
        """
        by_sequence = np.ones(1 + policy.size)
        reach = by_sequence[1:].reshape(policy.shape)  # The two arrays share their memory.
        for level in self.levels:
            reach[level] = by_sequence[self.parents[level], None] * policy[level]
        return reach

    def values(self, policy: np.ndarray) -> np.ndarray:
        """Computes each player's expected return when all of them follow `policy`.

        Args:
            policy: All the players' action probabilities, `[views, num_actions]`.

        Returns:
            The expected returns, `[players]`.
        """
        return self._payoff_reach(policy).prod(axis=1) @ self.payoffs

    def regrets(self, policy: np.ndarray, player: int) -> np.ndarray:
        """Computes one player's instantaneous counterfactual regrets.

        Args:
            policy: All the players' action probabilities, `[views, num_actions]`.
            player: The seat of the player, counted from 0.

        Returns:
            The regrets `[views, num_actions]`, with zeros for illegal actions and in the other
            players' views.
        """
        _, q = self._back_up(policy, player, lambda q, level: (q * policy[level]).sum(axis=1))
        own = np.asarray(self.views.legal & (self.views.player == player)[:, None])
        return own * (q - (q * policy).sum(axis=1, keepdims=True))

    def best_response(self, policy: np.ndarray, player: int) -> tuple[np.ndarray, float]:
        """Computes one player's best response to the other players' parts of `policy`.

        Args:
            policy: All the players' action probabilities, `[views, num_actions]`.
            player: The seat of the player who responds, counted from 0.

        Returns:
            A copy of `policy` in which that player takes a best action in each of their views,
            and that player's expected return under it.
        """
        mask = np.where(self.views.legal, 0, -np.inf)
        value, q = self._back_up(policy, player, lambda q, level: (q + mask[level]).max(axis=1))
        best = np.eye(policy.shape[1])[(q + mask).argmax(axis=1)]
        return np.where((self.views.player == player)[:, None], best, policy), value

    def nash_conv(self, policy: np.ndarray) -> float:
        """Computes NashConv, which measures how far `policy` is from a Nash equilibrium.

        Args:
            policy: All the players' action probabilities, `[views, num_actions]`.

        Returns:
            The sum over the players of what each would gain by a best response. It is 0 at an
            equilibrium. Divided by the number of players, it is the exploitability.
        """
        if np.shape(policy) != (shape := self.views.legal.shape) or np.any(
            abs(np.sum(policy, axis=1) - 1) > SUM_TOLERANCE
        ):
            raise UserError(f"that is no policy; give an array {shape} whose rows add up to 1")
        best = [self.best_response(policy, player)[1] for player in range(self.env.num_players)]
        return float(np.sum(best - self.values(policy)))

    def _policy_with_memory(self, agent: Agent) -> np.ndarray:
        """Asks an agent about one level after another, with the carry that each parent left."""

        def ask(carry: PyTree, now: TimeStep) -> tuple[Array, PyTree]:
            decision, carry = agent.act(agent.params, carry, jax.random.key(0), now)
            return decision.policy, carry

        policy, size = self.uniform, batch_size(self.env, len(self.parents), [agent])
        carries, earlier = agent.init(1), np.array([-1])
        for level in self.levels:
            parents = np.searchsorted(earlier, (self.parents[level] - 1) // self.env.num_actions)
            asked = take_rows(carries, parents), take_rows(self.views, level)
            (policy[level], carries), earlier = in_batches(ask, size, *asked), level
        return policy

    def _payoff_reach(self, policy: np.ndarray) -> np.ndarray:
        """Returns each player's own reach probability for each payoff, `[payoffs, players]`."""
        return np.append(1, self.reach(policy))[self.sequences]

    def _back_up(
        self,
        policy: np.ndarray,
        player: int,
        view_values: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> tuple[float, np.ndarray]:
        """Returns `player`'s expected return, and the counterfactual value of each sequence.

        `view_values(q, level)` gives the values of a level's views from those of their actions.
        """
        others_reach = np.delete(self._payoff_reach(policy), player, axis=1).prod(axis=1)
        paid = others_reach * self.payoffs[:, player]
        by_sequence = np.bincount(self.sequences[:, player], paid, 1 + policy.size).astype(float)
        q = by_sequence[1:].reshape(policy.shape)  # The two arrays share their memory.
        for level in reversed(self.levels):
            np.add.at(by_sequence, self.parents[level], view_values(q[level], level))
        return float(by_sequence[0]), q


def tabular_cfr(tree: GameTree, iterations: int) -> np.ndarray:
    """Runs counterfactual regret minimisation (Zinkevich et al., 2007) with alternating updates.

    Args:
        tree: The game, from `game_tree`.
        iterations: The number of times that each player's regrets are updated.

    Returns:
        The average policy `[views, num_actions]`, which approaches a Nash equilibrium in a
        two-player zero-sum game.

    Example:
        >>> import jaxzero as jz
        >>> tree = jz.game_tree(jz.make_env("kuhn"))
        >>> policy = jz.tabular_cfr(tree, iterations=500)
        >>> tree.nash_conv(policy) < 0.01
        True
        >>> round(float(tree.values(policy)[0]), 2)  # The first player loses 1/18 a hand.
        -0.06
    """
    regret_sums, policy_sums = np.zeros((2, *tree.uniform.shape))
    for _ in range(iterations):
        for player in range(tree.env.num_players):
            policy = in_proportion(regret_sums, tree.uniform)
            policy_sums += tree.reach(policy) * np.asarray(tree.views.player == player)[:, None]
            regret_sums += tree.regrets(policy, player)
    return in_proportion(policy_sums, tree.uniform)


def in_proportion(weights: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Normalises each row's positive `weights` to probabilities, as regret matching does.

    A row with no positive weight is replaced by the same row of `otherwise`.
    """
    positive = np.maximum(weights, 0)
    sums = positive.sum(axis=1, keepdims=True)
    return np.divide(positive, sums, out=otherwise.copy(), where=sums > 0)
