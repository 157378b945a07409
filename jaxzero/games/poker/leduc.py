"""Leduc poker (Southey et al., 2005), with cards that have a rank but no suit."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import CHANCE, Env, State, win_rewards
from jaxzero.games.poker.cards import NONE, RANKS, append_to, card_cell, hand_grids, spell_moves
from jaxzero.viz.scene import Cell, Scene, cards

FOLD, CALL, RAISE = 0, 1, 2
MAX_RAISES = 2
"""The most raises in one betting round."""


class Leduc(Env):
    """Leduc poker, with two cards of each of three ranks, and an ante of one chip.

    There are two betting rounds, whose raises are 2 and 4 chips. A pair with the public card wins,
    or else the higher card. The board is a pair: the cards `[3]`, which are each player's and then
    the public one, and each round's moves `[2, 4]`, with `NONE` for those still to come.
    """

    name = "leduc"
    num_actions, num_outcomes, max_moves, max_return = 3, len(RANKS), 8, 13
    max_chance_moves = 1
    hidden_information = open_moves = True
    action_names, outcome_names = ("f", "c", "r"), tuple(RANKS)

    def init(self, key: Array) -> State:
        board = jnp.full(3, NONE, jnp.int8), jnp.full((2, 4), NONE, jnp.int8)
        legal = jnp.arange(3) != FOLD
        return State(board, jnp.int32(CHANCE), legal, jnp.zeros(2), jnp.bool_(False))

    def chances(self, state: State) -> Array:
        left = 2 - jnp.sum(state.board[0][:, None] == np.arange(len(RANKS)), axis=0)
        return left / left.sum()

    def chance_step(self, state: State, outcome: Array) -> State:
        cards, moves = append_to(state.board[0], outcome), state.board[1]
        player = jnp.where(cards[1] == NONE, state.player, 0)
        return state._replace(board=(cards, moves), player=player, legal=jnp.arange(3) != FOLD)

    def step(self, state: State, action: Array, key: Array) -> State:
        cards, moves = state.board
        second = cards[2] != NONE
        earlier = jnp.where(second, moves[1], moves[0])
        moves = jnp.where((np.arange(2) == second)[:, None], append_to(earlier, action), moves)
        folds, closes = action == FOLD, (action == CALL) & (earlier[0] != NONE)
        raises = jnp.sum(moves == RAISE, axis=1)
        # Whoever folds has not matched the last raise.
        stake = 1 + 2 * raises[0] + 4 * raises[1] - folds * (2 + 2 * second)
        worth = cards[:2] + len(RANKS) * (cards[:2] == cards[2])
        winner = jnp.where(folds, 1 - state.player, worth[1] > worth[0])
        rewards = stake * win_rewards(winner, folds | closes & second & (worth[0] != worth[1]))
        raised = jnp.where(second, raises[1], raises[0])
        legal = jnp.array([raised > 0, True, raised < MAX_RAISES])
        player = jnp.where(closes & ~second, CHANCE, 1 - state.player)
        return State((cards, moves), player, legal, rewards, folds | closes & second)

    def observe(self, state: State) -> Array:
        """Returns bool `[24]`: the player's seat and card, the public card, and the betting."""
        cards, moves = state.board
        seen = jnp.array([jnp.where(state.player == 0, cards[0], cards[1]), cards[2]])
        parts = (
            state.player == np.arange(2),
            seen[:, None] == np.arange(len(RANKS)),
            moves[..., None] == np.array([CALL, RAISE]),
        )
        return jnp.concatenate([part.ravel() for part in parts])

    def observe_all(self, state: State) -> Array:
        """Returns bool `[27]`: the observation, followed by the opponent's card."""
        theirs = jnp.where(state.player == 0, state.board[0][1], state.board[0][0])
        return jnp.append(self.observe(state), theirs == np.arange(len(RANKS)))

    def scene(self, state: State, seat: int) -> Scene:
        dealt, moves = state.board
        rounds = [spell_moves(self, each) for each in moves]
        # A raise is matched, and so paid twice, by the call or raise that follows it.
        paid = [each.count("r") + each.count("rc") + each.count("rr") for each in rounds]
        return [
            *hand_grids(self, state, seat, [1 - int(state.player)] if FOLD in moves else []),
            cards("table", card_cell(self, dealt[2])),
            cards("pot", Cell(str(2 + 2 * paid[0] + 4 * paid[1]), "yellow")),
        ]

    def move_names(self, state: State) -> tuple[str, ...]:
        return "fold", "call", "raise"

    def view_name(self, state: State) -> str:
        """Returns the visible cards and each round's moves, such as `K:r` or `KQ:rc/r`."""
        cards, (first, second) = state.board
        if cards[2] == NONE:
            return f"{RANKS[cards[state.player]]}:{spell_moves(self, first)}"
        seen = RANKS[cards[state.player]] + RANKS[cards[2]]
        return f"{seen}:{spell_moves(self, first)}/{spell_moves(self, second)}"
