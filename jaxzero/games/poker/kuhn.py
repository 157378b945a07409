"""Kuhn poker: three cards, an ante of one chip, and at most one bet of one more."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import CHANCE, Env, State, win_rewards
from jaxzero.games.poker.cards import NONE, RANKS, append_to, hand_grids, spell_moves
from jaxzero.viz.scene import Cell, Scene, cards

PASS, BET = 0, 1


class Kuhn(Env):
    """Kuhn poker. The board is a pair: the players' cards `[2]`, and the moves `[3]`."""

    name = "kuhn"
    num_actions, num_outcomes, max_moves, max_return = 2, len(RANKS), 3, 2
    max_chance_moves = 1
    hidden_information = open_moves = True
    action_names, outcome_names = ("p", "b"), tuple(RANKS)

    def init(self, key: Array) -> State:
        board = jnp.full(2, NONE, jnp.int8), jnp.full(3, NONE, jnp.int8)
        return State(board, jnp.int32(CHANCE), jnp.ones(2, bool), jnp.zeros(2), jnp.bool_(False))

    def chances(self, state: State) -> Array:
        left = jnp.arange(len(RANKS)) != state.board[0][0]
        return left / left.sum()

    def chance_step(self, state: State, outcome: Array) -> State:
        cards, moves = append_to(state.board[0], outcome), state.board[1]
        player = jnp.where(cards[1] == NONE, state.player, 0)
        return state._replace(board=(cards, moves), player=player)

    def step(self, state: State, action: Array, key: Array) -> State:
        cards, earlier = state.board
        faces_bet, higher = (earlier == BET).any(), jnp.argmax(cards)
        over = faces_bet | (action == PASS) & (earlier[0] == PASS)
        winner = jnp.where(faces_bet & (action == PASS), 1 - state.player, higher)
        rewards = win_rewards(winner, over) * (1 + (action == BET))
        return State(
            (cards, append_to(earlier, action)), 1 - state.player, state.legal, rewards, over
        )

    def observe(self, state: State) -> Array:
        """Returns bool `[7]`: the current player's card and the first two moves, each one-hot."""
        cards, moves = state.board
        made = moves[:2, None] == np.arange(2)
        return jnp.append(cards[state.player] == np.arange(len(RANKS)), made)

    def scene(self, state: State, seat: int) -> Scene:
        moves = spell_moves(self, state.board[1])
        pot = cards("pot", Cell(str(2 + moves.count("b")), "yellow"))
        return [*hand_grids(state, seat, folded=moves.endswith("bp")), pot]

    def move_names(self, state: State) -> tuple[str, ...]:
        return ("fold", "call") if BET in state.board[1] else ("pass", "bet")

    def view_name(self, state: State) -> str:
        """Returns the current player's card and the moves so far, such as `K:pb`."""
        cards, moves = state.board
        return f"{RANKS[cards[state.player]]}:{spell_moves(self, moves)}"
