"""Plays many games at once. This is the one place that resets, draws chance and limits moves."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxzero._utils.aliases import Observation
from jaxzero._utils.loops import any_lane, short_loop
from jaxzero._utils.masks import nth_legal, random_legal
from jaxzero._utils.trees import select, zero_where
from jaxzero.envs.base import CHANCE, MAX_CHANCE_MOVES, Env, State

FEW_CHANCE_MOVES = 4
"""An accelerator always makes up to this many chance moves, which is faster than testing first."""


class Games(NamedTuple):
    """A batch of `B` games in progress."""

    state: State
    """The state of each game, with leaves `[B, ...]`."""
    moves: Array
    """The number of moves that the players have made in each game, int32 `[B]`."""


class ChanceStreams(NamedTuple):
    """A stream of random numbers for each game. Games with equal keys get equal cards or dice."""

    key: Array
    """The key data of each stream, uint32 `[B, 2]`."""
    used: Array
    """The number of outcomes that each game has drawn, int32 `[B]`."""


class TimeStep(NamedTuple):
    """What an agent is given about a batch of `B` games.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> batched = jz.BatchedEnv(jz.make_env("tic-tac-toe"))
        >>> now = batched.observe(batched.init(jax.random.key(0), count=4))
        >>> now.observation.shape, now.legal.shape, now.rewards.shape
        ((4, 3, 3, 2), (4, 9), (4, 2))
    """

    observation: Observation
    """What the current player sees: an array `[B, ...]`, or a pytree of such arrays."""
    legal: Array
    """The legal actions, bool `[B, num_actions]`."""
    player: Array
    """The current player, int32 `[B]`."""
    rewards: Array
    """Each player's reward for the move that led here, float32 `[B, num_players]`."""
    terminated: Array
    """Whether the rules have ended the game, bool `[B]`."""
    truncated: Array
    """Whether a limit has ended the game, bool `[B]`."""
    moves: Array
    """The number of moves that the players have made in this game, int32 `[B]`."""
    state: State
    """The true state, including any hidden information. Only a search should read it."""

    @property
    def finished(self) -> Array:
        """Whether the game is terminated or truncated, bool `[B]`."""
        return self.terminated | self.truncated


class _ChanceLoop(NamedTuple):
    turn: Array
    state: State
    outcomes_drawn: Array


