"""Serves an agent for chess or Gardner chess over the Universal Chess Interface (UCI)."""

import importlib.metadata
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxzero.engines.server.clocks import MARGIN
from jaxzero.engines.server.console import Console
from jaxzero.engines.server.minds import Mind, ServedAgent
from jaxzero.engines.server.uci_search import Go, Search, info_string
from jaxzero.envs.base import State
from jaxzero.errors import UserError
from jaxzero.games.chess_notations import ChessGame
from jaxzero.search.config import MAX_SIMULATIONS


class Spin(NamedTuple):
    """An option that is a whole number."""

    default: int
    least: int
    most: int


class UciServer:
    """An engine that answers the commands on a console, also while it searches."""

    def __init__(self, game: ChessGame, served: ServedAgent, console: Console) -> None:
        self._game, self._served, self._console = game, served, console
        self._mind = Mind(served, game, console.now)
        self._spins = {
            "MultiPV": Spin(1, 1, 256),
            "Simulations": Spin(served.simulations or 0, 0, MAX_SIMULATIONS),
            "Move Overhead": Spin(round(1000 * MARGIN), 0, 60_000),
        }
        self._options = {name: spin.default for name, spin in self._spins.items()}
        self._search: Search | None = None
        self._is_prepared, self._has_position = False, True
        # A GUI sends the whole game before each move, so the positions along it are kept.
        self._fen = game.first_fen
        self._moves: list[str] = []
        self._states: list[State] = []
        self._handlers: dict[str, Callable[[list[str]], None]] = {
            "uci": self._identify,
            "isready": self._is_ready,
            "setoption": self._set_option,
            "ucinewgame": self._new_game,
            "position": self._position,
            "go": self._go,
            "stop": lambda _: self._tell_search(Search.stop),
            "ponderhit": lambda _: self._tell_search(Search.ponder_hit),
            "debug": lambda _: None,
            "register": lambda _: None,
        }

    def run(self) -> None:
        """Answers every command, until `quit` or the end of the input."""
        try:
            for line in self._console:
                if not self._answer(line.split()):
                    return
            self._tell_search(Search.finish)
        finally:
            self._tell_search(Search.stop)

    def _answer(self, words: list[str]) -> bool:
        """Carries out the first command among `words`, and returns whether to go on."""
        for place, word in enumerate(words):
            if word == "quit":
                return False
            if word in self._handlers:
                try:
                    self._handlers[word](words[place + 1 :])
                except UserError as error:
                    self._console.write(info_string(str(error)))
                return True
        if words:
            self._console.write(info_string(f"unknown command {words[0][:40]!a}"))
        return True

    def _tell_search(self, method: Callable[[Search], None]) -> None:
        if self._search is not None:
            method(self._search)

    def _identify(self, _: list[str]) -> None:
        options = [
            f"option name {name} type spin default {spin.default} min {spin.least} max {spin.most}"
            for name, spin in self._spins.items()
        ]
        options.append("option name Ponder type check default false")
        if (variant := self._game.variant) != "chess":
            options.append(f"option name UCI_Variant type combo default {variant} var {variant}")
        name = " ".join(
            ["jaxzero", importlib.metadata.version("jaxzero"), *self._served.name.split()]
        )
        self._console.write(f"id name {name}", "id author the jaxzero authors", *options, "uciok")

    def _is_ready(self, _: list[str]) -> None:
        try:
            if not (self._is_prepared or (self._search is not None and self._search.is_running)):
                self._prepare()
        except UserError as error:
            self._console.write(info_string(str(error)))
        self._console.write("readyok")

    def _prepare(self) -> None:
        """Compiles all that a move needs. A GUI starts no clock until it has had `readyok`."""
        self._is_prepared, game = True, self._game
        start = game.playable(game.start())
        game.state_of(game.fen_of(game.after(start, int(start.legal.argmax()))))
        self._mind.prepare(start)

    def _set_option(self, words: list[str]) -> None:
        if not (parts := re.search(r"\bname (.+?)(?: value ?(.*))?$", " ".join(words))):
            raise UserError("setoption needs a name; write: setoption name NAME value VALUE")
        given, value = parts[1].lower(), parts[2] or ""
        if name := next((name for name in self._spins if name.lower() == given), None):
            _, least, most = self._spins[name]
            if not (re.fullmatch("[0-9]{1,9}", value) and least <= int(value) <= most):
                raise UserError(f"{name} cannot be {value[:40]!a}; give {least} to {most}")
            self._options[name] = int(value)
        elif given == "uci_variant":
            if value.lower() != self._game.variant:
                raise UserError(f"this agent plays only the variant {self._game.variant}")
        elif given != "ponder":
            raise UserError(f"there is no option {parts[1][:40]!a}; `uci` lists the options")

    def _new_game(self, _: list[str]) -> None:
        self._tell_search(Search.finish)
        self._mind.new_game()
        self._position(["startpos"])

    def _position(self, words: list[str]) -> None:
        # After a mistake `go` has no move, since one for an earlier position would mislead.
        self._has_position = False
        split = words.index("moves") if "moves" in words else len(words)
        start, moves = words[:split], words[split + 1 :]
        if "fen" in start:
            fen = " ".join(start[start.index("fen") + 1 :][:6])
        elif "startpos" in start:
            fen = self._game.first_fen
        else:
            raise UserError("position needs startpos or a FEN; write: position fen FEN moves ...")
        if fen != self._fen or not self._states:
            self._states = [self._game.playable(self._game.state_of(fen))]
            self._fen, self._moves = fen, []
        shared = sum(itertools.takewhile(bool, map(str.__eq__, self._moves, moves)))
        del self._moves[shared:], self._states[shared + 1 :]
        for move in moves[shared:]:
            state = self._states[-1]
            reached = self._game.after(state, self._game.action_of(state, move))
            self._states.append(self._game.playable(reached))
            self._moves.append(move)
        self._has_position = True

    def _go(self, words: list[str]) -> None:
        console = self._console
        if self._search is not None and self._search.is_running:
            self._search.finish()
            console.asked_at = console.now()
        if not self._has_position:
            console.write(info_string("the last position was invalid; send another"))
            console.write("bestmove 0000")
            return
        if not self._states:
            self._position(["startpos"])
        go, state = Go.parse(words), self._states[-1]
        console.write(*map(info_string, go.faults))
        limits = [go.simulations, None if go.infinite else self._options["Simulations"]]
        allowance = go.allowance(int(state.player), self._options["Move Overhead"] / 1000)
        self._search = Search(
            game=self._game,
            mind=self._mind,
            console=console,
            state=state,
            go=go,
            simulations=min(filter(None, limits), default=None),
            allowance=self._mind.capped(allowance),
            allowed=self._allowed(state, go.search_moves),
            lines=self._options["MultiPV"],
        )

    def _allowed(self, state: State, moves: list[str]) -> np.ndarray | None:
        """Returns the legal moves of `searchmoves` as a mask, or `None` if it lists none."""
        allowed = np.zeros(self._game.num_actions, bool)
        for move in moves:
            try:
                allowed[self._game.action_of(state, move)] = True
            except UserError as error:
                self._console.write(info_string(str(error)))
        return allowed if allowed.any() else None
