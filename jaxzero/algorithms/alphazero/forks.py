"""Forks: a new game that begins where the last one might have gone another way.

Most random moves decide the game, and teach little after that. A fork plays the search's second
choice instead, at a point where it keeps the game even, and spends no search on the moves that the
two games share.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.trees import select
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.search.planner import Plan


class Fork(NamedTuple):
    """For each lane, a weighted draw from the branches that its game has passed so far."""

    games: Games
    """Player 0's entry in their `rewards` is all that the game has paid it so far."""
    weight: Array
    """float32 `[B]`: of all those branches together."""

    @classmethod
    def none_yet(cls, games: Games) -> "Fork":
        return cls(jax.tree.map(jnp.copy, games), jnp.zeros(len(games.moves)))

    def offer(self, branch: Games, gained: Array, weight: Array, draw: Array) -> "Fork":
        """Keeps `branch` with its share of the weight so far, given a uniform `draw` `[B]`.

        Args:
            gained: `[B]`: player 0's rewards before the move that led to `branch`.
        """
        state = branch.state._replace(rewards=branch.state.rewards.at[:, 0].add(gained))
        total = self.weight + weight
        return Fork(select(draw * total < weight, branch._replace(state=state), self.games), total)

    def take(
        self, games: Games, gained: Array, ended: Array, wanted: Array
    ) -> tuple[Games, Array, "Fork"]:
        """Where a game has `ended`, puts the fork in place of the new one if it is `wanted`.

        Returns:
            The games; what player 0 has `gained` in each; and the forks that remain.
        """
        forked = self.games, self.games.state.rewards[:, 0]
        games, gained = select(ended & wanted & (self.weight > 0), forked, (games, gained))
        return games, gained, self._replace(weight=jnp.where(ended, 0, self.weight))


def runner_up(
    batched: BatchedEnv, games: Games, plan: Plan, played: Array, key: Array
) -> tuple[Games, Array]:
    """The games after the best tried move but `played`, and how even they are, from 0 to 1."""
    q = jnp.where(jnp.arange(plan.q.shape[1]) == played[:, None], -jnp.inf, plan.q)
    branch = batched.advance(games, jnp.argmax(q, axis=1), key)
    evenness = jnp.maximum(1 - jnp.square(jnp.max(q, axis=1)), 0)
    return branch, jnp.where(branch.state.finished, 0, evenness)
