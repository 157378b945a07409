"""The end of a turn in games such as tic-tac-toe, where two players take turns to place a piece."""

import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import State, win_rewards


def after_placing(player: Array, mine: Array, theirs: Array, legal: Array, won: Array) -> State:
    """Returns the state in which the opponent is to move, with the opponent's pieces first.

    The game is over if `player` has won, or if no legal action is left.

    Args:
        player: The player who has just placed a piece.
        mine: That player's pieces, including the new one.
        theirs: The opponent's pieces.
        legal: The opponent's legal actions, bool `[num_actions]`.
        won: Whether the new piece wins the game.
    """
    board = jnp.stack([theirs, mine])
    return State(board, 1 - player, legal, win_rewards(player, won), won | ~legal.any())
