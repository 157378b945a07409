"""Go. Actions are the points, by rows from the top, and then the pass."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.adapters.go_scoring import area_owners, area_scores
from jaxzero.envs.arguments import require_whole_number
from jaxzero.envs.base import Env, State, Symmetry
from jaxzero.envs.symmetry import square_symmetries
from jaxzero.errors import UserError
from jaxzero.games.go import features
from jaxzero.games.go.board import (
    Board,
    board_of,
    colour_of,
    empty_board,
    place,
    playable,
    point_numbers,
)
from jaxzero.games.go.scene import final_scene, game_scene
from jaxzero.viz.scene import Scene

COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
"""The Go Text Protocol's names for the columns, which leave out I."""
MAX_KOMI = 1000

_area_owners = jax.jit(area_owners)


class Go(Env):
    """Go with Tromp-Taylor area scoring after two passes, no suicide, and simple ko.

    Player 0 is Black. A longer cycle than a ko is legal, and ends only when `max_moves` truncates
    the game. `step` itself counts no moves, and can also go on from a game that two passes ended.

    Args:
        size: The number of rows and of columns, from 2 to 25.
        komi: The points that White is given, a multiple of a half. A tie is a draw.
    """

    name = "go"

    def __init__(self, size: int = 9, komi: float = 7.5) -> None:
        require_whole_number("go", "size", size, 2, len(COLUMNS))
        is_number = isinstance(komi, int | float | np.number) and not isinstance(komi, bool)
        if not (is_number and abs(komi) <= MAX_KOMI and komi % 0.5 == 0):
            raise UserError(
                f"go cannot have komi={komi!r:.40}; "
                f"give a multiple of 0.5 from {-MAX_KOMI:,} to {MAX_KOMI:,}"
            )
        self.size, self.komi = int(size), float(komi)
        self.num_actions, self.max_moves = self.size**2 + 1, 3 * self.size**2

    @property
    def action_names(self) -> list[str]:
        rows, columns = range(self.size, 0, -1), COLUMNS[: self.size]
        return [f"{column}{row}" for row in rows for column in columns] + ["pass"]

    def init(self, key: Array) -> State:
        legal = jnp.ones(self.num_actions, bool)
        return State(empty_board(self.size), jnp.int32(0), legal, jnp.zeros(2), jnp.bool_(False))

    def set_up(self, black: np.ndarray, white: np.ndarray, player: int) -> State:
        """Returns the state with the given stones, such as a handicap. It cannot be jitted.

        Args:
            black: Black's stones, bool `[size, size]`, from the top row.
            white: White's stones.
            player: The player to move, 0 for Black or 1 for White.

        Raises:
            UserError: If a point has two stones, or a chain has no liberty.
        """
        black, white = np.asarray(black, bool), np.asarray(white, bool)
        if not black.shape == white.shape == (self.size, self.size):
            raise UserError(f"the stones do not fit {self.name}; give {self.size}x{self.size} each")
        black, white = black.ravel(), white.ravel()
        board = board_of(black.astype(np.int16) - white)
        faults = {
            "has both a black and a white stone": black & white,
            "is in a chain with no liberty": (black | white) & (np.asarray(board.liberties) == 0),
        }
        for fault, points in faults.items():
            if points.any():
                raise UserError(f"{self.action_names[points.argmax()]} {fault}; remove a stone")
        mover = jnp.int32(player)
        legal = jnp.append(playable(board, colour_of(mover)), True)
        return State(board, mover, legal, jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        colour, the_pass = colour_of(state.player), self.size**2
        board, ko = place(state.board, jnp.asarray(action), colour)
        legal = jnp.append(playable(board, -colour) & (point_numbers(board.chains) != ko), True)
        over = (action == the_pass) & (state.board.last_move == the_pass)
        # An empty board takes no time to score, so a batch waits only for its finished games.
        lead = self._lead(board._replace(chains=board.chains * over))
        rewards = jnp.where(over, jnp.sign(lead * jnp.array([1, -1])), 0)
        return State(board, 1 - state.player, legal, rewards, over)

    def observe(self, state: State) -> Array:
        """Returns ten planes, bool `[size, size, 10]`.

        They are the current player's stones; the opponent's; the stones in chains with exactly 1,
        2, 3 and 4 liberties; the empty points that ko or suicide forbids; the last move; whether
        the current player is White; and whether the last move was a pass.
        """
        return features.observe(state)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return square_symmetries(cells, actions)

    def resized(self, size: int) -> "Go":
        return type(self)(size=size, komi=self.komi)

    def scene(self, state: State, seat: int) -> Scene:
        if not state.terminated:
            return game_scene(self, state, self.komi)
        return final_scene(self, state, self.komi, np.asarray(_area_owners(state.board.chains)))

    def ownership_map(self, state: State) -> Array:
        """Returns int8 `[size, size]`: +1 for Black's area, -1 for White's, and 0 for neither's."""
        return area_owners(state.board.chains)

    def score_lead(self, state: State) -> Array:
        """Returns Black's lead after komi, float32 `[]`, if every stone on the board is alive."""
        return self._lead(state.board)

    def sensible_moves(self, state: State) -> Array:
        """Returns the legal moves that are worth trying, bool `[num_actions]`. There is always one.

        It leaves out filling one's own true eye, unless a chain beside it is in atari. It allows a
        pass only after the opponent's, or if under a quarter of the points are sensible moves.
        """
        return features.sensible_moves(state)

    def _lead(self, board: Board) -> Array:
        black, white = area_scores(board.chains)
        return (black - white).astype(jnp.float32) - self.komi
