"""Asks an outside engine for its moves in the Universal Chess Interface (UCI)."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from jaxzero.agents.outside import Turn
from jaxzero.engines.client import Client
from jaxzero.engines.process import EngineFaultError, EngineProcess, quoted
from jaxzero.envs.base import State
from jaxzero.errors import UserError, unknown
from jaxzero.games.chess_notations import ChessGame

LIMITS = ("depth", "nodes", "movetime")
USUAL_LIMITS = {"movetime": 100}
"""Every engine obeys a time limit, whereas a depth or a node count may take any time."""
SETTING = re.compile(r"(?:option\.)?([A-Za-z][\w .-]*)=(.*)")
OPTION = re.compile(r"option\s+name\s+(.+?)\s+type\s+(\w+)(.*)")
MAX_OPTIONS = 10_000


@dataclasses.dataclass(frozen=True)
class UciSettings:
    """The search limits and the options that the user wrote after an engine's command."""

    limits: Mapping[str, int]
    options: Mapping[str, str]

    @classmethod
    def split_from(cls, words: Sequence[str]) -> tuple[list[str], Self]:
        """Returns the command in `words`, and the settings in the `NAME=VALUE` words at its end."""
        command, limits, options = list(words), {}, {}
        while len(command) > 1 and (setting := SETTING.fullmatch(command[-1])):
            word, (name, value) = command.pop(), setting.groups()
            if name not in LIMITS or word.startswith("option."):
                options[name] = value
            elif re.fullmatch(r"[1-9][0-9]{0,11}", value):
                limits[name] = int(value)
            else:
                raise UserError(f"{word} is no search limit; give a whole number above 0")
        return command, cls(limits or USUAL_LIMITS, dict(reversed(options.items())))


class Option(NamedTuple):
    """An option that an engine has declared."""

    name: str
    kind: str
    details: str
    """The rest of the declaration, with the default and the range or the choices."""

    def spelling_of(self, value: str) -> str:
        """Returns `value` as the engine spells it. An engine would ignore a wrong one silently."""
        if self.kind == "spin" and (span := re.search(r"min (-?\d+) max (-?\d+)", self.details)):
            low, high = map(int, span.groups())
            if not (re.fullmatch(r"-?[0-9]{1,18}", value) and low <= int(value) <= high):
                raise UserError(
                    f"{self.name} is {value!r}; give a whole number from {low} to {high}"
                )
        if self.kind not in ("check", "combo"):
            return value
        choices = ["true", "false"] if self.kind == "check" else self.details.split(" var ")[1:]
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise unknown(self.name, value, choices)


class UciClient(Client):
    """A connection to an engine that plays chess or a variant of it."""

    advice = "check that the command starts a UCI engine, and write settings as in depth=1 Hash=64"

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        timeout: float,
        game: ChessGame,
        settings: UciSettings,
    ) -> None:
        super().__init__(name, command, timeout)
        self.game, self.settings = game, settings
        self._moves: list[str] = []

    def greet(self, process: EngineProcess) -> None:
        process.send("uci", self.timeout)
        declared = {}
        for count, line in enumerate(_lines_until(process, "uciok")):
            if count > MAX_OPTIONS:
                raise EngineFaultError(f"answered 'uci' with endless lines such as {quoted(line)}")
            if option := OPTION.fullmatch(line):
                declared[_loosely(option[1])] = Option(*option.groups())
        wanted = dict(self.settings.options)
        if (variant := self.game.variant) != "chess":
            offered = declared.get(_loosely("UCI_Variant"))
            if offered is None or variant not in offered.details.split():
                raise EngineFaultError(f"has no UCI_Variant {variant}, as Fairy-Stockfish has")
            wanted["UCI_Variant"] = variant
        for name, value in wanted.items():
            if (known := declared.get(_loosely(name))) is None:
                names = [*LIMITS, *(each.name for each in declared.values())]
                raise unknown(f"setting of {self.name!r}:", name, names)
            line = f"setoption name {known.name} value {known.spelling_of(value)}"
            process.send(line, self.timeout)
        self._wait_until_ready(process)

    def new_game(self, process: EngineProcess) -> None:
        self._moves = []
        process.send("ucinewgame", self.timeout)
        self._wait_until_ready(process)

    def tell(self, process: EngineProcess, turn: Turn) -> None:
        self._moves.append(self.game.uci_of(turn.state, turn.action))

    def ask(self, process: EngineProcess, state: State) -> tuple[int | None, str]:
        # UCI has no command for one more move, and the engine needs them all to see repetitions.
        moves = ["moves", *self._moves] if self._moves else []
        process.send(" ".join(["position", "startpos", *moves]), self.timeout)
        limits = self.settings.limits
        go = " ".join(["go", *(f"{name} {value}" for name, value in limits.items())])
        process.send(go, self.timeout + limits.get("movetime", 0) / 1000)
        while (words := process.read_line().split())[:1] != ["bestmove"]:
            pass
        move = "".join(words[1:2])
        self._moves.append(move)
        try:
            return self.game.action_of(state, move), move
        except UserError:
            return None, move

    def _wait_until_ready(self, process: EngineProcess) -> None:
        process.send("isready", self.timeout)
        for _ in _lines_until(process, "readyok"):
            pass


def _lines_until(process: EngineProcess, last: str) -> Iterator[str]:
    """Yields the lines before `last`. UCI says that lines which make no sense are to be ignored."""
    return iter(process.read_line, last)


def _loosely(name: str) -> str:
    """Returns an option's name in a form that lets `skill_level` stand for `Skill Level`."""
    return re.sub(r"[ _-]", "", name).lower()
