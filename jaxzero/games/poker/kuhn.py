"""Kuhn poker: a card each, an ante of one chip, and at most one bet of one more."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.arguments import require_whole_number
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.games.poker.cards import NONE, RANKS, append_to, hand_grids, spell_moves
from jaxzero.viz.scene import Cell, Scene, cards

PASS, BET = 0, 1
HIGH_RANKS = "89TJQKA"
"""The decks of three or more players are the highest of these."""


class Kuhn(Env):
    """Kuhn poker, whose deck has one card more than there are players.

    The players pass in turn until one bets. Each of the others then calls or folds, and the highest
    card that has not folded takes the pot. The board is a pair: the players' cards `[players]`, and
    the moves `[2 * players - 1]`.

    Args:
        players: The number of players, from 2 to 6.
    """

    name = "kuhn"
    num_actions, max_chance_moves = 2, 1
    hidden_information = open_moves = True
    action_names = ("p", "b")

    def __init__(self, players: int = 2) -> None:
        require_whole_number("kuhn", "players", players, 2, len(HIGH_RANKS) - 1)
        self.num_players, self.num_outcomes = players, players + 1
        self.max_moves, self.max_return = 2 * players - 1, 2 * (players - 1)

    @property
    def outcome_names(self) -> tuple[str, ...]:
        return tuple(RANKS if self.num_players == 2 else HIGH_RANKS[-self.num_outcomes :])

    def init(self, key: Array) -> State:
        board = jnp.full(self.num_players, NONE, jnp.int8), jnp.full(self.max_moves, NONE, jnp.int8)
        rewards = jnp.zeros(self.num_players)
        return State(board, jnp.int32(CHANCE), jnp.ones(2, bool), rewards, jnp.bool_(False))

    def chances(self, state: State) -> Array:
        left = jnp.all(state.board[0][:, None] != np.arange(self.num_outcomes), axis=0)
        return left / left.sum()

    def chance_step(self, state: State, outcome: Array) -> State:
        cards, moves = append_to(state.board[0], outcome), state.board[1]
        player = jnp.where(cards[-1] == NONE, state.player, 0)
        return state._replace(board=(cards, moves), player=player)

    def step(self, state: State, action: Array, key: Array) -> State:
        cards, moves, players = state.board[0], append_to(state.board[1], action), self.num_players
        # Everyone moves once, counting from the first bet if there is one.
        over = jnp.sum(moves != NONE) == players + jnp.argmax(moves == BET)
        has_bet = jnp.append(moves == BET, False).reshape(2, players).any(axis=0)
        winner = jnp.argmax(jnp.where(has_bet | ~has_bet.any(), cards, NONE))
        stakes = 1.0 + has_bet
        rewards = over * (stakes.sum() * (np.arange(players) == winner) - stakes)
        return State((cards, moves), (state.player + 1) % players, state.legal, rewards, over)

    def observe(self, state: State) -> Array:
        """Returns the current player's card and all moves but the last, each one-hot, as bools."""
        cards, moves = state.board
        made = moves[:-1, None] == np.arange(2)
        return jnp.append(cards[state.player] == np.arange(self.num_outcomes), made)

    def observe_all(self, state: State) -> Array:
        """Returns the observation, followed by every player's card."""
        dealt = state.board[0][:, None] == np.arange(self.num_outcomes)
        return jnp.append(self.observe(state), dealt)

    def scene(self, state: State, seat: int) -> Scene:
        moves, players = spell_moves(self, state.board[1]), self.num_players
        folded = [
            each for each in range(players) if "b" in moves and "b" not in moves[each::players]
        ]
        pot = cards("pot", Cell(str(players + moves.count("b")), "yellow"))
        return [*hand_grids(self, state, seat, folded), pot]

    def move_names(self, state: State) -> tuple[str, ...]:
        return ("fold", "call") if BET in state.board[1] else ("pass", "bet")

    def view_name(self, state: State) -> str:
        """Returns the current player's card and the moves so far, such as `K:pb`."""
        cards, moves = state.board
        return f"{self.outcome_names[cards[state.player]]}:{spell_moves(self, moves)}"
