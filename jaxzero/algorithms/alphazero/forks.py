"""Forks: a new game that begins where the last one might have gone another way.

Most random moves decide the game, which then teaches little. A fork plays the search's second
choice instead, at a point where that keeps the game even. It spends no search on the moves that
the two games share.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import select
from jaxzero.algorithms.alphazero.config import SelfPlayConfig
from jaxzero.algorithms.common import Transition
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games


class Fork(NamedTuple):
    """For each lane, one weighted draw from all the branches that its game has passed."""

    games: Games
    """The branches. Player 0's entry in their `rewards` is all that the game has paid it so far."""
    weight: Array
    """The total weight of the branches so far, float32 `[lanes]`."""

    @classmethod
    def none_yet(cls, games: Games) -> "Fork":
        """Returns the forks of `games` that have only just begun."""
        return cls(jax.tree.map(jnp.copy, games), jnp.zeros(len(games.moves)))


def offer_and_take(env: Env, config: SelfPlayConfig, lanes: PyTree, step: Transition) -> PyTree:
    """Offers each lane the branch that `step` did not take, and forks where a game has ended."""
    now, ended, (keep_draw, take_draw) = step.now, step.after.finished, step.extras.spare_draws
    q = jnp.where(jnp.arange(env.num_actions) == step.action[:, None], -jnp.inf, step.extras.plan.q)
    before = Games(now.state, now.moves)
    state, moves = BatchedEnv(env).advance(before, jnp.argmax(q, axis=1), step.extras.spare_key)
    branch = Games(state._replace(rewards=state.rewards.at[:, 0].add(step.extras.gained)), moves)
    evenness = jnp.where(state.finished, 0, jnp.maximum(1 - jnp.square(jnp.max(q, axis=1)), 0))
    weight = evenness * config.fork_decay**now.moves
    total = lanes.fork.weight + weight
    kept = select(keep_draw * total < weight, branch, lanes.fork.games)
    taken = ended & (take_draw < config.fork_share) & (total > 0)
    games, gained = select(taken, (kept, kept.state.rewards[:, 0]), (lanes.games, lanes.gained))
    return lanes._replace(games=games, gained=gained, fork=Fork(kept, jnp.where(ended, 0, total)))
