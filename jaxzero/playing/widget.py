"""The clickable board that `play` shows in a notebook. `widget.js` is its browser side."""

import itertools
from pathlib import Path
from typing import Any, TypedDict

import anywidget
import numpy as np
import traitlets

from jaxzero.envs.base import moves_left, public_picture
from jaxzero.errors import unknown
from jaxzero.games.chess_notations import ChessGame, chess_game_of
from jaxzero.playing.human_game import HumanGame
from jaxzero.viz.boards import draw_scene
from jaxzero.viz.scene import SEATS

SEAT_COLOURS = dict(zip(SEATS, ("red", "yellow", "blue", "green", "white", "grey"), strict=True))


class Click(TypedDict, total=False):
    """A message from the browser, which holds either a command, or an action and its position."""

    command: str
    action: int
    position: int


class Board(anywidget.AnyWidget):
    """A widget in which a person plays an agent. Its methods do what the clicks do."""

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _css = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    shown = traitlets.Dict().tag(sync=True)
    """Everything that the browser draws."""

    def __init__(self, human: HumanGame) -> None:
        super().__init__()
        self._human = human
        self.on_msg(self._handle_click)
        self._refresh()

    def move(self, name: str) -> None:
        """Plays the person's move called `name`, and then the agent's reply."""
        if (action := self._human.understood(str(name))) is None:
            raise unknown("legal move", str(name), self._human.moves)
        self._human.move(action)
        self._refresh()

    def undo(self) -> None:
        """Takes back the person's last move and the replies to it."""
        self._refresh("" if self._human.undo() else "There is no move to undo.")

    def hint(self) -> None:
        """Shows the move that the agent would play in the person's place."""
        self._refresh(self._human.hint)

    def restart(self) -> None:
        """Starts a new game."""
        self._human.restart()
        self._refresh()

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, object], dict[str, object]]:
        """Adds a still picture to the output, for notebook viewers that cannot run widgets."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"image/svg+xml": self.shown["drawing"], "text/plain": "<a board>"}, metadata

    def _handle_click(self, widget: object, message: Click, buffers: object) -> None:
        commands = {"undo": self.undo, "hint": self.hint, "restart": self.restart}
        if "command" in message:
            commands[message["command"]]()
        # A quick second click may refer to an earlier position, and is then ignored.
        elif message["position"] == self.shown["position"]:
            self._human.move(message["action"])
            self._refresh()

    def _refresh(self, *extra_lines: str) -> None:
        human, game = self._human, self._human.game
        rows = (row for grid in game.env.scene(game.state, human.seat) for row in grid.rows)
        on_board = {cell.action for row in rows for cell in row}
        if public_picture(game.env, game.state) is not None:
            on_board.clear()
        name = human.colour
        colour = f"You are {SEAT_COLOURS.get(name, name)}." if name else ""
        shown = {
            "position": self.shown.get("position", 0) + 1,
            "drawing": game.env.show(game.state, human.seat)._repr_svg_(),
            "lines": [colour, human.news, human.verdict, *extra_lines],
            "legal": np.flatnonzero(moves_left(game.state)).tolist(),
            "buttons": [
                (name, action) for name, action in human.moves.items() if action not in on_board
            ],
        }
        chess = chess_game_of(game.env)
        self.shown = shown if chess is None else shown | self._with_two_clicks(chess)

    def _with_two_clicks(self, chess: ChessGame) -> dict[str, object]:
        """Returns a board whose cells carry their own numbers, and the two cells of each move."""
        state, seat = self._human.game.state, self._human.seat
        [grid], clicks = chess.scene(state, seat), chess.clicks(state, seat)
        numbers, moves = itertools.count(), self._human.moves
        rows = [[cell._replace(action=next(numbers)) for cell in row] for row in grid.rows]
        return {
            "drawing": draw_scene([grid._replace(rows=rows)])._repr_svg_(),
            "legal": [],
            "buttons": [],
            "paths": [(*clicks[action], name, action) for name, action in moves.items()],
        }
