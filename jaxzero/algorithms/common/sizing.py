"""The arithmetic that the algorithms' untuned settings share, which sizes them to a game."""

import math

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.memory import size_in_bytes
from jaxzero._utils.packing import Layout
from jaxzero.envs.base import Env, state_spec

RING_BYTES = 2**29
"""The most memory that an untuned replay buffer takes on a CPU."""
LONG_GAME = 200
"""A game that may have more moves than this counts as long."""
SHORT_GAME = 64
"""A game that has at most this many moves counts as short."""


def item_bytes(item: PyTree) -> int:
    """Returns the size of one item with these shapes, packed as a replay buffer stores it."""
    return 4 * Layout.of(item).words


def ring_capacity(item: PyTree, most: int) -> int:
    """Returns how many items with these shapes fit in `RING_BYTES`, up to `most`."""
    return min(RING_BYTES // item_bytes(item), most)


def most_lanes(env: Env) -> float:
    """Returns a limit on the lanes. Large states are slow, and fewer lanes finish games sooner."""
    return 2**18 / size_in_bytes(state_spec(env))


def own_objective(env: Env) -> dict[str, object]:
    """Returns the settings that maximise a short one-player game's undiscounted return."""
    is_short = env.num_players == 1 and env.max_moves <= SHORT_GAME
    # With no discount, values that ran on past the move limit would grow without bound.
    return {"discount": 1.0, "limit_ends_game": True} if is_short else {}


def power_of_two(at_most: float, *, low: int, high: int) -> int:
    """Returns the largest power of two up to `at_most`, kept from `low` to `high`."""
    return min(2 ** int(math.log2(max(at_most, low))), high)
