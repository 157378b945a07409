"""Pig: roll to add to the turn's total, which a 1 wipes out, or hold to bank it."""

import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import CHANCE, Env, State, win_rewards
from jaxzero.viz.scene import Cell, Scene, cards

ROLL, HOLD = 0, 1
FACES = 6


class Pig(Env):
    """The board is int32 `[4]`: the roller's score, the other's, the turn's total, and the roller.

    A player whose total would reach `goal` must hold, and wins.
    """

    name = "pig"
    num_actions = 2
    num_outcomes = FACES
    max_chance_moves = 1
    max_moves = 1000
    action_names = ("r", "h")

    def __init__(self, goal: int = 100) -> None:
        self.goal = goal

    def init(self, key: Array) -> State:
        return self._position(jnp.zeros(4, jnp.int32))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs, total, roller = state.board
        rolls, won = action == ROLL, mine + total >= self.goal
        banked = jnp.array([theirs, mine + total, 0, 1 - roller])
        return self._position(jnp.where(rolls, state.board, banked))._replace(
            player=jnp.where(rolls, CHANCE, 1 - roller),
            rewards=win_rewards(roller, won),
            terminated=won,
        )

    def chances(self, state: State) -> Array:
        return jnp.ones(FACES) / FACES

    def chance_step(self, state: State, outcome: Array) -> State:
        mine, theirs, total, roller = state.board
        lost = jnp.array([theirs, mine, 0, 1 - roller])
        kept = jnp.array([mine, theirs, total + outcome + 1, roller])
        return self._position(jnp.where(outcome == 0, lost, kept))

    def observe(self, state: State) -> Array:
        """float32 `[3]`: both scores, from -1 to 1, and the turn's total on twice that scale."""
        return state.board[:3] * jnp.array([2, 2, 4]) / self.goal - 1

    def scene(self, state: State, seat: int) -> Scene:
        *scores, total, roller = state.board.tolist()
        return [
            cards("your score", Cell(str(scores[seat != roller]), "blue")),
            cards("their score", Cell(str(scores[seat == roller]), "red")),
            cards("this turn", Cell(str(total), "white")),
            cards("goal", Cell(str(self.goal))),
        ]

    def move_names(self, state: State) -> tuple[str, ...]:
        return "roll", "hold"

    def _position(self, board: Array) -> State:
        legal = jnp.array([board[0] + board[2] < self.goal, True])
        return State(board, board[3], legal, jnp.zeros(2), jnp.bool_(False))
