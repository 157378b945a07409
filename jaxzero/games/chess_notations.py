"""Tells protocols and record formats whether a game is chess, and how its moves are written."""

from jaxzero.envs.base import Env
from jaxzero.games.chess.game import ChessGame
from jaxzero.games.chess.moves import SIGNS, WRITTEN_MOVE

__all__ = ["SIGNS", "WRITTEN_MOVE", "ChessGame", "chess_game_of"]


def chess_game_of(env: Env) -> ChessGame | None:
    """Returns the game with its FEN, SAN and UCI notations, or `None` if it is no kind of chess."""
    return env if isinstance(env, ChessGame) else None
