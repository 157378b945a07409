"""Othello. Actions are the cells, by rows from the top, and then the pass."""

import string

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State, Symmetry, moves_left
from jaxzero.envs.symmetry import square_symmetries
from jaxzero.errors import UserError
from jaxzero.games.othello.cells import Cells, Rows, Words
from jaxzero.games.stone_boards import black_and_white, stone_board
from jaxzero.viz.scene import Cell, Scene

SIZES = range(4, 27, 2)


class Othello(Env):
    """Othello, or Reversi. A player with no move must pass; if neither has one, most discs wins.

    The board packs four planes into bits: the current player's discs, the opponent's, and the
    cells on which each of the two could play. Black is player 0, and `a1` is at the top left.

    Args:
        size: The number of rows and of columns, an even number from 4 to 26.
    """

    name = "othello"
    planes = 4
    """How many of the four planes the board keeps, and the observation shows."""

    def __init__(self, size: int = 8) -> None:
        if not (isinstance(size, int | np.integer) and size in SIZES):
            raise UserError(
                f"othello cannot have size={size!r:.40}; "
                f"give an even number from {SIZES[0]} to {SIZES[-1]}"
            )
        self.size = int(size)
        self.num_actions, self.max_moves = self.size**2 + 1, 2 * (self.size**2 - 4)
        self._cells: type[Cells] = Words if size == 8 else Rows

    @property
    def action_names(self) -> list[str]:
        columns = string.ascii_lowercase[: self.size]
        return [f"{column}{row + 1}" for row in range(self.size) for column in columns] + ["pass"]

    def init(self, key: Array) -> State:
        centre = np.array([list(row) for row in (".*..", "*ox.", ".xo*", "..*.")])
        discs, moves = (np.pad(centre == mark, self.size // 2 - 2) for mark in "x*")
        cells = np.stack([discs, discs[::-1], moves, moves[::-1]])  # White's are Black's mirrored.
        board = jnp.asarray(self._cells.pack(cells[: self.planes]))
        legal = jnp.asarray(np.append(moves, False))
        return State(board, jnp.int32(0), legal, jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        before, player = self._cells.from_board(state.board), 1 - state.player
        mover, opponent = _plane(before, 0), _plane(before, 1)
        placed = mover.single(action)
        flipped = self._flips(placed, mover, opponent)
        discs = (opponent - flipped).map(_pair, mover | flipped | placed)  # The next player first.
        moves = self._moves(discs)
        planes = discs.map(lambda *both: jnp.concatenate(both, axis=-1)[..., : self.planes], moves)
        over = ~(_plane(moves, 0) | _plane(moves, 1)).any()
        lead = (_plane(discs, 0).count() - _plane(discs, 1).count()) * (1 - 2 * player)
        result = jnp.where(over, jnp.sign(lead), 0)
        rewards = _pair(result, -result).astype(jnp.float32)
        return State(planes.to_board(), player, _plane(moves, 0).as_actions(), rewards, over)

    def observe(self, state: State) -> Array:
        """Returns the board's planes, bool `[size, size, planes]`."""
        return self._cells.unpack(state.board)

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        return square_symmetries(cells, actions)

    def ownership_map(self, state: State) -> Array:
        """Returns int8 `[size, size]`: +1 for Black's discs, -1 for White's, and 0 for no disc."""
        mine, theirs = jnp.moveaxis(self.observe(state)[..., :2].astype(jnp.int8), -1, 0)
        return jnp.where(state.player == 0, mine - theirs, theirs - mine)

    def resized(self, size: int) -> "Othello":
        return type(self)(size=size)

    def scene(self, state: State, seat: int) -> Scene:
        black, white = (discs.sum() for discs in black_and_white(self, state))
        hint = Cell("*", dot="white" if state.player else "black")
        hints = dict.fromkeys(np.flatnonzero(moves_left(state)).tolist(), hint)
        title = f"Black {black}, White {white}"
        return [stone_board(self, state, "squares", title=title, empty_cells=hints)]

    def _flips(self, placed: Cells, mine: Cells, theirs: Cells) -> Cells:
        """Returns the discs that a move flips: those in a line from it to one of the mover's."""
        lines = self._lines(placed, theirs)
        closed = (lines.shift(1) & _for_each_direction(mine)).any()
        return lines.map(lambda bits: jnp.where(closed, bits, 0)).in_any_direction()

    def _moves(self, discs: Cells) -> Cells:
        """Returns the cells on which each player could play, given each player's discs."""
        opponents = discs.map(lambda bits: bits[..., ::-1])
        lines = self._lines(discs, opponents)
        return lines.shift(1).in_any_direction() - (discs | opponents)

    def _lines(self, starts: Cells, theirs: Cells) -> Cells:
        """Returns the unbroken lines of `theirs` that lead away from `starts`, by direction."""
        starts, theirs = _for_each_direction(starts), _for_each_direction(theirs).passable()
        # After the first disc, a line grows by two at a time.
        pairs = theirs & theirs.shift(1)
        reached = jax.lax.fori_loop(
            0,
            self.size // 2 - 1,
            lambda _, reached: reached | (pairs & reached.shift(2)),
            starts | (theirs & starts.shift(1)),
            unroll=starts.unroll,
        )
        return reached & theirs


class SmallOthello(Othello):
    """The game `othello-6x6`, whose stored runs expect a board and observations of discs alone."""

    planes = 2

    def __init__(self) -> None:
        super().__init__(size=6)


def _plane(sets: Cells, index: int) -> Cells:
    return sets.map(lambda bits: bits[..., index])


def _pair(first: Array, second: Array) -> Array:
    return jnp.stack([first, second], axis=-1)


def _for_each_direction(sets: Cells) -> Cells:
    return sets.map(lambda bits: bits[..., None])
