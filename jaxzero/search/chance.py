"""Chance nodes, for games with dice or cards.

A chance node's actions are its outcomes, and its logits are their log-probabilities. Each outcome
has a subtree of its own, and the node's value is their expectation, as in expectimax. The search
never sees the outcome that the real game will draw, and never rests a move on a single sample.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero._utils.masks import MASKED
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.search.nodes import Node


def select_outcome(node: Node, noise: Array) -> Array:
    """Selects the outcome `[B]` to simulate next at each of a batch of chance nodes.

    Untried outcomes come first, and are sampled with the Gumbel `noise` `[B, A]`. After that, it is
    the outcome that has had the fewest visits for its probability.
    """
    chances = jax.nn.softmax(node.logits)
    untried = (node.child_visits == 0) & (chances > 0)
    sampled = jnp.argmax(jnp.where(untried, node.logits + noise, -jnp.inf), axis=1)
    least_visited = jnp.argmax(chances / (node.child_visits + 0.5), axis=1)
    return jnp.where(untried.any(axis=1), sampled, least_visited)


def expected_value(node: Node) -> Array:
    """Returns the value of one unbatched node, in a game with chance.

    A chance node weights its outcomes' values by their probabilities. That is exact once all have
    been tried, which weighting by visits would not be. Until then, the tried outcomes are a sample,
    and their plain mean stands in for the others.

    A player's node takes the mean over its simulations, as in mctx, except that the simulations
    through a child all count as that child's current Q-value.
    """
    assert node.chance is not None
    tried = node.child_visits > 0
    q = jnp.where(tried, node.q, jnp.mean(node.q, axis=-1, keepdims=True, where=tried))
    for_chance = jnp.sum(jax.nn.softmax(node.logits) * q, axis=-1)
    for_player = (node.raw_value + jnp.sum(node.child_visits * node.q, axis=-1)) / node.visits
    return jnp.where(node.chance, for_chance, for_player)


def value_from_afterstate(node: Node) -> Array:
    """Does the same as `expected_value`, where a network has rated the chance node itself.

    That rating averages over all the outcomes, so it is less noisy than a few sampled ones. They
    take its place in proportion to the share of the possible outcomes that has been tried.
    """
    assert node.chance is not None
    share = jnp.sum(node.child_visits > 0, axis=-1) / jnp.sum(node.logits != MASKED, axis=-1)
    share = jnp.where(node.chance, share, 1)
    return share * expected_value(node) + (1 - share) * node.raw_value


class PendingMove(NamedTuple):
    """The board of a `SampledChanceEnv`: the real board, and a move that is yet to be played."""

    board: PyTree
    player: Array
    action: Array
    key: Array
    """uint32 `[2]`: the seed from which each outcome's key is derived."""


class SampledChanceEnv(Env):
    """A wrapper that gives chance nodes to a game that draws its luck from the key in `step`.

    Such a game cannot list its outcomes. So `step` here only records the move. Chance then picks
    one of `count` equally likely keys, and `chance_step` plays the move with that key.
    """

    max_chance_moves = 1

    def __init__(self, env: Env, count: int) -> None:
        self.env, self.num_outcomes, self.num_actions = env, count, env.num_actions
        self.num_players, self.zero_sum, self.max_return = (
            env.num_players,
            env.zero_sum,
            env.max_return,
        )

    def init(self, key: Array) -> State:
        return self.wrap(self.env.init(key))

    def step(self, state: State, action: Array, key: Array) -> State:
        seed = jax.random.bits(key, (2,))
        return state._replace(
            board=PendingMove(state.board.board, state.player, action, seed),
            player=jnp.int32(CHANCE),
            rewards=jnp.zeros_like(state.rewards),
        )

    def chances(self, state: State) -> Array:
        return jnp.ones(self.num_outcomes) / self.num_outcomes

    def chance_step(self, state: State, outcome: Array) -> State:
        move: PendingMove = state.board
        key = jax.random.fold_in(jax.random.wrap_key_data(move.key, impl="threefry2x32"), outcome)
        before = self.unwrap(state)._replace(player=move.player)
        return self.wrap(self.env.step(before, move.action, key))

    def observe(self, state: State) -> Observation:
        return self.env.observe(self.unwrap(state))

    @staticmethod
    def wrap(state: State) -> State:
        """Converts one state of the real game to a state of this one, with no move pending."""
        board = PendingMove(
            state.board, player=jnp.int32(0), action=jnp.int32(0), key=jnp.zeros(2, jnp.uint32)
        )
        return state._replace(board=board)

    @staticmethod
    def unwrap(state: State) -> State:
        """Converts states of this game, batched or not, back to states of the real one."""
        return state._replace(board=state.board.board)
