"""The arithmetic that the algorithms' untuned settings share, which sizes them to a game."""

import itertools
import math

import jax
import numpy as np

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.memory import size_in_bytes
from jaxzero._utils.packing import Layout
from jaxzero._utils.trees import count_elements
from jaxzero.envs.base import Env, observation_spec, state_spec
from jaxzero.envs.random_play import largest_random_return
from jaxzero.games.registry import may_have_faults
from jaxzero.networks.screens import SMALLEST_SCREEN

RING_BYTES = 2**29
"""The most memory that an untuned replay buffer takes on a CPU."""
LONG_GAME = 200
"""A game that may have more moves than this counts as long."""
SHORT_GAME = 64
"""A game that has at most this many moves counts as short."""
RETURNS = (1, 10)
"""Rewards are scaled until the largest return lies between these."""
COLOUR_CHANNELS = (1, 3)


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


def frame_shape(env: Env) -> tuple[int, ...]:
    """Returns the shape of an observation. A pytree counts as one flat vector."""
    spec = observation_spec(env)
    return spec.shape if isinstance(spec, jax.ShapeDtypeStruct) else (count_elements(spec),)


def frames_for_screen(env: Env) -> int:
    """Returns how many screens to stack, which is 1 if an observation is already a stack."""
    return 1 if leading_axes(env) and frame_shape(env)[0] not in COLOUR_CHANNELS else 4


def for_a_screen(env: Env) -> dict[str, object] | None:
    """Returns the network's settings if an observation is a screen, and otherwise `None`."""
    leading = leading_axes(env)
    screen = frame_shape(env)[leading:]
    if leading > 1 or len(screen) not in (2, 3) or min(screen[:2]) < SMALLEST_SCREEN:
        return None
    return {"torso": "nature", "frames": frames_for_screen(env), "planes_first": leading > 0}


def leading_axes(env: Env) -> int:
    """Returns how many axes precede the rows and columns, which are the largest adjacent two."""
    shape = frame_shape(env)
    sides = [min(pair) for pair in itertools.pairwise(shape[:4])]
    if not sides or max(sides) < 2 * sides[0]:
        return 0
    # The contract puts a board's planes last. Only a screen, or an emulator, may do otherwise.
    return sides.index(max(sides)) if env.emulated or max(sides) >= SMALLEST_SCREEN else 0


def reward_scale(env: Env) -> float:
    """Returns the factor on rewards that brings a large return within `RETURNS`."""
    size = env.max_return
    if size == Env.max_return and env.num_players == 1 and may_have_faults(env):
        size = largest_random_return(env) or size  # The game has not said.
    return float(f"{np.clip(size, *RETURNS) / size:.3g}")


def power_of_two(at_most: float, *, low: int, high: int) -> int:
    """Returns the largest power of two up to `at_most`, kept from `low` to `high`."""
    return min(2 ** int(math.log2(max(at_most, low))), high)
