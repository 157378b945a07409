"""Untuned settings for any game, from its size alone."""

import math

from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import example_spec, settling_span
from jaxzero.envs.base import Env
from jaxzero.replay.packing import Layout

RING_BYTES = 2**28
MAX_CAPACITY = 2**19
MOVES = 16
REUSE = 4


def sized_for(env: Env) -> AlphaZeroConfig:
    """Settings for a CPU: fewer lanes and a smaller ring as positions grow, and five minutes."""
    capacity = min(RING_BYTES // (4 * Layout.of(example_spec(env, {})).words), MAX_CAPACITY)
    lane_length = settling_span(env, MOVES)
    # Long games get fewer lanes, so that the first of them end, and learning starts, soon.
    lanes = _power_of_two(min(capacity / lane_length, 2**14 / lane_length), low=8, high=256)
    batch = _power_of_two(4 * lanes, low=128, high=512)
    return AlphaZeroConfig().replace(
        env=env.name,
        minutes=5,
        search={"prior_temperature": 2.0},
        self_play={
            "lanes": lanes,
            "moves": MOVES,
            "opening_moves": 4,
            "random_opening_share": 0.3,
            "random_share": min(2 / env.max_moves, 0.1),
        },
        replay={"capacity": max(capacity, lanes * lane_length), "initial_window": 0.1},
        learn={"batch": batch, "updates": REUSE * lanes * MOVES // batch},
    )


def _power_of_two(at_most: float, *, low: int, high: int) -> int:
    return min(2 ** int(math.log2(max(at_most, low))), high)
