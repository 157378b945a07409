"""What the algorithms' untuned settings have in common."""

import math
from typing import Any

from jaxzero._utils.memory import size_in_bytes
from jaxzero._utils.packing import Layout
from jaxzero.envs.base import Env, state_spec

RING_BYTES = 2**29
LONG_GAME = 200
SHORT_GAME = 64
"""Both in moves."""


def item_bytes(item: Any) -> int:
    """The size of one item with these shapes, packed as a replay buffer stores it."""
    return 4 * Layout.of(item).words


def ring_capacity(item: Any, most: int) -> int:
    return min(RING_BYTES // item_bytes(item), most)


def most_lanes(env: Env) -> float:
    """Games with large states are slow. With fewer lanes they end, and learning starts, sooner."""
    return 2**18 / size_in_bytes(state_spec(env))


def own_objective(env: Env) -> dict[str, Any]:
    """For a short one-player game: the settings that maximise its plain sum of rewards."""
    is_short = env.num_players == 1 and env.max_moves <= SHORT_GAME
    # With no discount, values that ran on past the move limit would grow without bound.
    return {"discount": 1.0, "limit_ends_game": True} if is_short else {}


def power_of_two(at_most: float, *, low: int, high: int) -> int:
    return min(2 ** int(math.log2(max(at_most, low))), high)
