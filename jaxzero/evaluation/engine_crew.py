"""Runs the processes of one outside engine for the games of a match that are in progress."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple, Self

from jaxzero._utils.hardware import core_count
from jaxzero.agents.outside import Connection, Engine, Turn
from jaxzero.envs.base import State

USUAL_GAMES = 8
"""The fewest games in progress by default. A network is much slower on a smaller batch."""
MAX_GAMES_IN_PROGRESS = 128
"""Each process needs three file descriptors, of which a user usually has 1,024."""


class Question(NamedTuple):
    """A position in which an engine is to move."""

    game: int
    """The game's number in its match, counted from 1."""
    history: Sequence[Turn]
    state: State


def games_in_progress(engine: Engine) -> int:
    """Returns how many of a match's games against `engine` are played at a time."""
    usual = max(2 * (engine.config.jobs or core_count()), USUAL_GAMES)
    return min(engine.config.games or usual, MAX_GAMES_IN_PROGRESS)


class EngineCrew:
    """A context manager that keeps a process for each game in progress, and ends them all.

    A process stays with its game, so that it is sent each move once, and then takes a new game.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._threads = ThreadPoolExecutor(engine.config.jobs or core_count())
        self._playing: dict[int, Connection] = {}
        self._idle: list[Connection] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        connections = [*self._playing.values(), *self._idle]
        if error_type is not None:
            for connection in connections:
                connection.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for connection in connections:
            connection.close()

    def choose(self, questions: Sequence[Question]) -> list[int]:
        """Returns the engine's action, or `RESIGN`, in each position. Several think at once."""
        answers = []
        for game, history, state in questions:
            if game not in self._playing:
                self._playing[game] = self._idle.pop() if self._idle else self._engine.connect()
            answers.append(self._threads.submit(self._playing[game].choose, history, state, game))
        for answer in as_completed(answers):
            answer.result()  # The first failure is raised without waiting for the other games.
        return [answer.result() for answer in answers]

    def release(self, game: int) -> None:
        """Frees the process of a finished game for the next one."""
        if game in self._playing:
            self._idle.append(self._playing.pop(game))