@dataclasses.dataclass(frozen=True)
class BatchedEnv:
    """A wrapper that plays a batch of games, with methods that are pure and can be jitted.

    It also draws the chance outcomes, so that a player is to move in every unfinished game that
    it returns, and it truncates games at `env.max_moves`.

    Args:
        env: The game.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> batched, key = jz.BatchedEnv(jz.make_env("tic-tac-toe")), jax.random.key(0)
        >>> games, step = batched.init(key, count=2), jax.jit(batched.step)
        >>> for _ in range(7):  # With the first free cell at each move, player 0 wins.
        ...     games, reached = step(games, games.state.legal.argmax(axis=1), key)
        >>> reached.rewards.tolist()
        [[1.0, -1.0], [1.0, -1.0]]
        >>> games.moves.tolist()  # New games have started.
        [0, 0]
    """

    env: Env

    def init(self, key: Array, count: int) -> Games:
        """Starts a batch of games.

        Args:
            key: A random key.
            count: The number of games, `B`.

        Returns:
            The games, after any chance moves that come before the first player's.
        """
        state = jax.vmap(self.env.init)(jax.random.split(key, count))
        return Games(self.after_chance(state, key, MAX_CHANCE_MOVES), jnp.zeros(count, jnp.int32))

    def observe(self, games: Games) -> TimeStep:
        """Returns the timestep that an agent needs in order to act.

        Args:
            games: A batch of games.
        """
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

    def step(self, games: Games, actions: Array, key: Array) -> tuple[Games, TimeStep]:
        """Takes an action in each game, and starts a new game wherever one ends (auto-reset).

        Args:
            games: A batch of unfinished games.
            actions: A legal action for each game, int32 `[B]`.
            key: A random key.

        Returns:
            The games to continue with, none of which is finished, and the timestep that the
            actions led to. For a game that ended, this timestep is its final one, not the reset.
        """
        step_key, reset_key = jax.random.split(key)
        reached = self.advance(games, actions, step_key)
        fresh = self.init(reset_key, len(actions))
        return select(reached.state.finished, fresh, reached), self.observe(reached)

    def advance(self, games: Games, actions: Array, key: Array) -> Games:
        """Takes an action in each game, without resetting the games that end.

        Args:
            games: A batch of unfinished games.
            actions: A legal action for each game, int32 `[B]`.
            key: A random key.

        Returns:
            The games after the actions and any chance moves that follow them.
        """
        state = jax.vmap(self.env.step)(games.state, actions, jax.random.split(key, len(actions)))
        return self.limited(self.after_chance(state, key), games.moves + 1)

    def after_random_moves(self, key: Array, count: int, moves: int) -> Games:
        """Starts a batch of games, and plays uniformly random legal moves in them.

        Args:
            key: A random key.
            count: The number of games, `B`.
            moves: The number of moves. A game that ends sooner starts again.

        Returns:
            Unfinished games, whose `rewards` are the sums over their random moves.
        """
        return self.play_random_moves(key, count, moves)[0]

    def play_random_moves(
        self, key: Array, count: int, moves: int, preferred: ArrayLike | None = None
    ) -> tuple[Games, tuple[State, Array]]:
        """Does the same as `after_random_moves`, and also returns the moves that it made.

        Args:
            key: A random key.
            count: The number of games, `B`.
            moves: The number of moves.
            preferred: The actions to choose among while any of them is legal, bool `[num_actions]`.

        Returns:
            The games, and the state before each move with its action, as leaves `[moves, B, ...]`.
        """

        def move(games: Games, key: Array) -> tuple[Games, tuple[State, Array]]:
            action_key, step_key = jax.random.split(key)
            allowed = games.state.legal
            if preferred is not None:
                allowed = select((allowed & preferred).any(axis=1), allowed & preferred, allowed)
            actions = random_legal(action_key, allowed)
            after, reached = self.step(games, actions, step_key)
            total = after.state.rewards + zero_where(reached.finished, games.state.rewards)
            return after._replace(state=after.state._replace(rewards=total)), (games.state, actions)

        init_key, moves_key = jax.random.split(key)
        return jax.lax.scan(move, self.init(init_key, count), jax.random.split(moves_key, moves))

    def advance_by(
        self, games: Games, actions: Array, streams: ChanceStreams
    ) -> tuple[Games, ChanceStreams]:
        """Does the same as `advance`, but takes each game's randomness from its own stream."""

        def keys(counts: Array) -> Array:
            # Under `vmap`, JAX's other generators would draw from the first game's key alone.
            own = jax.random.wrap_key_data(streams.key, impl="threefry2x32")
            return jax.vmap(jax.random.fold_in)(own, counts)

        state = jax.vmap(self.env.step)(games.state, actions, keys(games.moves))
        state, used = self._draw_outcomes(
            state, lambda turn: jax.vmap(jax.random.uniform)(keys(streams.used + turn))
        )
        return self.limited(state, games.moves + 1), ChanceStreams(streams.key, streams.used + used)

    def choices(self, state: State) -> Array:
        """Returns a weight for each move, `[B, max(num_actions, num_outcomes)]`.

        The weight is 1 for a player's legal action, and the probability for a chance outcome.
        """
        env, width = self.env, max(self.env.num_actions, self.env.num_outcomes)
        weights = jnp.zeros((len(state.legal), width)).at[:, : env.num_actions].set(state.legal)
        if not env.num_outcomes:
            return weights
        chances = jnp.pad(jax.vmap(env.chances)(state), [(0, 0), (0, width - env.num_outcomes)])
        return select(state.player == CHANCE, chances, weights)

    def follow(self, games: Games, move: Array, key: Array) -> Games:
        """Makes exactly one `move` `[B]`, which is an action or a chance outcome, in each game."""
        state, is_chance = games.state, games.state.player == CHANCE
        after: State = jax.vmap(self.env.step, (0, 0, None))(state, move, key)
        if self.env.num_outcomes:
            after = select(is_chance, jax.vmap(self.env.chance_step)(unpaid(state), move), after)
        moves = games.moves + ~is_chance
        # The move limit applies only after the chance moves that follow the last action.
        return select(after.player == CHANCE, Games(after, moves), self.limited(after, moves))

    def limited(self, state: State, moves: Array) -> Games:
        """Returns the games at `state` after `moves` `[B]` moves, truncated at the move limit."""
        out_of_moves = (moves >= self.env.max_moves) & ~state.terminated
        return Games(state._replace(truncated=state.truncated | out_of_moves), moves)

    def after_chance(self, state: State, key: Array, most: int | None = None) -> State:
        """Draws outcomes until a player is to move in every game, and adds up their rewards.

        Args:
            state: A batch of states.
            key: A random key.
            most: The most outcomes that a game may need. The default is `env.max_chance_moves`.
        """

        def uniforms(turn: Array) -> Array:
            draws_key = jax.random.fold_in(key, 2**32 - 1)  # This differs from every game's key.
            return jax.random.uniform(jax.random.fold_in(draws_key, turn), state.player.shape)

        return self._draw_outcomes(state, uniforms, most)[0]

    def _draw_outcomes(
        self, state: State, uniforms: Callable[[Array], Array], most: int | None = None
    ) -> tuple[State, Array]:
        """Returns the states after chance has moved, and the number of outcomes `[B]` in each.

        `uniforms(n)` gives the numbers `[B]` in [0, 1) that choose each game's `n`th outcome.
        """
        none_drawn, most = jnp.zeros_like(state.player), most or self.env.max_chance_moves
        if not self.env.num_outcomes:
            return state, none_drawn

        def draw(loop: _ChanceLoop) -> _ChanceLoop:
            before = loop.state
            outcomes = nth_legal(uniforms(loop.turn), jax.vmap(self.env.chances)(before))
            after = jax.vmap(self.env.chance_step)(unpaid(before), outcomes)
            after = after._replace(rewards=before.rewards + after.rewards)
            waits = awaits_chance(before)
            return _ChanceLoop(
                loop.turn + 1, select(waits, after, before), loop.outcomes_drawn + waits
            )

        def any_waits(loop: _ChanceLoop) -> Array:
            return (loop.turn < most) & any_lane(awaits_chance(loop.state))

        start = _ChanceLoop(jnp.int32(0), state, none_drawn)
        if most <= FEW_CHANCE_MOVES:
            end = short_loop(any_waits, draw, start, most=most)
        else:
            end = jax.lax.while_loop(any_waits, draw, start)
        return end.state, end.outcomes_drawn


def awaits_chance(state: State) -> Array:
    """Returns whether the game is unfinished and chance is to move."""
    return (state.player == CHANCE) & ~state.finished


def unpaid(state: State) -> State:
    """Returns `state` with zero rewards, so that a `chance_step` need not clear the last ones."""
    return state._replace(rewards=jnp.zeros_like(state.rewards))
