"""Hex. Actions are the cells, by rows from the top."""

import string

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.arguments import require_whole_number
from jaxzero.envs.base import Env, State, Symmetry, win_rewards
from jaxzero.games.stone_boards import stone_board
from jaxzero.viz.scene import Scene

MAX_SIZE = 25
NEIGHBOURS = np.array([(-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0)])
"""The steps down and to the right from a cell to the six that touch it."""
NEAR, FAR, BOTH = 1, 2, 3
"""The groups of stones that are joined to their owner's sides. The top and the left are near."""
FIRST_UNJOINED = 4
"""Any other group's number is this plus the cell of one of its stones."""
MINE, THEIRS, GOES_DOWN, GOES_ACROSS, TOP, BOTTOM, LEFT, RIGHT = range(8)
"""The planes of an observation."""


class Hex(Env):
    """Hex, with no swap rule. Black moves first, and joins top to bottom; White, left to right.

    Each row lies half a cell to the right of the row above it, and `a1` is at the top left.

    The board is `[size * size]`, and holds a label for each cell: 0 if it is empty, or else twice
    the number of its group, plus its player. Stones that are joined are in one group, and a
    player's sides count as their stones. So a move only merges the labels around it, which needs no
    loop, and it wins if those include both sides.

    Args:
        size: The number of rows and of columns, from 2 to 25.
    """

    name = "hex"

    def __init__(self, size: int = 7) -> None:
        require_whole_number("hex", "size", size, 2, MAX_SIZE)
        self.size = size
        self.num_actions = self.max_moves = size**2
        self._labels = 2 * (FIRST_UNJOINED + size**2)
        self._dtype = np.min_scalar_type(self._labels)

    @property
    def action_names(self) -> list[str]:
        columns = string.ascii_lowercase[: self.size]
        return [f"{column}{row + 1}" for row in range(self.size) for column in columns]

    def init(self, key: Array) -> State:
        board = jnp.zeros(self.num_actions, self._dtype)
        return State(board, jnp.int32(0), board == 0, jnp.zeros(2), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        groups = self._groups_around(state, action)
        won = jnp.any(groups == NEAR) & jnp.any(groups == FAR)
        merged = jnp.where(won, BOTH, groups.min())  # A side's number is lower than any other.
        joined = jnp.arange(self.num_actions) == action
        for label in (2 * groups + state.player).astype(self._dtype):
            joined |= state.board == label
        board = jnp.where(joined, (2 * merged + state.player).astype(self._dtype), state.board)
        return State(board, 1 - state.player, board == 0, win_rewards(state.player, won), won)

    def observe(self, state: State) -> Array:
        """Returns the position as eight planes, bool `[size, size, 8]`.

        The first two are the current player's and the opponent's stones. The third is all true if
        the current player joins top to bottom, and the fourth if left to right. The others are the
        stones that are joined to the top, the bottom, the left and the right.
        """
        # Looking up each cell's planes is far faster on a CPU than stacking eight arrays.
        table = jnp.asarray(_planes_by_label(self._labels))
        planes = table.at[state.player, state.board].get(mode="promise_in_bounds")
        return planes.reshape(self.size, self.size, 8)

    def resized(self, size: int) -> "Hex":
        return type(self)(size=size)

    def scene(self, state: State, seat: int) -> Scene:
        return [stone_board(self, state, "hexagons")]

    def symmetries(self, cells: np.ndarray, actions: np.ndarray) -> list[Symmetry]:
        """Returns the half turn and the two diagonal mirrors, which swap the players' sides."""
        turned = [MINE, THEIRS, GOES_DOWN, GOES_ACROSS, BOTTOM, TOP, RIGHT, LEFT]
        mirrored = [MINE, THEIRS, GOES_ACROSS, GOES_DOWN, LEFT, RIGHT, TOP, BOTTOM]
        turns = [(cells, actions), (cells[::-1, ::-1, turned], actions[::-1])]
        return turns + [
            (planes.swapaxes(0, 1)[..., mirrored], moves.reshape(self.size, -1).T.ravel())
            for planes, moves in turns
        ]

    def _groups_around(self, state: State, action: Array) -> Array:
        """Returns the mover's groups and sides `[6]` around a cell. A new group fills any gap."""
        row, column = jnp.divmod(action, self.size)
        rows, columns = row + NEIGHBOURS[:, 0], column + NEIGHBOURS[:, 1]
        on_board = (jnp.minimum(rows, columns) >= 0) & (jnp.maximum(rows, columns) < self.size)
        labels = state.board.at[rows * self.size + columns].get(mode="clip").astype(jnp.int32)
        is_own = on_board & (labels > 0) & (labels & 1 == state.player)
        along = jnp.where(state.player == 0, rows, columns)
        sides = NEAR * (along < 0) + FAR * (along == self.size)
        return jnp.where(is_own, labels >> 1, jnp.where(sides > 0, sides, FIRST_UNJOINED + action))


def _planes_by_label(count: int) -> np.ndarray:
    """Returns a cell's planes by the current player and the cell's label, bool `[2, count, 8]`."""
    player, label = np.mgrid[:2, :count]
    group, owner = np.divmod(label, 2)
    stones = [(group > 0) & (owner == each) for each in (player, 1 - player)]
    sides = [(owner == who) & np.isin(group, (end, BOTH)) for who in (0, 1) for end in (NEAR, FAR)]
    return np.stack([*stones, player == 0, player == 1, *sides], axis=-1)
