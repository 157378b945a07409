"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

import math

from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import MAX_WAIT, example_spec, settling_span
from jaxzero.algorithms.common.scaling import Sizes, fill_device, largest_batch
from jaxzero.algorithms.common.sizing import LONG_GAME, most_lanes, power_of_two, ring_capacity
from jaxzero.envs.base import Env, has_chance, state_spec
from jaxzero.search.planner import tree_bytes

MAX_CAPACITY = 2**19
MOVES = 16
SAMPLES_PER_POSITION = 3
LARGE_STATE = 2**10
"""A game whose state has more bytes than this is slow to step."""
LONGEST_GAME = 2 * MAX_WAIT
"""The first replay window need hold no more moves of a game, whatever its move limit."""


def sized_for(env: Env) -> AlphaZeroConfig:
    """Returns settings for five minutes on a CPU. Large positions get fewer lanes and slots."""
    state_bytes = size_in_bytes(state_spec(env))
    capacity = ring_capacity(example_spec(env, {}), MAX_CAPACITY)
    lane_length = settling_span(env, MOVES)
    lanes = power_of_two(min(capacity / lane_length, most_lanes(env)), low=8, high=256)
    batch = power_of_two(8 * lanes, low=128, high=1024)
    config = AlphaZeroConfig().replace(
        env=env.name,
        minutes=5,
        search={
            "simulations": 4 if state_bytes > LARGE_STATE else 8,
            "considered_actions": 4,
            "prior_temperature": 2.0,
        },
        self_play={
            "lanes": lanes,
            "moves": MOVES,
            "opening_moves": 4,
            "random_opening_share": 0.3,
            "random_share": min(2 / env.max_moves, 0.1),
        },
        replay={"capacity": max(capacity, lanes * lane_length), "initial_window": 0.2},
        learn={
            "batch": batch,
            "updates": SAMPLES_PER_POSITION * lanes * MOVES // batch,
            "average": 0.9,
        },
    )
    if env.max_moves > LONG_GAME:
        # Search values carry a result back only a few moves each time the ring turns over.
        config = config.replace(search_value_share=0.1)
        if env.num_players == 1 or not has_chance(env):
            config = config.replace(discount=0.98)  # Or a player who is ahead need never finish.
    if has_chance(env):
        # Each move needs a few outcomes tried, and luck leaves small differences between moves.
        search = {"simulations": 14, "value_scale": 1.0}
        config = config.replace(search=search, self_play={"opening_moves": 0})
    if env.num_players == 1 and env.max_moves > LONG_GAME:
        # One move's reward is a sliver of `max_return`.
        search = {"rescale_values": True, "value_scale": 0.1}
        config = config.replace(search=search, play=search)
    return config


def for_accelerators(env: Env, config: AlphaZeroConfig, devices: int) -> AlphaZeroConfig:
    """Scales a CPU's `config` to fill `devices` accelerators.

    The first replay window holds a whole game. A shorter one would hold only the ends of games,
    and the openings would not be learnt.
    """
    game = min(env.max_moves, LONGEST_GAME)
    sizes = fill_device(
        Sizes.of(config),
        example_spec(env, {}),
        least_slots=game + settling_span(env, config.self_play.moves),
        most_batch=largest_batch(env),
        lane_bytes=tree_bytes(env, config.search),
    ).times(devices)
    # The next whole percent up, so that rounding on the device cannot lose a move.
    one_game = (math.floor(100 * game / (sizes.capacity // sizes.lanes)) + 1) / 100
    window = min(max(config.replay.initial_window, one_game), 1.0)
    return config.replace(**sizes.as_settings()).replace(replay={"initial_window": window})
