"""Draws Lost Cities as one player sees it. The arrays here are on the host."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jax import Array

from jaxzero.viz.scene import Cell, Grid, Scene, cards

if TYPE_CHECKING:
    from jaxzero.games.lost_cities.rules import Board

COLOURS = "YBWGR"
SHADES = ("yellow", "blue", "white", "green", "red")


def card_name(colour: int, kind: int) -> str:
    """Returns a card's name, such as `Y7`, or `Yx` for a wager."""
    return f"{COLOURS[colour]}{kind + 1 if kind else 'x'}"


def placing_names(hand: Array) -> list[str]:
    """Returns the names for playing and discarding each card of `hand`, such as `pY7` and `dY7`."""
    return [verb + cell.text for cell in _lay_out(hand) for verb in "pd"]


def table_scene(board: "Board", seat: int, scores: Sequence[int], deck_action: int) -> Scene:
    """Returns what the player in `seat` may see of the table.

    Args:
        board: The board of one game.
        seat: The player whose view is shown.
        scores: The current player's score, and then the opponent's.
        deck_action: The action that draws from the deck. The piles' actions follow it.
    """
    mine, theirs = (0, 1) if seat == board.mover else (1, 0)
    hand, known = _lay_out(board.hands[mine]), _lay_out(board.shown[theirs])
    if mine == 0:
        hand = [cell._replace(action=2 * slot) for slot, cell in enumerate(hand)]
    unknown = [Cell("?", "grey")] * (int(board.hands[theirs].sum()) - len(known))
    piles = [
        _pile(colour, pile, deck_action + 1 + colour) for colour, pile in enumerate(board.piles)
    ]
    return [
        cards("their hand", *known, *unknown),
        cards("deck", Cell(str(board.deck.sum()), "grey", deck_action)),
        _expeditions(f"yours: {scores[mine]}", board.expeditions[mine]),
        Grid(piles, "piles, from the top", cards=True),
        _expeditions(f"theirs: {scores[theirs]}", board.expeditions[theirs]),
        cards("your hand", *hand),
    ]


def _card(colour: int, kind: int, action: int | None = None) -> Cell:
    return Cell(card_name(colour, kind), SHADES[colour], action)


def _lay_out(card_set: Array) -> list[Cell]:
    counts = np.asarray(card_set)
    return [_card(*card) for card in np.argwhere(counts).repeat(counts[counts > 0], axis=0)]


def _pile(colour: int, pile: Array, action: int) -> list[Cell]:
    return [_card(colour, int(kind) - 1, action) for kind in pile if kind] or [Cell()]


def _expeditions(title: str, counts: Array) -> Grid:
    played = _lay_out(counts)
    rows = [[cell for cell in played if cell.colour == shade] for shade in SHADES[: len(counts)]]
    return Grid([row or [Cell()] for row in rows], title, cards=True)
