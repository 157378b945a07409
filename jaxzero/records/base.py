"""The record of one game, which every file format is read into and written from."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

from jaxzero.envs.base import Env, State


@dataclasses.dataclass(frozen=True, eq=False)
class GameRecord:
    """The moves of one game, with its players, its result and any comments."""

    env: Env
    """The game that was played."""
    actions: Sequence[int]
    """The moves in order. Where chance was to move, the entry is the number of its outcome."""
    start: State | None = dataclasses.field(default=None, repr=False)
    """The position before the first move, with no batch axis, or `None` for the usual start."""
    players: Sequence[str] = ()
    """The name of the player in each seat. It is empty if the names are not known."""
    result: Sequence[float] | None = None
    """Each player's return, such as `(1, -1)`, or `None` if the game has no known result."""
    ending: str = ""
    """How the game ended if its rules did not end it, such as `resignation` or `move limit`."""
    comments: Mapping[int, str] = dataclasses.field(default_factory=dict)
    """The comments, by the number of moves before them. That at 0 is about the whole game."""
    original: object = dataclasses.field(default=None, repr=False)
    """What else the file held, such as variations and dates, for its format to write back."""

    def with_comments(self, added: Mapping[int, str]) -> Self:
        """Returns the record with more comments, each on a new line after any that is there.

        Args:
            added: The new comments, by the number of moves before them.
        """
        comments = dict(self.comments)
        for number, text in added.items():
            comments[number] = f"{comments[number]}\n{text}" if comments.get(number) else text
        return dataclasses.replace(self, comments=comments)
