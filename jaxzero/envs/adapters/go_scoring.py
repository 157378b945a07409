"""Scores games of Go, both pgx's and our own, without making an accelerator wait for the host.

pgx scores every position with an open-ended flood fill, which a search would wait for at each
simulation. This fill has a known bound, and holds each row of the board in one word.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.loops import short_loop
from jaxzero.envs.base import win_rewards

KOMI = 7.5
ROWS_PER_KERNEL = 120
"""An accelerator unrolls the fill into kernels that update this many rows."""

Rows = list[Array]
"""A uint32 `[2]` array for each row of the board, with Black's and White's bit for each point."""


class _Fill(NamedTuple):
    reached: Rows
    changed: Array


def go_rewards(game: PyTree) -> Array:
    """Returns Black's and White's rewards, float32 `[2]`, from pgx's state after a move."""
    black, white = area_scores(jnp.where(game.terminated, game._x.board, 0))
    # A player who repeats a position loses.
    winner = jnp.where(game._x.is_psk, game._x.color, black - KOMI <= white)
    return win_rewards(winner, game.terminated)


def area_scores(board: Array) -> Array:
    """Counts each colour's stones and the empty points that they reach, as int32 `[2]`.

    A point that both reach counts for both, so the difference equals the Tromp-Taylor score.

    Args:
        board: The points `[side * side]`, positive for Black's stones and negative for White's.
    """
    reached = _reached(board)
    return jnp.sum(jax.lax.population_count(reached), axis=0, dtype=jnp.int32)


def area_owners(board: Array) -> Array:
    """Returns int8 `[side, side]`: +1 where only Black reaches, -1 where only White does, else 0.

    Args:
        board: The points `[side * side]`, positive for Black's stones and negative for White's.
    """
    columns = jnp.arange(math.isqrt(len(board)), dtype=jnp.uint32)
    black, white = (_reached(board).T[..., None] >> columns & 1).astype(jnp.int8)
    return black - white


def _reached(board: Array) -> Array:
    """Returns the points that Black and White reach, as a word for each row, uint32 `[side, 2]`."""
    side = math.isqrt(len(board))
    signs = jnp.sign(board).reshape(side, side, 1)

    def rows_with(sign: Array | int) -> Rows:
        points = (signs == sign) << jnp.arange(side, dtype=jnp.uint32)[:, None]
        return list(points.sum(axis=1, dtype=jnp.uint32))

    empty = rows_with(0)

    def spread(fill: _Fill) -> _Fill:
        rows = fill.reached
        above, below = [rows[0], *rows[:-1]], [*rows[1:], rows[-1]]
        grown = [
            row | (row << 1 | row >> 1 | up | down) & free
            for row, up, down, free in zip(rows, above, below, empty, strict=True)
        ]
        return _Fill(grown, jnp.any(jnp.stack(grown) != jnp.stack(rows)))

    # A shortest path takes at most three points of any 2x2 square.
    longest_path = side**2 - (side // 2) ** 2
    start = _Fill(rows_with(jnp.array([1, -1])), jnp.bool_(True))
    reached, _ = short_loop(
        lambda fill: fill.changed, spread, start, most=longest_path, unroll=ROWS_PER_KERNEL // side
    )
    return jnp.stack(reached)
