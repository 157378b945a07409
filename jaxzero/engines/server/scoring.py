"""Judges which stones are dead when a game of Go ends with some still on the board."""

import numpy as np
from scipy import ndimage

from jaxzero.engines.server.board import Board
from jaxzero.games import playouts

DEAD_BELOW = -0.1
"""A chain is dead if its points' mean owner after playouts, from its own side, is below this."""


def dead_stones(board: Board) -> np.ndarray:
    """Returns the dead stones of both colours, bool `[size, size]`. Only Go has any."""
    dead = np.zeros_like(board.stones[0])
    if board.game.kind == "go":
        owners = playouts.expected_owners(board.game, board.stones)
        for stones, sign in zip(board.stones, (1, -1), strict=True):
            for chain in chains_of(stones):
                dead |= chain & (sign * owners[chain].mean() < DEAD_BELOW)
    return dead


def chains_of(stones: np.ndarray) -> list[np.ndarray]:
    """Splits one colour's stones, bool `[size, size]`, into a mask for each chain."""
    labels, count = ndimage.label(stones)
    return [labels == label for label in range(1, count + 1)]


def area_lead(board: Board) -> int:
    """Returns Black's lead in area before komi, once the dead stones have been removed."""
    return playouts.area_lead(board.game, board.stones & ~dead_stones(board))


def cleanup_moves(board: Board, colour: int) -> np.ndarray | None:
    """Returns the moves `[A]` for a player who must capture all dead stones before passing.

    The result is `None`, for any move, if the opponent has no dead stones.
    """
    if not np.any(dead_stones(board) & board.stones[1 - colour]):
        return None
    return playouts.moves_before_passing(board.game, board.state_for(colour))
