"""Serves an agent for Go, Othello, Hex or Gomoku over the Go Text Protocol (GTP), version 2."""

import dataclasses
import functools
import importlib.metadata
import logging
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jaxzero.agents.thinking import Thought
from jaxzero.engines.server import gtp_analysis, handicaps, scoring
from jaxzero.engines.server.board import BLACK, WHITE, Board
from jaxzero.engines.server.console import Console
from jaxzero.engines.server.gtp_clocks import TimeControl
from jaxzero.engines.server.gtp_syntax import (
    SYNTAX_ERROR,
    Handler,
    Response,
    parse_colour,
    parse_float,
    parse_int,
    parse_vertex,
    words_of,
)
from jaxzero.engines.server.minds import Mind, ServedAgent
from jaxzero.envs.base import moves_left
from jaxzero.errors import UserError
from jaxzero.games.notations import BoardGame, board_game_of
from jaxzero.games.playouts import compile_playouts
from jaxzero.records.files import open_games

CACHED_GAMES = 4
"""How many sizes and komis keep their compiled agents."""
FEWEST_MOVES_AHEAD = 20
"""The time on a clock is always shared among at least this many moves."""
MAX_KOMI = 999.5
"""A larger komi changes no result, since no board has so many points."""
BEFORE_THE_CLOCK = (
    *("boardsize", "clear_board", "komi", "loadsgf", "play"),
    *("time_settings", "kgs-time_settings", "time_left"),
)
"""The commands that compile the agent in a timed game. They are not charged to the clock."""


