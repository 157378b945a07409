"""The extensions of GTP by which Sabaki, Lizzie and GoGui show what an engine thinks."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxzero.agents.thinking import Thought
from jaxzero.engines.server.board import Board
from jaxzero.engines.server.clocks import Allowance
from jaxzero.engines.server.gtp_syntax import (
    COLOURS,
    SYNTAX_ERROR,
    Handler,
    is_int,
    parse_colour,
    parse_int,
    parse_vertex,
)
from jaxzero.envs.base import moves_left
from jaxzero.errors import UserError
from jaxzero.games.playouts import expected_owners

if TYPE_CHECKING:
    from jaxzero.engines.server.gtp import GtpServer

GOGUI_MENU = {
    "jaxzero-win_chances": "pspairs/Win Chances",
    "jaxzero-policy": "pspairs/Policy",
    "jaxzero-variation": "var/Best Variation",
    "jaxzero-ownership": "dboard/Ownership",
    "final_status_list dead": "plist/Dead Stones",
    "final_score": "string/Final Score",
}
"""The type and the label of each command in GoGui's window of analyze commands."""
ONLY_IN_GO = ("jaxzero-ownership", "final_status_list dead")


@dataclasses.dataclass
class Request:
    """The arguments of `lz-analyze` and `lz-genmove_analyze`."""

    colour: int
    allowed: np.ndarray
    """The moves to choose among, bool `[A]`."""
    interval: float = 0
    """The least time between two lines, in seconds."""
    most_moves: int | None = None


def parse_request(board: Board, arguments: Sequence[str]) -> Request:
    """Reads `[COLOUR] [CENTISECONDS]`, and then any of Leela Zero's keys with their values."""
    words = [word.lower() for word in arguments]
    colour = COLOURS[words.pop(0)] if words and words[0] in COLOURS else board.player
    request = Request(colour, np.ones(board.game.env.num_actions, bool))
    while words:
        match words:
            case ["interval", number, *words]:
                request.interval = parse_int(number) / 100
            case ["maxmoves", number, *words]:
                request.most_moves = max(parse_int(number), 1)
            case ["minmoves", number, *words]:
                parse_int(number)  # Only the moves that were searched have values to show.
            case [("allow" | "avoid") as key, player, vertices, depth, *words]:
                listed = _listed_moves(board, vertices)
                if parse_colour(player) == colour and parse_int(depth):
                    request.allowed &= listed if key == "allow" else ~listed
            case [number, *rest] if is_int(number):
                request.interval, words = int(number) / 100, rest
            case _:
                raise UserError(SYNTAX_ERROR)
    return request


def _listed_moves(board: Board, vertices: str) -> np.ndarray:
    game = board.game
    named = [each for each in vertices.split(",") if each != "resign"]
    actions = [parse_vertex(game, vertex, SYNTAX_ERROR) for vertex in named]
    numbers = [game.size**2 if action is None else action for action in actions]
    return np.isin(np.arange(game.env.num_actions), numbers)


