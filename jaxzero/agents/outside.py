"""The contract of an outside engine: a program that follows one game, and is asked for moves."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxzero._utils.aliases import PyTree
from jaxzero.config.base import Config, Count, Positive
from jaxzero.envs.base import Env, State

RESIGN = -1
"""What an engine chooses in place of an action when it gives up the game."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class EngineConfig(Config):
    """The settings for running outside engines, which are named as gtp:COMMAND or uci:COMMAND."""

    jobs: Count | None = None
    """How many engine processes think at once. The default is the number of CPU cores."""
    games: Count | None = None
    """How many games are in progress, each with a process. By default 2 x jobs, at least 8."""
    timeout: Positive = 300.0
    """How many seconds an engine may take over one answer, before it counts as hung."""


class Turn(NamedTuple):
    """One move of a game's history."""

    state: State
    """The position before the move, as NumPy arrays with no batch axis."""
    action: int


class Connection(abc.ABC):
    """One process of an engine, which starts when it is first needed."""

    @abc.abstractmethod
    def choose(self, history: Sequence[Turn], state: State, game: int | None = None) -> int:
        """Returns the engine's legal action in `state`, or `RESIGN`.

        The engine is told only the moves that it has not seen. If `history` does not continue
        the game that it knows, as after an undo, it starts a new game.

        Args:
            history: Every move from the start of the game to `state`.
            state: An unfinished position, as NumPy arrays with no batch axis.
            game: The game's number in its match, counted from 1, for error messages.

        Raises:
            EngineError: If the engine fails in any way.
        """

    @abc.abstractmethod
    def interrupt(self) -> None:
        """Kills the process, so that a `choose` in another thread ends at once."""

    @abc.abstractmethod
    def close(self) -> None:
        """Ends the process, and any processes that it started."""


class Engine(abc.ABC):
    """A way to start an outside program that plays one particular game."""

    name: str
    """The name that the user gave, such as `gtp:gnugo --mode gtp`."""
    config: EngineConfig

    @abc.abstractmethod
    def connect(self) -> Connection:
        """Returns a new connection, which the caller must close."""


def after_resignation(env: Env, states: State) -> State:
    """Returns a batch of host `states` as finished games that their current players have lost."""
    resigns = np.asarray(states.player)[:, None] == np.arange(env.num_players)
    rewards = np.where(resigns, -env.max_return, env.max_return).astype(np.float32)
    changes: PyTree = {"rewards": rewards, "terminated": np.ones(len(rewards), bool)}
    return states._replace(**changes)
