"""Asks an outside engine for its moves in version 2 of the Go Text Protocol (GTP)."""

from collections.abc import Sequence

from jaxzero.agents.outside import RESIGN, Turn
from jaxzero.engines.client import Client
from jaxzero.engines.process import EngineFaultError, EngineProcess, quoted
from jaxzero.envs.base import State
from jaxzero.games.notations import BoardGame

COLOURS = ("black", "white")


class GtpClient(Client):
    """A connection to an engine that plays Go, Othello, Hex or Gomoku."""

    advice = "check that the command starts a GTP engine for this game and board size"

    def __init__(self, name: str, command: Sequence[str], timeout: float, game: BoardGame) -> None:
        super().__init__(name, command, timeout)
        self.game = game

    def greet(self, process: EngineProcess) -> None:
        self._require(process, f"boardsize {self.game.size}")

    def new_game(self, process: EngineProcess) -> None:
        self._require(process, "clear_board")
        if self.game.komi is not None:
            self._require(process, f"komi {self.game.komi:g}")

    def tell(self, process: EngineProcess, turn: Turn) -> None:
        command = f"play {COLOURS[turn.state.player]} {self.game.vertex_of(turn.action)}"
        if self.game.passes_are_forced and turn.action == self.game.pass_action:
            # Some engines wait for this pass. Others, such as Rhino, have made it and refuse it.
            self._send(process, command)
        else:
            self._require(process, command)

    def ask(self, process: EngineProcess, state: State) -> tuple[int | None, str]:
        passing = self.game.pass_action
        if self.game.passes_are_forced and passing is not None and state.legal[passing]:
            self.tell(process, Turn(state, passing))
            return passing, "pass"
        vertex = self._require(process, f"genmove {COLOURS[state.player]}")
        return RESIGN if vertex.lower() == "resign" else self.game.action_of(vertex), vertex

    def _require(self, process: EngineProcess, command: str) -> str:
        """Returns the engine's answer to a command that must succeed."""
        succeeded, answer = self._send(process, command)
        if not succeeded:
            raise EngineFaultError(f"refused {quoted(command)} with {quoted(answer)}")
        return answer

    def _send(self, process: EngineProcess, command: str) -> tuple[bool, str]:
        """Returns whether a command succeeded, and the first line of its answer."""
        process.send(command, self.timeout)
        while not (first := process.read_line()):
            pass
        if first[0] not in "=?":
            raise EngineFaultError(
                f"answered {quoted(command)} with {quoted(first)}, which is not GTP"
            )
        while process.read_line():  # An empty line ends the answer.
            pass
        return first[0] == "=", first[1:].strip()
