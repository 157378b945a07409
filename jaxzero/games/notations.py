"""What the Go Text Protocol (GTP) and SGF files need to know of Go, Othello, Hex and Gomoku."""

import dataclasses
import functools

import jax
import numpy as np

from jaxzero.envs.arguments import as_call
from jaxzero.envs.base import Env, State
from jaxzero.errors import UserError
from jaxzero.games.go.rules import Go
from jaxzero.games.registry import CONSTRUCTORS, make_env
from jaxzero.games.stone_boards import black_and_white, lead_text

SGF_NUMBERS = {"go": 1, "othello": 2, "gomoku": 4, "hex": 11}
"""The value of SGF's `GM` property for each kind of game, by the game's name in the registry."""


@dataclasses.dataclass(frozen=True)
class BoardGame:
    """A game of black and white stones on a square board. Player 0 is Black.

    Action `row * size + column` plays on a cell, with row 0 at the top. A pass, if any, is last.
    """

    env: Env
    kind: str
    """The game's name without its arguments: `go`, `othello`, `hex` or `gomoku`."""
    size: int
    """The number of rows and of columns."""
    komi: float | None
    """The points that White is given, or `None` in a game that has no komi."""

    @property
    def sgf_number(self) -> int:
        """The value of SGF's `GM` property."""
        return SGF_NUMBERS[self.kind]

    @property
    def pass_action(self) -> int | None:
        """The action that passes, or `None` in a game that has none."""
        return self.size**2 if self.env.num_actions > self.size**2 else None

    @property
    def passes_are_forced(self) -> bool:
        """Whether a player passes only for want of a move, so that programs may leave it unsaid."""
        return self.kind == "othello"

    @property
    def numbers_rows_in_sgf(self) -> bool:
        """Whether SGF writes a point as `c4`, with rows counted from the top, and not as `cd`."""
        return self.kind in ("othello", "hex")

    def vertex_of(self, action: int) -> str:
        """Returns GTP's name for an action, such as `D4` or `pass`."""
        return self.env.action_names[action]

    def action_of(self, vertex: str) -> int | None:
        """Returns the action that a GTP vertex names, in either case, or else `None`."""
        return self._actions.get(vertex.lower())

    def resized(self, size: int | None = None, komi: float | None = None) -> "BoardGame":
        """Returns the same game with another size or komi. A game without komi ignores `komi`.

        Raises:
            UserError: If the game cannot have that size or komi.
        """
        size = self.size if size is None else size
        komi = self.komi if komi is None or self.komi is None else komi
        return self if (size, komi) == (self.size, self.komi) else board_game(self.kind, size, komi)

    def stones(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """Returns Black's stones and White's, each bool `[size, size]`."""
        return black_and_white(self.env, state)

    def set_up(self, black: np.ndarray, white: np.ndarray, player: int) -> State:
        """Returns the state with the given stones, each bool `[size, size]`, and `player` to move.

        Raises:
            UserError: If the position is impossible. Only Go can have any but its usual start.
        """
        if isinstance(self.env, Go):
            return self.env.set_up(black, white, player)
        start = self.env.init(jax.random.key(0))
        if player != 0 or not np.array_equal(self.stones(start), (black, white)):
            raise UserError(f"{self.kind} cannot start from set-up stones; give the moves instead")
        return start

    def resumed(self, state: State) -> State:
        """Returns `state`, but with the game reopened if it is one of Go that two passes ended."""
        if not (isinstance(self.env, Go) and state.terminated):
            return state
        return state._replace(terminated=~state.terminated, rewards=0 * state.rewards)

    def score_text(self, state: State) -> str:
        """Returns the result as GTP and SGF write it, such as `B+2.5`, `W+12`, or `0` for a draw.

        Go and Othello are counted as the board stands. Hex and Gomoku give just `B+` or `W+`, and
        `0` until somebody has won.
        """
        if isinstance(self.env, Go):
            lead = float(_go_score(self.env, state))
        elif self.kind == "othello":
            black, white = self.stones(state)
            lead = float(black.sum() - white.sum())
        else:
            return {1: "B+", -1: "W+", 0: "0"}[int(state.rewards[0])]
        return lead_text(lead)

    @functools.cached_property
    def _actions(self) -> dict[str, int]:
        return {name.lower(): action for action, name in enumerate(self.env.action_names)}


_go_score = jax.jit(Go.score_lead, static_argnums=0)


def board_game_of(env: Env) -> BoardGame | None:
    """Returns the notation of Go, Othello, Hex or Gomoku, and `None` for any other game."""
    for kind in SGF_NUMBERS:
        rules = CONSTRUCTORS.get(kind)
        if isinstance(rules, type) and isinstance(env, rules):
            return _describe(env, kind)
    return None


def board_game(kind: str, size: int, komi: float | None = None) -> BoardGame:
    """Returns the built-in game of a kind in `SGF_NUMBERS`. Only Go reads `komi`.

    Raises:
        UserError: If the game cannot have that size or komi.
    """
    arguments = {"size": repr(size)}
    if kind == "go" and komi is not None:
        arguments["komi"] = repr(float(komi))
    return _describe(make_env(as_call(kind, arguments)), kind)


def _describe(env: Env, kind: str) -> BoardGame:
    return BoardGame(env, kind, vars(env)["size"], env.komi if isinstance(env, Go) else None)
