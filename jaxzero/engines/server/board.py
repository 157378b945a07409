"""The board of a GTP engine, on which either colour may play at any time."""

import dataclasses
import functools
from typing import Self

import jax
import numpy as np

from jaxzero.envs.base import State, moves_left
from jaxzero.games.notations import BoardGame
from jaxzero.games.turns import with_player
from jaxzero.records.replay import first_state, state_after

BLACK, WHITE = 0, 1


@dataclasses.dataclass(frozen=True, eq=False)
class Board:
    """A position and those before it. It is immutable, so `undo` goes back to an earlier one."""

    game: BoardGame
    states: tuple[State, ...]
    """The start, and the position after each move, on the host."""

    @classmethod
    def starting(cls, game: BoardGame, state: State | None = None) -> Self:
        """Returns a board with no moves, at `state` or by default at the game's usual start."""
        return cls(game, (first_state(game.env) if state is None else jax.device_get(state),))

    @property
    def state(self) -> State:
        """The present position. In Go, two passes leave it open for more moves."""
        return self.game.resumed(self.states[-1])

    @property
    def moves(self) -> int:
        """The number of moves that have been played."""
        return len(self.states) - 1

    @functools.cached_property
    def stones(self) -> np.ndarray:
        """Black's stones and White's, bool `[2, size, size]`."""
        return np.stack(self.game.stones(self.state))

    @property
    def player(self) -> int:
        """The colour that is expected to move next."""
        return int(self.state.player)

    def state_for(self, colour: int) -> State:
        """Returns the present position with `colour` to move, whoever moved last."""
        return with_player(self.game, self.state, colour)

    def after(self, colour: int, action: int | None) -> Self | None:
        """Returns the board after a move, or `None` if it is illegal. The action `None` passes."""
        state = self.state_for(colour)
        if action is None and state.finished:
            return dataclasses.replace(self, states=(*self.states, state))
        action = self.game.pass_action if action is None else action
        if action is None or not moves_left(state)[action]:
            return None
        reached = state_after(self.game.env, state, action)
        return dataclasses.replace(self, states=(*self.states, reached))

    def undone(self) -> Self:
        """Returns the board as it was before the last move."""
        return dataclasses.replace(self, states=self.states[:-1])

    def vertices(self, cells: np.ndarray) -> str:
        """Returns the names of the true entries in a mask of cells or of actions."""
        return " ".join(self.game.vertex_of(action) for action in np.flatnonzero(cells).tolist())

    def labelled_rows(self) -> list[tuple[int, str]]:
        """Returns each row's number and its cells from the top down. X is Black and O is White."""
        marks = np.select(list(self.stones), ["X", "O"], ".")
        first_cells = range(0, self.game.size**2, self.game.size)
        numbers = [int(self.game.vertex_of(cell)[1:]) for cell in first_cells]
        return [(number, " ".join(row)) for number, row in zip(numbers, marks, strict=True)]

    def diagram(self) -> str:
        """Returns the board as text with its coordinates. Hex's rows are shifted into a rhombus."""
        shift = " " if self.game.kind == "hex" else ""
        letters = " ".join(self.game.vertex_of(cell)[0] for cell in range(self.game.size))
        rows = enumerate(self.labelled_rows())
        lines = [f"{shift * row}{number:2} {cells}" for row, (number, cells) in rows]
        return "\n".join([f"   {letters}", *lines])
