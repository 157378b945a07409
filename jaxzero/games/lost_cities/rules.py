"""One round of Reiner Knizia's Lost Cities, for two players.

A card's *kind* is 0 for a wager, and otherwise its number minus 1. A set of cards is an array of
counts, uint8 `[colours, kinds]`.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.arguments import require_whole_number
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.errors import UserError
from jaxzero.games.lost_cities.scene import COLOURS, card_name, placing_names, table_scene
from jaxzero.viz.scene import Scene

LIMITS = {
    "colours": (1, len(COLOURS)),
    "highest": (2, 15),
    "wagers": (1, 5),
    "hand_size": (1, 16),
    "cost": (1, 100),
    "long_expedition": (1, 20),
    "max_moves": (2, 255),  # An observation holds the number of moves in one byte.
}
"""The smallest and the largest value of each argument."""

SMALL_RULES = {
    "colours": 3,
    "highest": 6,
    "wagers": 1,
    "hand_size": 4,
    "cost": 8,
    "long_expedition": 4,
    "max_moves": 60,
}
"""The arguments of `lost-cities-small`."""


class Board(NamedTuple):
    """Where every card is. A pair `[2, colours, kinds]` has the current player's cards first."""

    hands: Array
    """The pair of hands."""
    shown: Array
    """The cards of `hands` that were drawn from a discard pile, and so are known to both."""
    expeditions: Array
    """The pair of sets of cards that have been played."""
    deck: Array
    """The set of cards that are still to be drawn. It has no order."""
    piles: Array
    """The discard piles from the top, uint8 `[colours, depth]`: each kind plus 1, then zeros."""
    barred: Array
    """The pile that was just discarded to, and so may not be drawn from, bool `[colours]`."""
    mover: Array
    """The player whose turn it is, even while chance deals them a card."""
    decisions: Array
    """The number of moves so far. A turn has two, so the player is to draw when this is odd."""


