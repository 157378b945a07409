"""The rules of Pig, a dice game for two players."""

import jax.numpy as jnp
from jax import Array

from jaxzero.envs.arguments import require_whole_number
from jaxzero.envs.base import CHANCE, Env, State, win_rewards
from jaxzero.viz.scene import Cell, Scene, cards

ROLL, HOLD = 0, 1
FACES = 6
MAX_GOAL = 1000


class Pig(Env):
    """Pig: a player rolls to add to the turn's total, which a 1 wipes out, or holds to bank it.

    A player whose score and total reach `goal` must hold, and wins. The board is int32 `[4]`: the
    score of the player whose turn it is, the opponent's score, the turn's total, and that player.

    Args:
        goal: The score that wins, from 1 to 1,000. The move limit is ten times the goal, and at
            least 1,000.
    """

    name = "pig"
    num_actions = 2
    num_outcomes = FACES
    max_chance_moves = 1
    action_names = ("r", "h")

    def __init__(self, goal: int = 100) -> None:
        require_whole_number("pig", "goal", goal, 1, MAX_GOAL)
        self.goal, self.max_moves = goal, max(10 * goal, 1000)

    def init(self, key: Array) -> State:
        return self._make_state(jnp.zeros(4, jnp.int32))

    def step(self, state: State, action: Array, key: Array) -> State:
        mine, theirs, total, roller = state.board
        rolls, won = action == ROLL, mine + total >= self.goal
        banked = jnp.array([theirs, mine + total, 0, 1 - roller])
        return self._make_state(jnp.where(rolls, state.board, banked))._replace(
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
        return self._make_state(jnp.where(outcome == 0, lost, kept))

    def observe(self, state: State) -> Array:
        """Returns float32 `[3]`: both scores from -1 to 1, and the turn's total at double scale."""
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

    def _make_state(self, board: Array) -> State:
        legal = jnp.array([board[0] + board[2] < self.goal, True])
        return State(board, board[3], legal, jnp.zeros(2), jnp.bool_(False))
