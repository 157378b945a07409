"""The board that `play` shows in a notebook. `widget.js` is its other half."""

from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets

from jaxzero.envs.base import moves_left, public_picture
from jaxzero.errors import unknown
from jaxzero.playing.human_game import HumanGame


class Board(anywidget.AnyWidget):
    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _css = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    shown = traitlets.Dict().tag(sync=True)

    def __init__(self, sitting: HumanGame) -> None:
        super().__init__()
        self._sitting = sitting
        self.on_msg(self._clicked)
        self._refresh()

    def move(self, name: str) -> None:
        if (action := self._sitting.understood(str(name))) is None:
            raise unknown("legal move", str(name), self._sitting.moves)
        self._sitting.move(action)
        self._refresh()

    def undo(self) -> None:
        self._refresh("" if self._sitting.undo() else "There is no move to undo.")

    def hint(self) -> None:
        self._refresh(self._sitting.hint)

    def restart(self) -> None:
        self._sitting.restart()
        self._refresh()

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """With a still picture, for readers that run no widgets."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"image/svg+xml": self.shown["drawing"], "text/plain": "<a board>"}, metadata

    def _clicked(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        commands = {"undo": self.undo, "hint": self.hint, "restart": self.restart}
        if "command" in message:
            commands[message["command"]]()
        # A second click may have been meant for a position that is gone.
        elif message["position"] == self.shown["position"]:
            self._sitting.move(message["action"])
            self._refresh()

    def _refresh(self, *more: str) -> None:
        sitting, game = self._sitting, self._sitting.game
        rows = (row for grid in game.env.scene(game.state, sitting.seat) for row in grid.rows)
        on_board = {cell.action for row in rows for cell in row}
        if public_picture(game.env, game.state) is not None:
            on_board.clear()
        colour = f"You are {('red', 'yellow')[sitting.seat]}." * sitting.has_stones
        self.shown = {
            "position": self.shown.get("position", 0) + 1,
            "drawing": game.env.show(game.state, sitting.seat)._repr_svg_(),
            "lines": [colour, sitting.news, sitting.verdict, *more],
            "legal": np.flatnonzero(moves_left(game.state)).tolist(),
            "buttons": [move for move in sitting.moves.items() if move[1] not in on_board],
        }
