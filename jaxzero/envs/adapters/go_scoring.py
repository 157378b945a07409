"""The result of one of pgx's games of Go, found without making an accelerator wait.

pgx scores every position with an open-ended flood fill, which a search would wait for at each
simulation. This fill has a known bound, and holds each row of the board in one word.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.loops import short_loop
from jaxzero.envs.base import win_rewards

KOMI = 7.5
ROWS_PER_KERNEL = 120
"""An accelerator unrolls the fill into kernels that update this many rows."""

Rows = list[Array]
"""uint32 `[2]` for each row of the board: a bit for each point, for Black and for White."""


def go_rewards(game: Any) -> Array:
    """float32 `[2]`: what the last move paid Black and White, given pgx's state after it."""
    black, white = area_scores(jnp.where(game.terminated, game._x.board, 0))
    # A player who repeats a position loses.
    winner = jnp.where(game._x.is_psk, game._x.color, black - KOMI <= white)
    return win_rewards(winner, game.terminated)


def area_scores(board: Array) -> Array:
    """Each colour's stones and the empty points that it reaches, as int32 `[2]`.

    A point that both reach counts for both, which leaves the difference as Tromp and Taylor's.

    Args:
        board: `[side * side]`, positive for Black's stones and negative for White's.
    """
    side = math.isqrt(len(board))
    signs = jnp.sign(board).reshape(side, side, 1)

    def rows_with(sign: Array | int) -> Rows:
        points = (signs == sign) << jnp.arange(side, dtype=jnp.uint32)[:, None]
        return list(points.sum(axis=1, dtype=jnp.uint32))

    empty = rows_with(0)

    def spread(carry: tuple[Rows, Array]) -> tuple[Rows, Array]:
        rows = carry[0]
        above, below = [rows[0], *rows[:-1]], [*rows[1:], rows[-1]]
        grown = [
            row | (row << 1 | row >> 1 | up | down) & free
            for row, up, down, free in zip(rows, above, below, empty, strict=True)
        ]
        return grown, jnp.any(jnp.stack(grown) != jnp.stack(rows))

    # A shortest path takes at most three points of any 2x2 square.
    longest_path = side**2 - (side // 2) ** 2
    start = rows_with(jnp.array([1, -1])), jnp.bool_(True)
    reached, _ = short_loop(
        lambda carry: carry[1], spread, start, most=longest_path, unroll=ROWS_PER_KERNEL // side
    )
    return jnp.sum(jax.lax.population_count(jnp.stack(reached)), axis=0, dtype=jnp.int32)
