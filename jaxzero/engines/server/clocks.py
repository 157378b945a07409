"""Decides how much of the time on a game's clock one move may take."""

import dataclasses
import math
from typing import NamedTuple, Self

MARGIN = 0.1
"""The seconds that each move keeps back, for the end of its search and the controller's delays."""
LARGEST_SHARE = 0.8
"""The largest share of the time in hand that one move may take."""


class Allowance(NamedTuple):
    """The seconds that one move may take, counted from the controller's request."""

    target: float
    """How long to think."""
    limit: float = math.inf
    """The most that the clock can spare, for an agent whose search cannot be interrupted."""


def fixed_allowance(seconds: float, margin: float = MARGIN) -> Allowance:
    """Returns the allowance of a move that should be answered within `seconds`."""
    return Allowance(seconds - min(margin, seconds / 2))


def share_of(left: float, moves: float, increment: float = 0, margin: float = MARGIN) -> Allowance:
    """Returns the allowance of one move.

    Args:
        left: The seconds on the clock.
        moves: How many moves those seconds must last for, including this one.
        increment: The seconds that are added after each move.
        margin: The seconds to keep back.
    """
    share, most = left / moves + increment, LARGEST_SHARE * left
    target, limit = (max(min(seconds, most) - margin, 0) for seconds in (share, 2 * share))
    return Allowance(target, limit)


@dataclasses.dataclass(frozen=True)
class ByoYomiClock:
    """One player's clock: main time, and then periods that must each last for some stones.

    That is Canadian byo-yomi. With no periods it is absolute time. Japanese byo-yomi is kept as
    periods of one stone, so that none of its periods is ever used up.
    """

    left: float
    """The seconds left of the main time or, in overtime, of the present period."""
    period: float = 0
    """The length of a period, in seconds."""
    period_stones: int = 0
    """The stones to play in each period, or 0 if there is no overtime."""
    stones_left: int = 0
    """The stones still to play in the present period, or 0 during the main time."""

    def allowance(self, moves: float) -> Allowance:
        """Returns the allowance of the next move, if the player has about `moves` more to make."""
        if self.stones_left:
            return share_of(self.left, self.stones_left)
        if not self.period_stones:
            return share_of(self.left, moves)
        main, overtime = self.left / moves, share_of(self.period, self.period_stones)
        return Allowance(main + overtime.target, self.left + overtime.limit)

    def after_move(self, seconds: float) -> Self:
        """Returns the clock after a move that took `seconds`. A controller need not report it."""
        left, stones = self.left - seconds, self.stones_left
        if not stones and left < 0 and self.period_stones:
            left, stones = left + self.period, self.period_stones
        if stones == 1 and self.period_stones:
            return dataclasses.replace(self, left=self.period, stones_left=self.period_stones)
        return dataclasses.replace(self, left=max(left, 0), stones_left=max(stones - 1, 0))
