"""What the adapters of gymnax and Jumanji share: a library's one-player game, as an `Env`."""

import abc
import contextlib
import importlib.metadata
import types
from typing import NamedTuple

import jax
import jax.export
import jax.numpy as jnp
from jax import Array
from packaging.version import Version

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero.envs.base import Env, State
from jaxzero.errors import UserError, import_extra


class Traits(NamedTuple):
    """The facts about a game that `Env` needs and its library does not declare."""

    max_return: float = 1
    """The largest return, or a very good score if the scores have no bound."""
    hidden_information: bool = False


UNLISTED = Traits(hidden_information=True)
"""A game that jaxzero does not know may hide something, so no search is shown its state."""


class Outcome(NamedTuple):
    """What a library gives for the start of a game, or for a move."""

    state: PyTree
    observation: Observation
    legal: Array | None = None
    reward: Array | float = 0
    terminated: Array | bool = False
    truncated: Array | bool = False


class LibraryGame(Env):
    """A one-player game of a JAX library. The board is the library's state and its observation."""

    prefix: str
    """The name of the library, which is also that of its module and of jaxzero's extra."""
    example: str
    """One of its games, for `jaxzero list`."""
    description: str
    """Its other games, for `jaxzero list`."""
    num_players, perfect_recall = 1, False

    def __init__(self, game: str, traits: Traits = UNLISTED) -> None:
        self.game = game
        self.max_return, self.hidden_information = traits
        self._start = jax.eval_shape(self._reset, key := jax.eval_shape(jax.random.key, 0))
        # A step that ignores its key is deterministic, and its searches need no chance nodes.
        state, action = jax.eval_shape(self.init, key), jax.ShapeDtypeStruct((), jnp.int32)
        exported = jax.export.export(jax.jit(self.step))(state, action, key)
        self.random_steps = len(exported.in_avals) - 1 in exported.module_kept_var_idx

    @abc.abstractmethod
    def _reset(self, key: Array) -> Outcome:
        """Starts a game in the library."""

    @abc.abstractmethod
    def _step(self, state: PyTree, action: Array, key: Array) -> Outcome:
        """Makes a move in the library's `state`, and does not reset a game that ends."""

    @property
    def name(self) -> str:
        return f"{self.prefix}:{self.game}"

    def init(self, key: Array) -> State:
        return self._to_state(self._reset(key))

    def step(self, state: State, action: Array, key: Array) -> State:
        return self._to_state(self._step(state.board[0], action, key))

    def observe(self, state: State) -> Observation:
        return state.board[1]

    def observe_all(self, state: State) -> Observation:
        return state.board

    def _to_state(self, outcome: Outcome) -> State:
        # Some games change a field's dtype on their first move, which a scan would refuse.
        board = jax.tree.map(
            lambda x, like: jnp.asarray(x, like.dtype), outcome[:2], self._start[:2]
        )
        legal = jnp.ones(self.num_actions) if outcome.legal is None else outcome.legal
        legal = jnp.reshape(legal, self.num_actions).astype(bool)
        terminated = jnp.bool_(outcome.terminated) | ~legal.any()
        rewards = jnp.full(1, outcome.reward, jnp.float32)
        return State(
            board, jnp.int32(0), legal, rewards, terminated, ~terminated & outcome.truncated
        )


def import_library(library: str, least: str, note: str = "") -> types.ModuleType:
    """Imports a `library` of version `least` or later. An older one might crash on import."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        if Version(found := importlib.metadata.version(library)) < Version(least):
            raise UserError(
                f"{library} {found} is too old for jaxzero; install {library} {least}{note}: "
                f"run pip install '.[{library}]' in jaxzero's source folder"
            )
    return import_extra(library, library)
