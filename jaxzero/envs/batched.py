"""Many games at once: the one place that resets games, draws chance and limits moves."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.loops import any_lane, short_loop
from jaxzero._utils.masks import nth_legal, random_legal
from jaxzero._utils.trees import select, zeroed
from jaxzero.envs.base import CHANCE, MAX_CHANCE_MOVES, Env, State

FEW_CHANCE_MOVES = 4
"""An accelerator draws up to this many for every game, sooner than ask whether any needs them."""


class Games(NamedTuple):
    """Games in progress, each leaf `[B, ...]`."""

    state: State
    moves: Array
    """int32 `[B]`: moves played so far."""


class ChanceStreams(NamedTuple):
    """Each game's own stream of luck. Games that share one get the same cards, or dice, in turn."""

    key: Array
    """uint32 `[B, 2]`."""
    used: Array
    """int32 `[B]`: the outcomes drawn so far."""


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
        return Games(self.after_chance(state, key, MAX_CHANCE_MOVES), jnp.zeros(count, jnp.int32))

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
        """Plays `actions` `[B]`, then chance. A game that this ends stays at its last position."""
        state = jax.vmap(self.env.step)(games.state, actions, jax.random.split(key, len(actions)))
        return self.limited(self.after_chance(state, key), games.moves + 1)

    def advance_by(
        self, games: Games, actions: Array, deals: ChanceStreams
    ) -> tuple[Games, ChanceStreams]:
        """As `advance`, with the luck of `deals`."""

        def keys(counts: Array) -> Array:
            # Under `vmap`, JAX's other generators would draw from the first game's key alone.
            own = jax.random.wrap_key_data(deals.key, impl="threefry2x32")
            return jax.vmap(jax.random.fold_in)(own, counts)

        state = jax.vmap(self.env.step)(games.state, actions, keys(games.moves))
        state, used = self._drawn(
            state, lambda n: jax.vmap(jax.random.uniform)(keys(deals.used + n))
        )
        return self.limited(state, games.moves + 1), ChanceStreams(deals.key, deals.used + used)

    def choices(self, state: State) -> Array:
        """`[B, moves]`: 1 for a player's legal moves, or the probabilities of chance's."""
        env, width = self.env, max(self.env.num_actions, self.env.num_outcomes)
        weights = jnp.zeros((len(state.legal), width)).at[:, : env.num_actions].set(state.legal)
        if not env.num_outcomes:
            return weights
        chances = jnp.pad(jax.vmap(env.chances)(state), [(0, 0), (0, width - env.num_outcomes)])
        return select(state.player == CHANCE, chances, weights)

    def follow(self, games: Games, move: Array, key: Array) -> Games:
        """Makes just `move` `[B]`, a player's or chance's, for those who choose the outcomes."""
        state, draws = games.state, games.state.player == CHANCE
        after: State = jax.vmap(self.env.step, (0, 0, None))(state, move, key)
        if self.env.num_outcomes:
            after = select(draws, jax.vmap(self.env.chance_step)(unpaid(state), move), after)
        moves = games.moves + ~draws
        # The limit falls only once chance has answered the last move.
        return select(after.player == CHANCE, Games(after, moves), self.limited(after, moves))

    def limited(self, state: State, moves: Array) -> Games:
        """Games at `state` after `moves` `[B]` moves, truncated if that is the limit."""
        out_of_moves = (moves >= self.env.max_moves) & ~state.terminated
        return Games(state._replace(truncated=state.truncated | out_of_moves), moves)

    def after_chance(self, state: State, key: Array, most: int | None = None) -> State:
        """Draws outcomes until a player is to move in every game, and adds up their rewards.

        Args:
            most: the most outcomes that a game may need; by default, as many as follow a move.
        """

        def fractions(drawn: Array) -> Array:
            draws_key = jax.random.fold_in(key, 2**32 - 1)  # Apart from the lanes' own keys.
            return jax.random.uniform(jax.random.fold_in(draws_key, drawn), state.player.shape)

        return self._drawn(state, fractions, most)[0]

    def _drawn(
        self, state: State, fractions: Callable[[Array], Array], most: int | None = None
    ) -> tuple[State, Array]:
        """Also how many outcomes each game took. `fractions` gives each one's `n`th draw."""
        counts, most = jnp.zeros_like(state.player), most or self.env.max_chance_moves
        if not self.env.num_outcomes:
            return state, counts

        def draw(carry: tuple[Array, State, Array]) -> tuple[Array, State, Array]:
            drawn, state, counts = carry
            outcomes = nth_legal(fractions(drawn), jax.vmap(self.env.chances)(state))
            after = jax.vmap(self.env.chance_step)(unpaid(state), outcomes)
            after = after._replace(rewards=state.rewards + after.rewards)
            waits = awaits_chance(state)
            return drawn + 1, select(waits, after, state), counts + waits

        def waiting(carry: tuple[Array, State, Array]) -> Array:
            return (carry[0] < most) & any_lane(awaits_chance(carry[1]))

        start = jnp.int32(0), state, counts
        if most <= FEW_CHANCE_MOVES:
            return short_loop(waiting, draw, start, most=most)[1:]
        return jax.lax.while_loop(waiting, draw, start)[1:]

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
        """`count` unfinished games, after `moves` random moves. One that ends starts again.

        Their `rewards` are all that those moves paid.
        """

        def move(games: Games, key: Array) -> tuple[Games, None]:
            action_key, step_key = jax.random.split(key)
            after, reached = self.step(games, random_legal(action_key, games.state.legal), step_key)
            paid = after.state.rewards + zeroed(reached.finished, games.state.rewards)
            return after._replace(state=after.state._replace(rewards=paid)), None

        init_key, moves_key = jax.random.split(key)
        return jax.lax.scan(move, self.init(init_key, count), jax.random.split(moves_key, moves))[0]


def awaits_chance(state: State) -> Array:
    return (state.player == CHANCE) & ~state.finished


def unpaid(state: State) -> State:
    """`state` without the last move's rewards, so that a `chance_step` need not clear them."""
    return state._replace(rewards=jnp.zeros_like(state.rewards))