class GtpServer:
    """An engine that answers the commands on a console.

    Attributes:
        board: The position, and the moves that led to it.
        mind: The agent for that board's size and komi.
        response: The response to the command that is being carried out.
    """

    def __init__(self, game: BoardGame, served: ServedAgent, console: Console) -> None:
        self.served, self.console, self.response = served, console, Response(console)
        self._mind_for = functools.lru_cache(CACHED_GAMES)(
            lambda env: Mind(served, env, console.now)
        )
        self.board, self.mind = Board.starting(game), self._mind_for(game.env)
        self._komi, self._time = game.komi, TimeControl()
        self._prepared: Mind | None = None
        self._handlers = self._list_handlers()

    def run(self) -> None:
        """Answers every command, until `quit` or the end of the input."""
        for line in self.console:
            if not (words := words_of(line)):
                continue
            command_id = words.pop(0) if words[0].isascii() and words[0].isdecimal() else ""
            name, *arguments = words or [""]
            self.response = Response(self.console, command_id)
            if self.response.answer(self._handlers, name, arguments) and name == "quit":
                return

    def think(
        self,
        colour: int,
        allowed: np.ndarray | None = None,
        report: Callable[[Thought], None] | None = None,
    ) -> Thought | None:
        """Returns the agent's choice for `colour` within all its limits, if it has any move."""
        state = self.board.state_for(colour)
        if not (legal := moves_left(state)).any():
            return None
        moves_ahead = max(np.sum(~self.board.stones.any(axis=0)) / 2, FEWEST_MOVES_AHEAD)
        return self.mind.think(
            state,
            moves=self.board.moves,
            simulations=self.served.simulations,
            allowance=self.mind.capped(self._time.allowance(colour, moves_ahead)),
            asked_at=self.console.asked_at,
            allowed=allowed if allowed is not None and np.any(allowed & legal) else None,
            report=report,
        )

    def play_own_move(self, colour: int, thought: Thought | None) -> str:
        """Plays the move of a thought, and returns its name. With no thought, it passes."""
        name = self._name_of(thought)
        if name != "resign":
            self._play(("black", "white")[colour], name)
        self._time.charge(colour, self.console.now() - self.console.asked_at)
        return name

    def final_score(self) -> str:
        """Returns the result, such as `B+2.5`. Go is scored by area, without the dead stones."""
        board = self.board
        if board.game.kind != "go":
            if not board.state.finished:
                raise UserError("cannot score")
            return board.game.score_text(board.state)
        lead = scoring.area_lead(board) - (self._komi or 0)
        return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"

    def _list_handlers(self) -> dict[str, Handler]:
        handlers: dict[str, Handler] = {
            "protocol_version": lambda: "2",
            "name": lambda: "jaxzero",
            "version": lambda: importlib.metadata.version("jaxzero"),
            "known_command": lambda name: str(name in self._handlers).lower(),
            "list_commands": lambda: "\n".join(self._handlers),
            "quit": lambda: None,
            "boardsize": self._boardsize,
            "clear_board": lambda: self._begin(Board.starting(self.board.game)),
            "komi": self._set_komi,
            "play": self._play,
            "genmove": self._genmove,
            "reg_genmove": lambda colour: self._name_of(self.think(parse_colour(colour))),
            "undo": self._undo,
            "showboard": lambda: "\n" + self.board.diagram(),
            "loadsgf": self._loadsgf,
            "final_score": self.final_score,
            "final_status_list": self._final_status_list,
            **self._time.handlers,
            **gtp_analysis.Analyst(self).handlers,
        }
        if self.board.game.kind == "go":
            handlers |= {
                "fixed_handicap": self._fixed_handicap,
                "place_free_handicap": self._place_free_handicap,
                "set_free_handicap": self._set_free_handicap,
                "kgs-genmove_cleanup": self._genmove_cleanup,
            }
        return handlers | {name: self._then_prepare(handlers[name]) for name in BEFORE_THE_CLOCK}

    def _then_prepare(self, handler: Handler) -> Handler:
        @functools.wraps(handler)
        def handle(*arguments: str) -> str | None:
            text = handler(*arguments)
            is_timed = self._time.is_running or self.served.seconds is not None
            if is_timed and self._prepared is not self.mind:
                self._prepare()
            return text

        return handle

    def _prepare(self) -> None:
        """Compiles all that a move needs. A fault in the agent is left for `genmove` to report."""
        self._prepared, start = self.mind, Board.starting(self.board.game)
        start.after(WHITE, int(start.state_for(WHITE).legal.argmax()))
        start.game.stones(start.state)
        if start.game.kind == "go":
            compile_playouts(start.game, start.state)
        try:
            self.mind.prepare(start.state)
        except UserError as error:
            logging.getLogger("jaxzero").warning("warning: %s", error)

    def _begin(self, board: Board) -> None:
        """Starts a new game. If the agent cannot play on that board, nothing changes."""
        self.mind, self.board = self._mind_for(board.game.env), board
        self.mind.new_game()
        self._time.restart()

    def _boardsize(self, size: str, height: str | None = None) -> None:
        # Hex's controllers send the width and the height.
        columns, rows = parse_int(size), parse_int(size if height is None else height)
        try:
            if columns != rows:
                raise UserError(f"a board of {columns}x{rows} is not square")
            self._begin(Board.starting(self.board.game.resized(columns)))
        except UserError as error:
            raise _refusal("unacceptable size", error) from None

    def _set_komi(self, text: str) -> None:
        komi = parse_float(text)
        # Areas are whole numbers, so any fraction of a point decides games just as a half does.
        rounded = (math.floor(komi) + math.ceil(komi)) / 2
        game = self.board.game.resized(komi=min(max(rounded, -MAX_KOMI), MAX_KOMI))
        self.mind, self._komi = self._mind_for(game.env), komi
        self.board = dataclasses.replace(self.board, game=game)

    def _play(self, colour: str, vertex: str) -> None:
        player, action = parse_colour(colour), parse_vertex(self.board.game, vertex, "illegal move")
        if (board := self.board.after(player, action)) is None:
            raise UserError("illegal move")
        self.board = board

    def _genmove(self, colour: str) -> str:
        player = parse_colour(colour)
        return self.play_own_move(player, self.think(player))

    def _genmove_cleanup(self, colour: str) -> str:
        player = parse_colour(colour)
        allowed = scoring.cleanup_moves(self.board, player)
        return self.play_own_move(player, self.think(player, allowed))

    def _name_of(self, thought: Thought | None) -> str:
        if thought is None:
            return "pass"
        return "resign" if self.mind.resigns(thought) else self.board.game.vertex_of(thought.action)

    def _undo(self) -> None:
        if not self.board.moves:
            raise UserError("cannot undo")
        self.board = self.board.undone()

    def _fixed_handicap(self, stones: str) -> str:
        size = self.board.game.size
        count = self._handicap_count(stones, handicaps.most_fixed_stones(size))
        return self._place_handicap(handicaps.fixed_handicap(size, count))

    def _place_free_handicap(self, stones: str) -> str:
        size = self.board.game.size
        count = self._handicap_count(stones, size**2 - 1)
        return self._place_handicap(handicaps.free_handicap(size, count))

    def _set_free_handicap(self, *vertices: str) -> None:
        game = self.board.game
        actions = {parse_vertex(game, vertex, "bad vertex list") for vertex in vertices}
        self._require_empty_board()
        points = [action for action in actions if action is not None]
        if len(points) != len(vertices) or not 2 <= len(points) < game.size**2:
            raise UserError("bad vertex list")
        self._place_handicap(points)

    def _handicap_count(self, stones: str, most: int) -> int:
        count = parse_int(stones)
        self._require_empty_board()
        if not 2 <= count <= most:
            raise UserError("invalid number of stones")
        return count

    def _require_empty_board(self) -> None:
        if self.board.stones.any():
            raise UserError("board not empty")

    def _place_handicap(self, points: list[int]) -> str:
        game = self.board.game
        black = np.isin(np.arange(game.size**2), points).reshape(game.size, game.size)
        self.board = Board.starting(game, game.set_up(black, np.zeros_like(black), WHITE))
        return " ".join(map(game.vertex_of, points))

    def _loadsgf(self, filename: str, move_number: str | None = None) -> None:
        moves = None if move_number is None else max(parse_int(move_number) - 1, 0)
        try:
            board = _read_board(Path(filename), self.board.game.kind, moves)
            self._begin(board)
        except (UserError, OSError) as error:
            raise _refusal("cannot load file", error) from None
        self._komi = board.game.komi

    def _final_status_list(self, status: str) -> str:
        if status.lower() not in ("alive", "dead", "seki"):
            raise UserError(SYNTAX_ERROR)
        if status.lower() == "seki":  # Stones in seki are listed as alive.
            return ""
        listed = scoring.dead_stones(self.board) == (status.lower() == "dead")
        colours = (self.board.stones[colour] & listed for colour in (BLACK, WHITE))
        chains = (chain for stones in colours for chain in scoring.chains_of(stones))
        return "\n".join(map(self.board.vertices, chains))


def _read_board(path: Path, kind: str, moves: int | None) -> Board:
    """Returns the board after some `moves`, or all, of the first game in an SGF file."""
    record = open_games(path, None)[0]
    if (game := board_game_of(record.env)) is None or game.kind != kind:
        raise UserError(f"{path} holds a game of {record.env.name}, and this engine plays {kind}")
    board = Board.starting(game, record.start)
    for action in record.actions[:moves]:
        reached = board.after(board.player, action)
        assert reached is not None
        board = reached
    return board


def _refusal(text: str, cause: Exception) -> UserError:
    """Returns the error whose exact `text` GTP specifies. Its cause goes to standard error."""
    logging.getLogger("jaxzero").warning("%s: %s", text, cause)
    return UserError(text)
