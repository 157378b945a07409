"""What the GTP and UCI clients share: telling an engine the game, and reporting its faults."""

import abc
import contextlib
import weakref
from collections.abc import Iterator, Sequence

from jaxzero.agents.outside import RESIGN, Connection, Turn
from jaxzero.engines.process import EngineFaultError, EngineProcess, quoted
from jaxzero.envs.base import State
from jaxzero.errors import EngineError


class Client(Connection):
    """A connection to an engine, in a protocol that a subclass speaks.

    Args:
        name: The engine's name as the user gave it, for messages.
        command: The program and its arguments.
        timeout: The seconds that the engine may take over one answer.
    """

    advice: str
    """What to check when an engine of this protocol fails to start."""

    def __init__(self, name: str, command: Sequence[str], timeout: float) -> None:
        self.name, self.command, self.timeout = name, command, timeout
        self._process: EngineProcess | None = None
        self._finalizer: weakref.finalize | None = None
        self._interrupted = False
        self._known: list[int] | None = None
        """The actions of the game that the engine has on its board, or `None` before the first."""

    @abc.abstractmethod
    def greet(self, process: EngineProcess) -> None:
        """Checks that a new process speaks the protocol, and sets it up for the game."""

    @abc.abstractmethod
    def new_game(self, process: EngineProcess) -> None:
        """Returns the engine to the starting position."""

    @abc.abstractmethod
    def tell(self, process: EngineProcess, turn: Turn) -> None:
        """Adds one move to the engine's game."""

    @abc.abstractmethod
    def ask(self, process: EngineProcess, state: State) -> tuple[int | None, str]:
        """Has the engine move in its game, and returns the action, if valid, and its own words."""

    def start(self) -> None:
        """Starts the process now, or raises `EngineError`."""
        with self._reporting_faults("", self.advice):
            self._running()

    def choose(self, history: Sequence[Turn], state: State, game: int | None = None) -> int:
        place = f"at move {len(history) + 1}" + ("" if game is None else f" of game {game}") + ", "
        actions = [turn.action for turn in history]
        with self._reporting_faults(place, "check the engine, and that its rules are the game's"):
            process = self._running()
            if self._known is None or actions[: len(self._known)] != self._known:
                self.new_game(process)
                self._known = []
            for turn in history[len(self._known) :]:
                self.tell(process, turn)
            action, text = self.ask(process, state)
            if action is None or not (action == RESIGN or state.legal[action]):
                raise EngineFaultError(f"played the illegal move {quoted(text)}")
        self._known = None if action == RESIGN else [*actions, action]
        return action

    def interrupt(self) -> None:
        self._interrupted = True
        if (process := self._process) is not None:
            process.kill()

    def close(self) -> None:
        if self._finalizer is not None:
            self._finalizer()
        self._process = self._known = None

    def _running(self) -> EngineProcess:
        if self._process is None:
            self._process = EngineProcess(self.command)
            # This also runs when the connection is forgotten, as in a notebook, or Python exits.
            self._finalizer = weakref.finalize(self, self._process.close)
            if self._interrupted:  # Another thread did that while the process was starting.
                self._process.kill()
            self.greet(self._process)
        return self._process

    @contextlib.contextmanager
    def _reporting_faults(self, place: str, advice: str) -> Iterator[None]:
        """Ends the process if the block fails, so that the next question starts a new one."""
        try:
            yield
        except BaseException as error:
            if (process := self._process) is not None:
                process.kill()
            self.close()
            if not isinstance(error, EngineFaultError):
                raise
            said = process.last_error if process is not None else ""
            detail = f", and its last line on stderr was {quoted(said)}" if said else ""
            raise EngineError(
                f"{place}the engine {self.name!r} {error}{detail}; {advice}"
            ) from None
