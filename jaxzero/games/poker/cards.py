"""Helpers for Kuhn and Leduc poker, which keep their cards and moves in arrays of fixed length."""

from collections.abc import Collection

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State
from jaxzero.viz.scene import Cell, Grid, cards

RANKS = "JQK"
NONE = -1
"""The placeholder for a card that has not been dealt, or a move that has not been made."""


def append_to(places: Array, value: Array) -> Array:
    """Returns `places` with its first `NONE` replaced by `value`."""
    first = np.arange(len(places)) == jnp.sum(places != NONE)
    return jnp.where(first, value, places).astype(places.dtype)


def spell_moves(env: Env, moves: np.ndarray) -> str:
    """Returns the moves that have been made, as a string of their names such as `pb`."""
    return "".join(env.action_names[move] for move in moves if move != NONE)


def card_cell(env: Env, rank: int, *, seen: bool = True) -> Cell:
    """Returns the cell that shows a card, face down unless it is `seen`."""
    if rank == NONE:
        return Cell()
    return Cell(env.outcome_names[rank], "white") if seen else Cell("?", "grey")


def hand_grids(env: Env, state: State, seat: int, folded: Collection[int]) -> list[Grid]:
    """Returns grids that show the cards. An opponent's is face up only if it is in a showdown."""
    dealt, players = state.board[0], env.num_players
    showdown = bool(state.terminated) and len(folded) < players - 1
    theirs = [
        card_cell(env, dealt[other], seen=showdown and other not in folded)
        for other in np.roll(np.arange(players), -seat)[1:]
    ]
    return [cards("yours", card_cell(env, dealt[seat])), cards("theirs", *theirs)]
