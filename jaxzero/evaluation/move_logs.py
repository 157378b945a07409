"""Notes every move of batched games, including those of chance, which `BatchedEnv` draws unseen."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero.envs.base import MAX_CHANCE_MOVES, Env, State
from jaxzero.envs.batched import BatchedEnv, ChanceStreams, Games


class MoveLog(NamedTuple):
    """The actions and chance outcomes of one game, in order. A batch has a leading axis."""

    moves: Array
    """int32 `[capacity]`, of which the first `length` are real."""
    length: Array

    def lists(self) -> list[list[int]]:
        """Returns the moves of each game in a batch."""
        rows = zip(np.asarray(self.moves), np.asarray(self.length), strict=True)
        return [moves[:length].tolist() for moves, length in rows]


@dataclasses.dataclass(frozen=True)
class LoggingEnv(Env):
    """The game `inner`, with a board that is a pair of the real board and a `MoveLog`.

    The log has room for `capacity` moves. The game uses its random keys just as `inner` does.
    """

    inner: Env
    capacity: int

    def __post_init__(self) -> None:
        for name in ("num_actions", "max_moves", "num_players", "num_outcomes", "max_chance_moves"):
            object.__setattr__(self, name, getattr(self.inner, name))

    @classmethod
    def with_room_for(cls, env: Env, actions: int, *, from_start: bool) -> "LoggingEnv":
        """Returns `env` with a log that holds some actions, and all the outcomes among them."""
        outcomes = actions * env.max_chance_moves + (MAX_CHANCE_MOVES if from_start else 0)
        return cls(env, max(actions + (outcomes if env.num_outcomes else 0), 1))

    def with_empty_log(self, state: State) -> State:
        """Returns one state of `inner` as a state of this game."""
        log = MoveLog(jnp.zeros(self.capacity, jnp.int32), jnp.int32(0))
        return state._replace(board=(state.board, log))

    def init(self, key: Array) -> State:
        return self.with_empty_log(self.inner.init(key))

    def step(self, state: State, action: Array, key: Array) -> State:
        return _logged(self.inner.step(without_log(state), action, key), log_of(state), action)

    def chance_step(self, state: State, outcome: Array) -> State:
        return _logged(self.inner.chance_step(without_log(state), outcome), log_of(state), outcome)

    def chances(self, state: State) -> Array:
        return self.inner.chances(without_log(state))

    def observe(self, state: State) -> Observation:
        return self.inner.observe(without_log(state))


def without_log(state: State) -> State:
    """Returns a state of a `LoggingEnv`, or a batch of them, as the real game's."""
    return state._replace(board=state.board[0])


def log_of(state: State) -> MoveLog:
    """Returns the log in a state of a `LoggingEnv`, or in a batch of them."""
    return state.board[1]


def advance_and_log(
    batched: BatchedEnv, games: Games, actions: Array, streams: ChanceStreams
) -> tuple[tuple[Games, ChanceStreams], MoveLog]:
    """Returns the result of `batched.advance_by`, and the moves that it made in each game."""
    logging = LoggingEnv.with_room_for(batched.env, 1, from_start=False)
    games = games._replace(state=jax.vmap(logging.with_empty_log)(games.state))
    games, streams = BatchedEnv(logging).advance_by(games, actions, streams)
    return (games._replace(state=without_log(games.state)), streams), log_of(games.state)


def _logged(state: State, log: MoveLog, move: Array) -> State:
    longer = MoveLog(log.moves.at[log.length].set(move), log.length + 1)
    return state._replace(board=(state.board, longer))
