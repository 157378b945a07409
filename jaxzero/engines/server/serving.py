"""Chooses the protocol that suits an agent's game."""

from jaxzero.engines.server.console import Console
from jaxzero.engines.server.gtp import GtpServer
from jaxzero.engines.server.minds import ServedAgent
from jaxzero.engines.server.uci import UciServer
from jaxzero.errors import UserError
from jaxzero.games.chess_notations import chess_game_of
from jaxzero.games.notations import board_game_of


def serve(served: ServedAgent, console: Console) -> None:
    """Answers the commands on `console`, until `quit` or the end of the input.

    Raises:
        UserError: If the agent's game has no protocol.
    """
    if (board_game := board_game_of(served.env)) is not None:
        GtpServer(board_game, served, console).run()
    elif (chess := chess_game_of(served.env)) is None:
        raise UserError(
            f"{served.env.name} cannot be served as an engine; use an agent for jaxzero's own go, "
            "othello, hex or gomoku (GTP), or for pgx:chess or pgx:gardner_chess (UCI)"
        )
    elif served.resign_below:
        raise UserError("UCI has no way to resign; leave out --resign, and let the GUI adjudicate")
    else:
        UciServer(chess, served, console).run()