class View(NamedTuple):
    """The parts of an observation, each `[..., colours, n]`. The last two repeat in each colour."""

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
    """Lost Cities. The reward for a move is the change in the difference between the scores.

    Actions `2 * n` and `2 * n + 1` play and discard the card in slot `n` of the hand, which is
    sorted by colour and kind. The next action draws from the deck, and the rest from each pile.
    `LIMITS` has the range of each argument, and the deck must outlast the deal.

    Args:
        colours: The number of colours.
        highest: The highest number on a card. Each colour has one card of each number from 2.
        wagers: The number of wager cards in each colour.
        hand_size: The number of cards in a hand.
        cost: The cost of opening an expedition, which is also the bonus for a long one.
        long_expedition: The number of cards that earns that bonus.
        max_moves: The move limit. Placing a card and drawing one are a move each.
    """

    colours: int = 5
    highest: int = 10
    wagers: int = 3
    hand_size: int = 8
    cost: int = 20
    long_expedition: int = 8
    max_moves: int = 200

    name = "lost-cities"
    hidden_information = open_moves = True
    max_chance_moves = 1

    def __post_init__(self) -> None:
        for argument, (least, most) in LIMITS.items():
            require_whole_number("lost-cities", argument, getattr(self, argument), least, most)
        if (cards := self.colours * int(self.copies.sum())) <= 2 * self.hand_size:
            raise UserError(
                f"lost-cities cannot deal two hands of {self.hand_size} from {cards} cards and "
                "leave a deck; lower hand_size, or raise colours, highest or wagers"
            )
        points = self.numbers.sum()
        best = max((points - self.cost) * (1 + self.wagers) + self.cost, points)
        derived = {
            "num_actions": 2 * self.hand_size + 1 + self.colours,
            "num_outcomes": self.colours * self.highest,
            "max_return": int(self.colours * (best + self.cost * (1 + self.wagers))),
        }
        vars(self).update(derived)

    @property
    def numbers(self) -> np.ndarray:
        """The points that each kind of card adds to an expedition, `[kinds]`."""
        return np.append(0, np.arange(2, self.highest + 1))

    @property
    def copies(self) -> np.ndarray:
        """The number of cards of each kind in one colour, `[kinds]`."""
        return np.where(self.numbers == 0, self.wagers, 1).astype(np.uint8)

    def init(self, key: Array) -> State:
        deck = jnp.tile(self.copies, (self.colours, 1))
        no_cards = jnp.zeros((2, *deck.shape), jnp.uint8)
        board = Board(
            hands=no_cards,
            shown=no_cards,
            expeditions=no_cards,
            deck=deck,
            piles=jnp.zeros((self.colours, self.copies.sum()), jnp.uint8),
            barred=jnp.zeros(self.colours, bool),
            mover=jnp.int32(0),
            decisions=jnp.int32(0),
        )
        return self._make_state(board)

    def chances(self, state: State) -> Array:
        return state.board.deck.ravel() / jnp.sum(state.board.deck, dtype=jnp.float32)

    def chance_step(self, state: State, outcome: Array) -> State:
        board = state.board
        card = (np.arange(self.num_outcomes) == outcome).reshape(board.deck.shape)
        drawn = board._replace(hands=board.hands + _for_mover(card), deck=board.deck - card)
        return self._make_state(_pass_turn(drawn, jnp.bool_(True)))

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
            hands=board.hands + _for_mover(taken) - _for_mover(given),
            shown=board.shown + _for_mover(taken) - _for_mover(given & (board.shown[0] > 0)),
            expeditions=board.expeditions + _for_mover(played),
            piles=jnp.where(source, jnp.pad(piles[:, 1:], [(0, 0), (0, 1)]), piles),
            barred=barred,
            decisions=board.decisions + 1,
        )
        gain = jnp.sum(self.scores(after.expeditions[0]) - self.scores(board.expeditions[0]))
        rewards = jnp.where(np.arange(2) == board.mover, gain, -gain).astype(jnp.float32)
        return self._make_state(_pass_turn(after, pile >= 0))._replace(rewards=rewards)

    def observe(self, state: State) -> Array:
        """Returns uint8 `[colours, features]`, which `view` splits into its parts."""
        board = state.board
        counts = board.barred, board.deck.sum(), board.decisions
        columns = [jnp.broadcast_to(x, self.colours)[:, None].astype(jnp.uint8) for x in counts]
        return jnp.hstack([board.hands[0], *board.shown, *board.expeditions, board.piles, *columns])

    def observe_all(self, state: State) -> Array:
        """Returns the observation that the current player would have if both hands were shown."""
        return self.observe(state._replace(board=state.board._replace(shown=state.board.hands)))

    def view(self, observation: Array) -> View:
        """Splits observations `[..., colours, features]` into their named parts."""
        widths = [self.highest] * 5 + [int(self.copies.sum()), 1, 1]
        return View(*jnp.split(observation.astype(jnp.int32), np.cumsum(widths), axis=-1))

    def statistics(self, state: State) -> dict[str, Array]:
        board = state.board
        opened = board.expeditions.any(axis=2).sum(axis=1)
        return {"expeditions": jnp.where(board.mover == 0, opened, opened[::-1])}

    def scores(self, expeditions: Array) -> Array:
        """Returns the score `[...]` of each expedition, from its cards `[..., kinds]`."""
        cards = expeditions.astype(jnp.int32)
        count, profit = cards.sum(axis=-1), jnp.sum(cards * self.numbers, axis=-1) - self.cost
        bonus = self.cost * (count >= self.long_expedition)
        return jnp.where(count > 0, profit * (1 + cards[..., 0]) + bonus, 0)

    def playable(self, expeditions: Array) -> Array:
        """Returns the cards that may be played next on each expedition, bool `[..., kinds]`."""
        last = jnp.max((expeditions > 0) * self.numbers, axis=-1, keepdims=True)
        return (last < self.numbers) | (last == 0)

    def slots(self, hand: Array) -> Array:
        """Returns the index of each card of the sorted `hand` in a flattened set, `[hand_size]`."""
        within, slot = jnp.cumsum(hand, axis=1, dtype=jnp.int32), np.arange(self.hand_size)[:, None]
        passed = jnp.cumsum(within[:, -1]) <= slot
        colour, rest = passed.sum(axis=1), slot[:, 0] - jnp.sum(passed * within[:, -1], axis=1)
        return colour * self.highest + jnp.sum(within[colour] <= rest[:, None], axis=1)

    def unseen(self, view: View) -> Array:
        """Returns the set of cards that may be in the deck, or hidden in the opponent's hand."""
        piled = jnp.sum(view.piles[..., None] == np.arange(self.highest) + 1, axis=-2)
        return self.copies - view.hand - view.their_shown - view.mine - view.theirs - piled

    def scene(self, state: State, seat: int) -> Scene:
        scores = self.scores(state.board.expeditions).sum(axis=1).tolist()
        return table_scene(state.board, seat, scores, deck_action=2 * self.hand_size)

    def move_names(self, state: State) -> Sequence[str]:
        """Names moves by their card, since a slot's number would reveal how the hand is sorted."""
        named = placing_names(state.board.hands[0])
        return [*named, *self.action_names[len(named) :]]

    @property
    def action_names(self) -> Sequence[str]:
        by_slot = [f"{verb}{slot + 1}" for slot in range(self.hand_size) for verb in "pd"]
        return [*by_slot, "deck", *COLOURS[: self.colours]]

    @property
    def outcome_names(self) -> Sequence[str]:
        return [card_name(*card) for card in np.ndindex(self.colours, self.highest)]

    def _make_state(self, board: Board) -> State:
        draws = board.decisions % 2 == 1
        plays = self.playable(board.expeditions[0]).ravel()[self.slots(board.hands[0])]
        places = jnp.stack([plays, jnp.ones_like(plays)], axis=1).ravel()
        sources = jnp.append(True, (board.piles[:, 0] > 0) & ~board.barred)
        legal = jnp.append(places & ~draws, sources & draws)
        player = jnp.where(~draws & (board.hands[0].sum() < self.hand_size), CHANCE, board.mover)
        return State(board, player, legal, jnp.zeros(2), ~board.deck.any())


def _for_mover(cards: Array) -> Array:
    """Returns a pair of sets, with `cards` for the current player and none for the opponent."""
    return jnp.stack([cards, jnp.zeros_like(cards)]).astype(jnp.uint8)


def _pass_turn(board: Board, passes: Array) -> Board:
    """Returns `board` from the opponent's side if `passes` is true, and otherwise unchanged."""
    pairs = {
        name: jnp.where(passes, x[::-1], x)
        for name, x in board._asdict().items()
        if name in ("hands", "shown", "expeditions")
    }
    return board._replace(mover=board.mover ^ passes, **pairs)
