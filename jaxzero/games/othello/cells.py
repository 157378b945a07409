"""Sets of cells, held as bits, that can be shifted in all eight directions at once.

`Rows` holds a board of any size. `Words` holds only the usual board, and is several times faster.
A set's arrays may end in further axes, for the players and then for the directions.
"""

import abc
import operator
from collections.abc import Callable
from typing import ClassVar, Self

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.games.bitboards import column_bits, one_stone, unpack_planes, unpack_rows

DOWN, RIGHT = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]).T
"""The step that each of the eight directions takes."""


class Cells(flax.struct.PyTreeNode, abc.ABC):
    """A set of cells. The operators `&`, `|` and `-` act as they do on Python's sets."""

    parts: tuple[Array, ...]
    """The uint32 arrays that hold the bits."""
    unroll: ClassVar[bool]
    """Whether to unroll loops over these sets, which is faster but makes a larger program."""

    def map(self, function: Callable[..., Array], *others: Self) -> Self:
        """Applies `function` to each of the set's arrays, together with those of `others`."""
        return jax.tree.map(function, self, *others)

    def __and__(self, other: Self) -> Self:
        return self.map(operator.and_, other)

    def __or__(self, other: Self) -> Self:
        return self.map(operator.or_, other)

    def __sub__(self, other: Self) -> Self:
        return self.map(lambda kept, removed: kept & ~removed, other)

    def in_any_direction(self) -> Self:
        """Returns the union over the last axis."""
        # One reduction of all the parts lets XLA share the work that leads up to it.
        zeros, last = (np.uint32(0),) * len(self.parts), self.parts[0].ndim - 1
        union = jax.lax.reduce(self.parts, zeros, lambda a, b: (*map(operator.or_, a, b),), [last])
        return type(self)(union)

    @classmethod
    @abc.abstractmethod
    def pack(cls, cells: np.ndarray) -> np.ndarray:
        """Returns the board that a state stores for the cells, bool `[planes, size, size]`."""

    @classmethod
    @abc.abstractmethod
    def unpack(cls, board: Array) -> Array:
        """Returns the cells of a stored board, bool `[size, size, planes]`."""

    @classmethod
    @abc.abstractmethod
    def from_board(cls, board: Array) -> Self:
        """Returns the sets in a stored board, with a last axis for the planes."""

    @abc.abstractmethod
    def to_board(self) -> Array:
        """Returns the board to store, of sets that have a last axis for the planes."""

    @abc.abstractmethod
    def single(self, action: Array) -> Self:
        """Returns the set of one cell of the same board, or an empty set for the pass."""

    @abc.abstractmethod
    def shift(self, distance: int) -> Self:
        """Moves the cells by one or two steps in each direction. They may wrap round the sides."""

    @abc.abstractmethod
    def passable(self) -> Self:
        """Drops the outer columns from the directions that go sideways, so that no line wraps."""

    @abc.abstractmethod
    def any(self) -> Array:
        """Returns whether the set has a cell."""

    @abc.abstractmethod
    def count(self) -> Array:
        """Returns the number of cells, as int32."""

    @abc.abstractmethod
    def as_actions(self) -> Array:
        """Returns bool `[size * size + 1]`: the cells, and then whether there are none."""


class Rows(Cells):
    """One array, whose first axis is the rows. The stored board is bitboards, `[planes, size]`."""

    unroll = False

    @classmethod
    def pack(cls, cells: np.ndarray) -> np.ndarray:
        return cells @ column_bits(cells.shape[1])

    @classmethod
    def unpack(cls, board: Array) -> Array:
        return unpack_planes(board)

    @classmethod
    def from_board(cls, board: Array) -> Self:
        return cls((board.T.astype(jnp.uint32),))

    def to_board(self) -> Array:
        [rows] = self.parts
        return rows.T.astype(column_bits(len(rows)).dtype)

    def single(self, action: Array) -> Self:
        return self.map(lambda rows: one_stone(action, len(rows)).astype(jnp.uint32))

    def shift(self, distance: int) -> Self:
        [rows] = self.parts
        padded = jnp.pad(rows, [(distance, distance)] + [(0, 0)] * (rows.ndim - 1))
        moved = jnp.where(DOWN > 0, padded[: len(rows)], padded[2 * distance :])
        return type(self)((_shift_bits(jnp.where(DOWN == 0, rows, moved), distance * RIGHT),))

    def passable(self) -> Self:
        return self.map(lambda rows: rows & _passable_bits(2 ** (len(rows) - 1) - 2))

    def any(self) -> Array:
        return jnp.bitwise_or.reduce(self.parts[0], axis=0) != 0

    def count(self) -> Array:
        return jnp.bitwise_count(self.parts[0]).sum(axis=0, dtype=jnp.int32)

    def as_actions(self) -> Array:
        return jnp.append(unpack_rows(self.parts[0]), ~self.any())


class Words(Cells):
    """The top four rows of 8x8 in one word, and the rest in another, since JAX has no uint64.

    The stored board is uint32 `[planes, 2]`. The words are separate arrays, so that a CPU's vector
    instructions run along the directions.
    """

    unroll = True
    BITS: ClassVar = (1 << np.arange(32)).astype(np.uint32)

    @classmethod
    def pack(cls, cells: np.ndarray) -> np.ndarray:
        return cells.reshape(-1, 2, 32) @ cls.BITS

    @classmethod
    def unpack(cls, board: Array) -> Array:
        return (board.T[:, None] & cls.BITS[:, None] != 0).reshape(8, 8, -1)

    @classmethod
    def from_board(cls, board: Array) -> Self:
        return cls((board[:, 0], board[:, 1]))

    def to_board(self) -> Array:
        return jnp.stack(self.parts, axis=1)

    def single(self, action: Array) -> Self:
        cell = jnp.uint32(action)  # A shift by 32 or more gives 0, and so does one that wraps.
        return type(self)((1 << cell, 1 << cell - 32))

    def shift(self, distance: int) -> Self:
        (top, bottom), by = self.parts, distance * (8 * DOWN + RIGHT)
        return type(self)(
            (
                _shift_bits(top, by) | _shift_bits(bottom, by + 32),
                _shift_bits(bottom, by) | _shift_bits(top, by - 32),
            )
        )

    def passable(self) -> Self:
        return self.map(lambda word: word & _passable_bits(0x7E7E7E7E))

    def any(self) -> Array:
        return self.parts[0] | self.parts[1] != 0

    def count(self) -> Array:
        top, bottom = map(jax.lax.population_count, self.parts)
        return (top + bottom).astype(jnp.int32)

    def as_actions(self) -> Array:
        # Masks as long as the result are far faster on a CPU than joining arrays.
        top, bottom = self.parts
        cells = top & np.pad(self.BITS, (0, 33)) | bottom & np.pad(self.BITS, (32, 1)) != 0
        return cells | ((np.arange(65) == 64) & ~self.any())


def _passable_bits(inner_columns: int) -> np.ndarray:
    return np.where(RIGHT != 0, inner_columns, 2**32 - 1).astype(np.uint32)


def _shift_bits(bits: Array, amounts: np.ndarray) -> Array:
    """Shifts up by the positive `amounts`, and down by the negative ones."""
    up, down = (np.maximum(way * amounts, 0).astype(np.uint32) for way in (1, -1))
    bits = bits << up if up.any() else bits
    return bits >> down if down.any() else bits
