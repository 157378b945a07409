"""What Kuhn and Leduc poker share. Their cards and moves are lists of fixed length."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State
from jaxzero.viz.scene import Cell, Grid, cards

RANKS = "JQK"
NONE = -1
"""A card or a move that is still to come."""


def filled(places: Array, value: Array) -> Array:
    """`places`, with `value` in the first that is `NONE`."""
    first = np.arange(len(places)) == jnp.sum(places != NONE)
    return jnp.where(first, value, places).astype(places.dtype)


def spelt(env: Env, moves: np.ndarray) -> str:
    return "".join(env.action_names[move] for move in moves if move != NONE)


def card(rank: int, *, seen: bool = True) -> Cell:
    if rank == NONE:
        return Cell()
    return Cell(RANKS[rank], "white") if seen else Cell("?", "grey")


def hands(state: State, seat: int, *, folded: bool) -> list[Grid]:
    """Both players' cards. The other's is turned up only in a showdown."""
    dealt, showdown = state.board[0], bool(state.terminated) and not folded
    return [
        cards("yours", card(dealt[seat])),
        cards("theirs", card(dealt[1 - seat], seen=showdown)),
    ]