class Analyst:
    """The commands that show a server's opinions and its game's rules."""

    def __init__(self, server: GtpServer) -> None:
        self._server = server

    @property
    def handlers(self) -> dict[str, Handler]:
        """The commands, by their names."""
        server = self._server
        is_go = server.board.game.kind == "go"
        menu = [
            f"{entry}/{command}"
            for command, entry in GOGUI_MENU.items()
            if is_go or command not in ONLY_IN_GO
        ]
        return {
            "lz-analyze": self._analyze,
            "lz-genmove_analyze": self._genmove_analyze,
            "gogui-analyze_commands": lambda: "\n".join(menu),
            "jaxzero-win_chances": self._win_chances,
            "jaxzero-policy": self._policy,
            "jaxzero-variation": self._variation,
            **({"jaxzero-ownership": self._ownership} if is_go else {}),
            "gogui-rules_game_id": lambda: server.board.game.kind.capitalize(),
            "gogui-rules_board_size": lambda: str(server.board.game.size),
            "gogui-rules_side_to_move": lambda: ("black", "white")[server.board.player],
            "gogui-rules_legal_moves": self._legal_moves,
            "gogui-rules_board": self._rules_board,
            "gogui-rules_final_result": self._final_result,
        }

    def _analyze(self, *arguments: str) -> None:
        server = self._server
        request = parse_request(server.board, arguments)
        state = server.board.state_for(request.colour)
        server.response.begin()
        if np.any(moves_left(state) & request.allowed):
            thought = server.mind.think(
                state,
                moves=server.board.moves,
                allowance=Allowance(math.inf),
                allowed=request.allowed,
                should_stop=server.console.has_input,
                report=self._reporter(request),
            )
            self._stream(request, thought)
        server.console.wait_for_input()

    def _genmove_analyze(self, *arguments: str) -> str:
        server = self._server
        request = parse_request(server.board, arguments)
        thought = server.think(request.colour, request.allowed, self._reporter(request))
        server.response.begin()
        if thought is not None:
            self._stream(request, thought)
        return f"play {server.play_own_move(request.colour, thought)}"

    def _reporter(self, request: Request) -> Callable[[Thought], None]:
        """Returns a function that shows thoughts, but no more often than the request asks."""
        now = self._server.console.now
        shown_at = now()

        def report(thought: Thought) -> None:
            nonlocal shown_at
            if now() - shown_at >= request.interval:
                shown_at = now()
                self._stream(request, thought)

        return report

    def _stream(self, request: Request, thought: Thought) -> None:
        """Sends a line in Leela Zero's format, whose probabilities are in ten thousandths."""
        name, win_chance = self._server.board.game.vertex_of, self._server.mind.win_chance
        entries = [
            f"info move {name(each.action)} visits {each.visits} "
            f"winrate {round(10_000 * win_chance(each.value))} prior {round(10_000 * each.prior)} "
            f"order {order} pv {' '.join(map(name, each.variation))}"
            for order, each in enumerate(thought.candidates[: request.most_moves])
        ]
        self._server.response.stream(" ".join(entries))

    def _thought(self) -> Thought:
        if (thought := self._server.think(self._server.board.player)) is None:
            raise UserError("the game is over")
        return thought

    def _percentages(self, shares: dict[int, float]) -> str:
        game = self._server.board.game
        cells = (action for action in shares if action != game.pass_action)
        return " ".join(f"{game.vertex_of(cell)} {100 * shares[cell]:.0f}" for cell in cells)

    def _win_chances(self) -> str:
        candidates, win_chance = self._thought().candidates, self._server.mind.win_chance
        return self._percentages({each.action: win_chance(each.value) for each in candidates})

    def _policy(self) -> str:
        shares = enumerate(self._thought().policy.tolist())
        return self._percentages({action: share for action, share in shares if share >= 0.005})

    def _variation(self) -> str:
        variation = self._thought().candidates[0].variation
        return " ".join(map(self._server.board.game.vertex_of, variation))

    def _ownership(self) -> str:
        owners = expected_owners(self._server.board.game, self._server.board.stones)
        return "\n".join(" ".join(f"{owner:.2f}" for owner in row) for row in owners)

    def _legal_moves(self) -> str:
        board = self._server.board
        return board.vertices(moves_left(board.states[-1]))

    def _rules_board(self) -> str:
        # GoGui draws row 1 at the bottom, also in the games that have it at the top.
        rows = sorted(self._server.board.labelled_rows(), reverse=True)
        return "\n".join(cells for _, cells in rows)

    def _final_result(self) -> str:
        board = self._server.board
        if not board.states[-1].finished:
            return "The game is not over."
        score = self._server.final_score()
        return {"B": f"Black wins: {score}", "W": f"White wins: {score}"}.get(score[0], "A draw.")
