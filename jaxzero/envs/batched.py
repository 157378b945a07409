"""Many games at once: the one place that resets games and enforces the move limit."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env, State


class Games(NamedTuple):
    """Games in progress, each leaf `[B, ...]`."""

    state: State
    moves: Array
    """int32 `[B]`: moves played so far."""


class TimeStep(NamedTuple):
    """A batch of positions as agents see them."""

    observation: Array
    """`[B, ...]`, from the mover's view."""
    legal: Array
    """bool `[B, num_actions]`."""
    player: Array
    """int32 `[B]`."""
    rewards: Array
    """float32 `[B, num_players]`, paid by the move that led here."""
    terminated: Array
    """bool `[B]`."""
    truncated: Array
    """bool `[B]`."""
    moves: Array
    """int32 `[B]`: moves played in this game."""
    state: State
    """The true state, for planners only."""

    @property
    def finished(self) -> Array:
        return self.terminated | self.truncated


@dataclasses.dataclass(frozen=True)
class BatchedEnv:
    env: Env

    def init(self, key: Array, count: int) -> Games:
        state = jax.vmap(self.env.init)(jax.random.split(key, count))
        return Games(state, jnp.zeros(count, jnp.int32))

    def observe(self, games: Games) -> TimeStep:
        state = games.state
        return TimeStep(
            observation=jax.vmap(self.env.observe)(state),
            legal=state.legal,
            player=state.player,
            rewards=state.rewards,
            terminated=state.terminated,
            truncated=jnp.asarray(state.truncated),
            moves=games.moves,
            state=state,
        )

    def advance(self, games: Games, actions: Array, key: Array) -> Games:
        """Plays `actions` `[B]`. A game that this ends stays at its last position."""
        state = jax.vmap(self.env.step)(games.state, actions, jax.random.split(key, len(actions)))
        moves = games.moves + 1
        out_of_moves = (moves >= self.env.max_moves) & ~state.terminated
        return Games(state._replace(truncated=state.truncated | out_of_moves), moves)

    def step(self, games: Games, actions: Array, key: Array) -> tuple[Games, TimeStep]:
        """Plays `actions` `[B]`, and starts a new game wherever one ends.

        Returns:
            The games to go on with, none of them finished; and the positions that the moves led
            to, which for a finished game is its true last one.
        """
        step_key, reset_key = jax.random.split(key)
        reached = self.advance(games, actions, step_key)
        fresh = self.init(reset_key, len(actions))
        return select(reached.state.finished, fresh, reached), self.observe(reached)

    def after_random_moves(self, key: Array, count: int, moves: int) -> Games:
        """`count` unfinished games, after `moves` random moves. One that ends starts again."""

        def move(games: Games, key: Array) -> tuple[Games, None]:
            action_key, step_key = jax.random.split(key)
            return self.step(games, random_legal(action_key, games.state.legal), step_key)[0], None

        init_key, moves_key = jax.random.split(key)
        return jax.lax.scan(move, self.init(init_key, count), jax.random.split(moves_key, moves))[0]


def select(mask: Array, chosen: Any, other: Any) -> Any:
    """Lane by lane, the pytree `chosen` where `mask` `[B]` is set, and `other` elsewhere."""
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(mask, a, b), chosen, other)


def random_legal(key: Array, legal: Array) -> Array:
    """One uniformly drawn action `[...]` for each mask `[..., num_actions]`."""
    return nth_legal(jax.random.uniform(key, legal.shape[:-1]), legal)


def nth_legal(fraction: Array, legal: Array) -> Array:
    """The action that lies `fraction` (in [0, 1)) of the way through the legal ones."""
    rank = jnp.cumsum(legal, axis=-1)
    return jnp.argmax(rank > fraction[..., None] * rank[..., -1:], axis=-1)


def batch_limit(env: Env) -> int:
    """The most positions to hand an agent at once: a tree's memory grows with the actions."""
    return max(min(2**15 // env.num_actions, 256), 1)
