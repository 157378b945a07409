"""Liar's Dice for two players, with a single round of bids."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.arguments import require_whole_number
from jaxzero.envs.base import CHANCE, Env, State, win_rewards
from jaxzero.viz.scene import Cell, Scene, cards


class Board(NamedTuple):
    """The dice and the bids, with player 0's first."""

    dice: Array
    """How many of each player's dice show each face, int8 `[2, sides]`."""
    bids: Array
    """The bids that each player has made, bool `[2, num_actions - 1]`."""


@dataclasses.dataclass(frozen=True)
class LiarsDice(Env):
    """Liar's Dice. Each player sees only their own dice, and the highest face is wild.

    A bid such as `2x5` claims that at least two of all the dice show a five. The players take turns
    to bid a higher face or count, until one calls `liar`. The bidder wins if the last bid is true.

    Args:
        dice: The number of dice that each player has, from 1 to 5.
        sides: The number of faces on a die, from 2 to 9.
    """

    dice: int = 1
    sides: int = 6

    name = "liars-dice"
    max_chance_moves = 1
    hidden_information = open_moves = True

    def __post_init__(self) -> None:
        require_whole_number("liars-dice", "dice", self.dice, 1, 5)
        require_whole_number("liars-dice", "sides", self.sides, 2, 9)
        actions = 2 * self.dice * self.sides + 1
        vars(self).update(num_actions=actions, max_moves=actions, num_outcomes=self.sides)

    def init(self, key: Array) -> State:
        bids = self.num_actions - 1
        board = Board(jnp.zeros((2, self.sides), jnp.int8), jnp.zeros((2, bids), bool))
        legal = jnp.arange(self.num_actions) < bids
        return State(board, jnp.int32(CHANCE), legal, jnp.zeros(2), jnp.bool_(False))

    def chances(self, state: State) -> Array:
        return jnp.ones(self.sides) / self.sides

    def chance_step(self, state: State, outcome: Array) -> State:
        rolled = jnp.sum(state.board.dice, dtype=jnp.int32)
        die = jnp.outer(np.arange(2) == rolled // self.dice, np.arange(self.sides) == outcome)
        player = jnp.where(rolled + 1 < 2 * self.dice, state.player, 0)
        return state._replace(
            board=state.board._replace(dice=state.board.dice + die), player=player
        )

    def step(self, state: State, action: Array, key: Array) -> State:
        (dice, bids), actions = state.board, np.arange(self.num_actions)
        showing = dice.sum(axis=0)
        matching = showing + showing[-1] * (np.arange(self.sides) < self.sides - 1)
        is_true = (matching > np.arange(2 * self.dice)[:, None]).ravel()
        bid_holds, calls = jnp.any(is_true & _last_bid(bids)), action == actions[-1]
        rewards = win_rewards(state.player ^ bid_holds, calls)
        bids |= jnp.outer(np.arange(2) == state.player, actions[:-1] == action)
        return State(Board(dice, bids), 1 - state.player, action < actions, rewards, calls)

    def observe(self, state: State) -> Array:
        """Returns bools: the current player's dice, their bids, the opponent's, and the last one.

        The dice are `[dice, sides]`, where row `n` marks the faces that they have more than `n` of.
        """
        mine, theirs = jnp.where(state.player == 1, state.board.bids[::-1], state.board.bids)
        hand = self._hand(state, state.player)
        return jnp.concatenate([hand, mine, theirs, _last_bid(state.board.bids)])

    def observe_all(self, state: State) -> Array:
        """Returns the observation, followed by the opponent's dice."""
        return jnp.append(self.observe(state), self._hand(state, 1 - state.player))

    def scene(self, state: State, seat: int) -> Scene:
        def row(player: int) -> list[Cell]:
            is_seen = player == seat or state.terminated
            return [
                Cell(x, "white") if is_seen else Cell("?", "grey") for x in _faces(state, player)
            ]

        last = [Cell(bid, "yellow") for bid in self._bids(state)[-1:]]
        return [cards("yours", *row(seat)), cards("theirs", *row(1 - seat)), cards("bid", *last)]

    def view_name(self, state: State) -> str:
        """Returns the current player's dice and the bids so far, such as `3:1x2,2x2`."""
        return f"{_faces(state, int(state.player))}:{','.join(self._bids(state))}"

    @property
    def action_names(self) -> Sequence[str]:
        bids = np.ndindex(2 * self.dice, self.sides)
        return [*(f"{count + 1}x{face + 1}" for count, face in bids), "liar"]

    def _hand(self, state: State, player: Array) -> Array:
        return (state.board.dice[player] > np.arange(self.dice)[:, None]).ravel()

    def _bids(self, state: State) -> list[str]:
        names = self.action_names
        return [names[bid] for bid in np.flatnonzero(state.board.bids.any(axis=0)).tolist()]


def _last_bid(bids: Array) -> Array:
    """Returns the highest of both players' `bids` `[2, N]` as a one-hot `[N]`, or all false."""
    numbers = 1 + np.arange(bids.shape[1])
    return numbers == jnp.max(numbers * bids)


def _faces(state: State, player: int) -> str:
    """Returns a player's dice as digits, from the lowest."""
    return "".join(str(face + 1) * int(n) for face, n in enumerate(state.board.dice[player]))
