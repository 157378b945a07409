"""GTP's commands for time controls."""

import dataclasses

from jaxzero.engines.server.clocks import Allowance, ByoYomiClock
from jaxzero.engines.server.gtp_syntax import (
    SYNTAX_ERROR,
    Handler,
    parse_colour,
    parse_int,
    parse_seconds,
)
from jaxzero.errors import UserError


class TimeControl:
    """Both players' clocks, which the engine keeps itself between the controller's reports."""

    def __init__(self) -> None:
        self._start: ByoYomiClock | None = None
        self._is_untimed = self._counts_periods = False
        self._clocks: dict[int, ByoYomiClock] = {}

    @property
    def handlers(self) -> dict[str, Handler]:
        """The commands, by their names."""
        return {
            "time_settings": self._time_settings,
            "kgs-time_settings": self._kgs_time_settings,
            "time_left": self._time_left,
        }

    @property
    def is_running(self) -> bool:
        """Whether any player has a clock."""
        return self._start is not None or bool(self._clocks)

    def restart(self) -> None:
        """Sets the clocks for a new game."""
        self._clocks.clear()

    def allowance(self, colour: int, moves: float) -> Allowance | None:
        """Returns the time for the first of a player's `moves`, or `None` if there is no limit."""
        clock = self._clocks.get(colour, self._start)
        return None if clock is None else clock.allowance(moves)

    def charge(self, colour: int, seconds: float) -> None:
        """Takes the time of a move off a player's clock."""
        if (clock := self._clocks.get(colour, self._start)) is not None:
            self._clocks[colour] = clock.after_move(seconds)

    def _time_settings(self, main_time: str, period_time: str, period_stones: str) -> None:
        main, period = parse_seconds(main_time), parse_seconds(period_time)
        stones = parse_int(period_stones)
        # A period with no stones is GTP's way to say that there is no limit.
        self._is_untimed = stones == 0 if period else main == 0
        start = ByoYomiClock(main, period, stones if period else 0)
        self._start = None if self._is_untimed else start
        self._counts_periods = False
        self.restart()

    def _kgs_time_settings(self, system: str, *numbers: str) -> None:
        match system.lower(), numbers:
            case "none", ():
                self._time_settings("0", "1", "0")
            case "absolute", (main,):
                self._time_settings(main, "0", "0")
            case "canadian", (main, period, stones):
                self._time_settings(main, period, stones)
            case "byoyomi", (main, period, periods):
                parse_seconds(period)
                self._time_settings(main, period if parse_int(periods) else "0", "1")
                self._counts_periods = True
            case _:
                raise UserError(SYNTAX_ERROR)

    def _time_left(self, colour: str, time: str, stones: str) -> None:
        player, left, count = parse_colour(colour), parse_seconds(time), parse_int(stones)
        if self._is_untimed:
            return
        if self._counts_periods:  # KGS then sends the periods that are left, and not the stones.
            count = min(count, 1)
        clock = self._start or ByoYomiClock(left)
        self._clocks[player] = dataclasses.replace(clock, left=left, stones_left=count)
