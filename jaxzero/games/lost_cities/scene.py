"""Lost Cities as a player sees it. Boards and sets of cards are on the host."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxzero.viz.scene import Cell, Grid, Scene, cards

COLOURS = "YBWGR"
SHADES = ("yellow", "blue", "white", "green", "red")


def card_name(colour: int, kind: int) -> str:
    return f"{COLOURS[colour]}{kind + 1 if kind else 'x'}"


def placings(hand: Any) -> list[str]:
    """Playing and discarding each card of `hand`, as in `pY7` and `dY7`."""
    return [verb + cell.text for cell in _laid_out(hand) for verb in "pd"]


def table(board: Any, seat: int, scores: Sequence[int], deck_action: int) -> Scene:
    """`scores` are the mover's and then the other's, as the board's own pairs are."""
    mine, theirs = (0, 1) if seat == board.mover else (1, 0)
    hand, known = _laid_out(board.hands[mine]), _laid_out(board.shown[theirs])
    if mine == 0:
        hand = [cell._replace(action=2 * slot) for slot, cell in enumerate(hand)]
    unknown = [Cell("?", "grey")] * (int(board.hands[theirs].sum()) - len(known))
    piles = [_pile(*each, deck_action + 1 + each[0]) for each in enumerate(board.piles)]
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


def _laid_out(counts: np.ndarray) -> list[Cell]:
    return [_card(*card) for card in np.argwhere(counts).repeat(counts[counts > 0], axis=0)]


def _pile(colour: int, pile: np.ndarray, action: int) -> list[Cell]:
    return [_card(colour, int(kind) - 1, action) for kind in pile if kind] or [Cell()]


def _expeditions(title: str, counts: np.ndarray) -> Grid:
    played = _laid_out(counts)
    rows = [[cell for cell in played if cell.colour == shade] for shade in SHADES[: len(counts)]]
    return Grid([row or [Cell()] for row in rows], title, cards=True)
