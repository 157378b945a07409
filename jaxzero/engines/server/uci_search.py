"""One search of a UCI engine: the arguments of `go`, and the `info` lines that report on it."""

import dataclasses
import math
import re
import threading
from collections.abc import Sequence
from typing import Self

import numpy as np

from jaxzero.agents.thinking import Candidate, Thought
from jaxzero.engines.server.clocks import Allowance, fixed_allowance, share_of
from jaxzero.engines.server.console import Console
from jaxzero.engines.server.minds import Mind
from jaxzero.envs.base import State, moves_left
from jaxzero.errors import UserError
from jaxzero.games.chess_notations import ChessGame
from jaxzero.search.config import MAX_SIMULATIONS

NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "movetime", "nodes", "depth", "mate")
KEYWORDS = (*NUMBERS, "searchmoves", "ponder", "infinite")
MOVES_AHEAD = 30
"""The most moves among which the time on a clock is shared."""
DEPTH_ZERO = 4
"""A tree search has no one depth, so depth N stands for `DEPTH_ZERO * 2**N` simulations."""
LONGEST_LINE = 12
"""The most moves of a variation that are shown. Naming each of them takes time from the clock."""
CERTAIN = 0.9999
"""A value at least this large is that of a proven win."""


@dataclasses.dataclass(frozen=True)
class Go:
    """The arguments of `go`."""

    numbers: dict[str, int]
    """The value of each of the `NUMBERS` that was given. Times are in milliseconds."""
    search_moves: list[str]
    ponder: bool
    infinite: bool
    faults: list[str]
    """A message for each argument that could not be read."""

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        """Reads the words after `go`, and ignores those that it does not know."""
        values: dict[str, list[str]] = {}
        current: list[str] = []
        for word in words:
            if word in KEYWORDS:
                current = values[word] = []
            else:
                current.append(word)
        numbers, faults = {}, []
        for name in (name for name in NUMBERS if name in values):
            if values[name] and re.fullmatch("[-+]?[0-9]{1,19}", values[name][0]):
                numbers[name] = max(int(values[name][0]), 0)
            else:
                faults.append(f"{name} needs a whole number, and is ignored")
        moves = values.get("searchmoves", [])
        return cls(numbers, moves, "ponder" in values, "infinite" in values, faults)

    @property
    def simulations(self) -> int | None:
        """The most simulations that `nodes`, `depth` and `mate` allow, if any of them was given."""
        plies = {"depth": 1, "mate": 2}
        depths = [each * self.numbers[name] for name, each in plies.items() if name in self.numbers]
        limits = [DEPTH_ZERO * 2 ** min(depth, 30) for depth in depths]
        limits += [self.numbers["nodes"]] if "nodes" in self.numbers else []
        return min(max(min(limits), 1), MAX_SIMULATIONS) if limits else None

    def allowance(self, player: int, margin: float) -> Allowance | None:
        """Returns the time for this move, or `None` if `player` has no limit on it."""
        numbers, side, limits = self.numbers, "wb"[player], []
        if "movetime" in numbers:
            limits.append(fixed_allowance(numbers["movetime"] / 1000, margin))
        if f"{side}time" in numbers:
            left, increment = numbers[f"{side}time"] / 1000, numbers.get(f"{side}inc", 0) / 1000
            moves = min(numbers.get("movestogo") or MOVES_AHEAD, MOVES_AHEAD)
            limits.append(share_of(left, moves, increment, margin))
        return Allowance(*map(min, zip(*limits, strict=True))) if limits else None


@dataclasses.dataclass
class Search:
    """A search in a thread of its own, which always ends by sending `bestmove`."""

    game: ChessGame
    mind: Mind
    console: Console
    state: State
    go: Go
    simulations: int | None
    allowance: Allowance | None
    allowed: np.ndarray | None
    lines: int
    """How many of the best moves to report (MultiPV)."""

    def __post_init__(self) -> None:
        self._asked_at, self._deadline = self.console.asked_at, math.inf
        self._may_answer, self._has_answered = threading.Event(), False
        if not (self.go.infinite or self.go.ponder):
            self._may_answer.set()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        """Whether `bestmove` is still to be sent."""
        return not self._has_answered

    def ponder_hit(self) -> None:
        """Starts the clock of a search that has been pondering on the opponent's time."""
        if self._may_answer.is_set() or self.go.infinite:
            return
        if self.allowance is not None:
            self._deadline = self.console.asked_at + self.allowance.target
        elif self.simulations is None:
            self._deadline = -math.inf
        self._may_answer.set()

    def stop(self) -> None:
        """Ends the search as soon as possible, and waits for its move."""
        self._deadline = -math.inf
        self._may_answer.set()
        self._thread.join()

    def finish(self) -> None:
        """Waits for the move. It stops only a search that would never end by itself."""
        if self._may_answer.is_set():
            self._thread.join()
        else:
            self.stop()

    def _run(self) -> None:
        answer = "0000"
        try:
            answer = self._choose()
        except UserError as error:
            self.console.write(info_string(str(error)))
        finally:
            self._may_answer.wait()
            self._has_answered = True
            self.console.write(f"bestmove {answer}")

    def _choose(self) -> str:
        if not moves_left(self.state).any():
            is_mated = np.any(self.state.rewards)
            self.console.write(f"info depth 0 score {'mate' if is_mated else 'cp'} 0")
            return "0000"
        is_open_ended = self.go.infinite or self.go.ponder
        thought = self.mind.think(
            self.state,
            moves=self.game.moves_counted(self.state),
            simulations=self.simulations,
            allowance=Allowance(math.inf) if is_open_ended else self.allowance,
            asked_at=self._asked_at,
            allowed=self.allowed,
            should_stop=lambda: self.console.now() >= self._deadline,
            report=self._report,
        )
        names, _ = self._follow(thought.candidates[0].variation[:2])
        return " ponder ".join(names)

    def _report(self, thought: Thought) -> None:
        seconds = max(self.console.now() - self._asked_at, 0.001)
        nodes = max(thought.simulations - thought.inherited, 1)
        depth = max((thought.simulations // DEPTH_ZERO).bit_length() - 1, 1)
        work = f"nodes {nodes} nps {round(nodes / seconds)} time {round(1000 * seconds)}"
        for rank, candidate in enumerate(thought.candidates[: self.lines], 1):
            names, end = self._follow(candidate.variation[:LONGEST_LINE])
            self.console.write(
                f"info depth {depth} seldepth {len(candidate.variation)} multipv {rank} "
                f"score {self._score(candidate, len(names), end)} {work} pv {' '.join(names)}"
            )

    def _follow(self, variation: Sequence[int]) -> tuple[list[str], State]:
        """Returns the names of a variation's moves, and the position at its end."""
        names: list[str] = []
        state = self.state
        for action in variation:
            if not moves_left(state)[action]:  # A learned model may imagine an illegal move.
                break
            names.append(self.game.uci_of(state, action))
            state = self.game.after(state, action)
        return names, state

    def _score(self, candidate: Candidate, plies: int, end: State) -> str:
        result = end.rewards[self.state.player]
        if result and (plies == 1 or result * candidate.value >= CERTAIN):
            return f"mate {int(result) * ((plies + 1) // 2)}"
        # This is the Elo formula, by which a lead of 400 centipawns means odds of ten to one.
        chance = min(max(self.mind.win_chance(candidate.value), 1e-5), 1 - 1e-5)
        return f"cp {round(400 * math.log10(chance / (1 - chance)))}"


def info_string(message: str) -> str:
    """Returns the line that shows a message to the user."""
    return f"info string {' '.join(message.split())}"
