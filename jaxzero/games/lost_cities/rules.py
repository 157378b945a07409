"""One round of Reiner Knizia's Lost Cities, for two.

A card's *kind* is 0 for a wager, and otherwise its number less 1. Sets of cards are counts,
uint8 `[colours, kinds]`.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.games.lost_cities.scene import COLOURS, card_name, placings, table
from jaxzero.viz.scene import Scene


class Board(NamedTuple):
    """The first three are `[2, colours, kinds]`, the mover's first."""

    hands: Array
    shown: Array
    """The cards of `hands` that came from a pile, and so are known to both."""
    expeditions: Array
    deck: Array
    piles: Array
    """uint8 `[colours, depth]`: each card's kind plus 1, from the top, and then zeros."""
    barred: Array
    """bool `[colours]`: the pile whose top card the mover has just discarded."""
    mover: Array
    decisions: Array
    """Made so far. Each turn has two, so the mover is to draw when this is odd."""


class View(NamedTuple):
    """An observation in its parts. Each is `[..., colours, n]`; the last two repeat by colour."""

    hand: Array
    my_shown: Array
    their_shown: Array
    mine: Array
    theirs: Array
    piles: Array
    barred: Array
    deck_size: Array
    decisions: Array


@dataclasses.dataclass(frozen=True)
class LostCities(Env):
    """Every move pays what it changes the difference of the scores by.

    Actions `2 * n` and `2 * n + 1` play and discard the card in slot `n` of the hand, sorted by
    colour and kind. The next draws from the deck, and the rest from each pile.
    """

    title: str = "lost-cities"
    colours: int = 5
    highest: int = 10
    wagers: int = 3
    hand_size: int = 8
    cost: int = 20
    """Of opening an expedition, and the bonus for a long one."""
    long_expedition: int = 8
    max_moves: int = 200

    hidden_information = open_moves = True
    max_chance_moves = 1

    def __post_init__(self) -> None:
        most = (self.numbers.sum() - self.cost) * (1 + self.wagers) + self.cost
        derived = {
            "num_actions": 2 * self.hand_size + 1 + self.colours,
            "num_outcomes": self.colours * self.highest,
            "max_return": int(self.colours * (most + self.cost * (1 + self.wagers))),
        }
        vars(self).update(derived)

    @property
    def name(self) -> str:
        return self.title

    @property
    def numbers(self) -> np.ndarray:
        """`[kinds]`: what each kind adds to an expedition."""
        return np.append(0, np.arange(2, self.highest + 1))

    @property
    def copies(self) -> np.ndarray:
        """`[kinds]`: how many of each kind a colour has."""
        return np.where(self.numbers == 0, self.wagers, 1).astype(np.uint8)

    def init(self, key: Array) -> State:
        deck = jnp.tile(self.copies, (self.colours, 1))
        none, piles = jnp.zeros((2, *deck.shape), jnp.uint8), (self.colours, self.copies.sum())
        empty = jnp.zeros(piles, jnp.uint8), jnp.zeros(self.colours, bool)
        return self._position(Board(none, none, none, deck, *empty, jnp.int32(0), jnp.int32(0)))

    def chances(self, state: State) -> Array:
        return state.board.deck.ravel() / jnp.sum(state.board.deck, dtype=jnp.float32)

    def chance_step(self, state: State, outcome: Array) -> State:
        board = state.board
        card = (np.arange(self.num_outcomes) == outcome).reshape(board.deck.shape)
        drawn = board._replace(hands=board.hands + _movers(card), deck=board.deck - card)
        return self._position(_turned(drawn, jnp.bool_(True)))

    def step(self, state: State, action: Array, key: Array) -> State:
        board, kinds = state.board, np.arange(self.highest)
        places, pile = action < 2 * self.hand_size, action - 2 * self.hand_size - 1
        given = np.arange(self.num_outcomes) == self.slots(board.hands[0])[action // 2]
        given = places & given.reshape(board.deck.shape)
        played, discarded = given & (action % 2 == 0), given & (action % 2 == 1)
        source = (np.arange(self.colours) == pile)[:, None]
        taken, barred = source & (board.piles[:, :1] == kinds + 1), discarded.any(axis=1)
        top = jnp.sum(discarded * (kinds + 1), axis=1, keepdims=True, dtype=jnp.uint8)
        piles = jnp.where(barred[:, None], jnp.hstack([top, board.piles[:, :-1]]), board.piles)
        after = board._replace(
            hands=board.hands + _movers(taken) - _movers(given),
            shown=board.shown + _movers(taken) - _movers(given & (board.shown[0] > 0)),
            expeditions=board.expeditions + _movers(played),
            piles=jnp.where(source, jnp.pad(piles[:, 1:], [(0, 0), (0, 1)]), piles),
            barred=barred,
            decisions=board.decisions + 1,
        )
        gain = jnp.sum(self.scores(after.expeditions[0]) - self.scores(board.expeditions[0]))
        rewards = jnp.where(np.arange(2) == board.mover, gain, -gain).astype(jnp.float32)
        return self._position(_turned(after, pile >= 0))._replace(rewards=rewards)

    def observe(self, state: State) -> Array:
        """uint8 `[colours, features]`, which `view` takes apart."""
        board = state.board
        counts = board.barred, board.deck.sum(), board.decisions
        columns = [jnp.broadcast_to(x, self.colours)[:, None].astype(jnp.uint8) for x in counts]
        return jnp.hstack([board.hands[0], *board.shown, *board.expeditions, board.piles, *columns])

    def view(self, observation: Array) -> View:
        widths = [self.highest] * 5 + [int(self.copies.sum()), 1, 1]
        return View(*jnp.split(observation.astype(jnp.int32), np.cumsum(widths), axis=-1))

    def statistics(self, state: State) -> dict[str, Array]:
        board = state.board
        opened = board.expeditions.any(axis=2).sum(axis=1)
        return {"expeditions": jnp.where(board.mover == 0, opened, opened[::-1])}

    def scores(self, expeditions: Array) -> Array:
        """`[...]` from `[..., kinds]`."""
        cards = expeditions.astype(jnp.int32)
        count, profit = cards.sum(axis=-1), jnp.sum(cards * self.numbers, axis=-1) - self.cost
        bonus = self.cost * (count >= self.long_expedition)
        return jnp.where(count > 0, profit * (1 + cards[..., 0]) + bonus, 0)

    def playable(self, expeditions: Array) -> Array:
        """bool `[..., kinds]`: the cards that may go next on `expeditions` `[..., kinds]`."""
        last = jnp.max((expeditions > 0) * self.numbers, axis=-1, keepdims=True)
        return (last < self.numbers) | (last == 0)

    def slots(self, hand: Array) -> Array:
        """`[hand_size]`: where each card of the sorted `hand` lies in a flattened set of cards."""
        within, slot = jnp.cumsum(hand, axis=1, dtype=jnp.int32), np.arange(self.hand_size)[:, None]
        passed = jnp.cumsum(within[:, -1]) <= slot
        colour, rest = passed.sum(axis=1), slot[:, 0] - jnp.sum(passed * within[:, -1], axis=1)
        return colour * self.highest + jnp.sum(within[colour] <= rest[:, None], axis=1)

    def unseen(self, view: View) -> Array:
        """The cards that may be in the deck, or in the other's hand."""
        piled = jnp.sum(view.piles[..., None] == np.arange(self.highest) + 1, axis=-2)
        return self.copies - view.hand - view.their_shown - view.mine - view.theirs - piled

    def scene(self, state: State, seat: int) -> Scene:
        scores = self.scores(state.board.expeditions).sum(axis=1).tolist()
        return table(state.board, seat, scores, deck_action=2 * self.hand_size)

    def move_names(self, state: State) -> Sequence[str]:
        """By card, as a slot's number would give away how the rest of the hand sorts."""
        named = placings(state.board.hands[0])
        return [*named, *self.action_names[len(named) :]]

    @property
    def action_names(self) -> Sequence[str]:
        by_slot = [f"{verb}{slot + 1}" for slot in range(self.hand_size) for verb in "pd"]
        return [*by_slot, "deck", *COLOURS[: self.colours]]

    @property
    def outcome_names(self) -> Sequence[str]:
        return [card_name(*card) for card in np.ndindex(self.colours, self.highest)]

    def _position(self, board: Board) -> State:
        draws = board.decisions % 2 == 1
        plays = self.playable(board.expeditions[0]).ravel()[self.slots(board.hands[0])]
        places = jnp.stack([plays, jnp.ones_like(plays)], axis=1).ravel()
        sources = jnp.append(True, (board.piles[:, 0] > 0) & ~board.barred)
        legal = jnp.append(places & ~draws, sources & draws)
        player = jnp.where(~draws & (board.hands[0].sum() < self.hand_size), CHANCE, board.mover)
        return State(board, player, legal, jnp.zeros(2), ~board.deck.any())


SMALL = LostCities("lost-cities-small", 3, 6, 1, 4, cost=8, long_expedition=4, max_moves=60)


def _movers(cards: Array) -> Array:
    return jnp.stack([cards, jnp.zeros_like(cards)]).astype(jnp.uint8)


def _turned(board: Board, passes: Array) -> Board:
    """`board` from the other player's side, if the turn `passes`."""
    sided: dict[str, Any] = {
        name: jnp.where(passes, x[::-1], x)
        for name, x in board._asdict().items()
        if name in ("hands", "shown", "expeditions")
    }
    return board._replace(mover=board.mover ^ passes, **sided)
