"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

import math

import numpy as np

from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig, GrowthConfig
from jaxzero.algorithms.alphazero.examples import MAX_WAIT, example_spec, settling_span
from jaxzero.algorithms.alphazero.ownership import ownership_targets
from jaxzero.algorithms.alphazero.survey import Survey, survey
from jaxzero.algorithms.common.presets import Settings
from jaxzero.algorithms.common.scaling import Sizes, fill_device, largest_batch
from jaxzero.algorithms.common.sizing import LONG_GAME, most_lanes, power_of_two, ring_capacity
from jaxzero.envs.base import Env, has_chance, observation_spec, state_spec
from jaxzero.envs.hints import defines
from jaxzero.envs.ownership import has_ownership
from jaxzero.networks.boards import board_shape
from jaxzero.networks.config import NetworkConfig
from jaxzero.search.planner import tree_bytes

MAX_CAPACITY = 2**19
MOVES = 16
SAMPLES_PER_POSITION = 3
LARGE_STATE = 2**10
"""A game whose state has more bytes than this is slow to step."""
FEW_ACTIONS = 10
"""A game with no more actions than this, and no board, needs no survey."""
NARROW_GAME, WIDE_GAME = 7, 40
"""The mean numbers of legal moves between which the search's settings change."""
SCORED_GAME = 25
"""A game that is played for its score counts as having at least this many."""
SMALLEST_BOARD = 16
"""On a board with fewer cells, an MLP has no need of shared weights."""
SMALLEST_GROWN = 7
FOR_COLUMNS: Settings = {
    "search_value_share": 0.15,
    "network": {"torso": "lines"},
    "search": {"simulations": 6, "considered_actions": 3, "prior_temperature": 2.5},
    "play": {"policy": "gumbel"},
    "self_play": {
        "sampled_moves": 0,
        "opening_moves": 6,
        "random_opening_share": 0.7,
        "random_share": 0,
        "fork_share": 0.8,
    },
    "optimizer": {"muon_learning_rate": 0.04},
}
"""The changes for a game in which stones are dropped into columns."""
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
    if defines(env, "sensible_moves"):
        config = config.replace(search={"sensible_moves": True}, play={"sensible_moves": True})
    is_tiny = env.num_actions <= FEW_ACTIONS and not _may_have_a_board(env)
    if is_tiny or env.num_players == 1 or env.emulated or env.hidden_information:
        return config
    found = survey(env)
    if not has_chance(env):
        config = config.replace(search=_search_for(found.legal_moves))
    return _for_a_board(env, config, found)


def _may_have_a_board(env: Env) -> bool:
    shapes = (board_shape(observation_spec(env), planes_first) for planes_first in (False, True))
    return any(shape and math.prod(shape) >= SMALLEST_BOARD for shape in shapes)


def _search_for(legal_moves: float) -> Settings:
    """Returns Gumbel's settings for a game with this many legal moves in a position.

    The policy settles on a softmax of the Q-values, whose temperature is about
    `(1 - 1 / prior_temperature) / (50 * value_scale)`. A wide game has small differences between
    its many moves, so it needs a lower one.
    """
    width = np.interp(np.log(legal_moves), np.log([NARROW_GAME, WIDE_GAME]), [0, 1])
    return {
        "prior_temperature": round(2.0 * (1.15 / 2.0) ** width, 2),
        "value_scale": round(0.2 * 10**width, 2),
    }


def _for_a_board(env: Env, config: AlphaZeroConfig, found: Survey) -> AlphaZeroConfig:
    """Returns `config` with a network that shares its weights over the cells, where that pays."""
    if (grid := found.grid) is None:
        return config
    cells, layout = grid.rows * grid.columns, grid.action_layout
    if grid.has_two_colours and env.num_actions == grid.columns and cells >= SMALLEST_BOARD:
        return config.replace(**FOR_COLUMNS)
    if cells < (SMALLEST_BOARD if layout else 2 * SMALLEST_BOARD):
        return config
    lanes = min(config.self_play.lanes, 64)
    # Learning from a position costs as much as searching it, unless the rules themselves are slow.
    is_slow = size_in_bytes(state_spec(env)) > LARGE_STATE
    samples = SAMPLES_PER_POSITION if is_slow else SAMPLES_PER_POSITION / 2
    config = config.replace(
        quick_compile=True,  # Nearly all of the time is spent in a library's matrix products.
        search_value_share=0.1,
        network={
            "torso": "grid",
            "width": 32 if env.num_actions < 2 * cells else 48,
            "blocks": 3,
            "action_layout": layout or "none",
            "planes_first": grid.planes_first,
        },
        play={"prior_temperature": 1.3, "exploration": 0.5, "first_play_reduction": 0.1},
        self_play={"lanes": lanes},
        replay={
            "capacity": max(min(config.replay.capacity, 2**16), lanes * settling_span(env, MOVES))
        },
        learn={"batch": 128, "updates": math.ceil(samples * lanes * MOVES / 128)},
    )
    if not has_chance(env):
        config = config.replace(search={"simulations": 4})
    won_by_cells = found.won_by_cells and (defines(env, "ownership_map") or not grid.planes_first)
    if won_by_cells or (defines(env, "ownership_map") and has_ownership(env)):
        config = config.replace(network={"ownership": True})
    if won_by_cells and not has_chance(env):
        scored = {"score_share": 0.5}
        # Its values are about the score, in which even a few moves differ by little.
        search = _search_for(max(found.legal_moves, SCORED_GAME)) | scored
        config = config.replace(discount=1, search=search, play=scored)
    if _can_be_resized(env) and layout and env.num_actions < 2 * cells:
        config = config.replace(growth={"sizes": _smaller_sizes(grid.rows)})
    return config


def _can_be_resized(env: Env) -> bool:
    """An inherited `resized` knows nothing of a subclass's own arguments, so it is not trusted."""
    nearest = next(each for each in type(env).__mro__ if {"resized", "__init__"} & set(vars(each)))
    return defines(env, "resized") and "resized" in vars(nearest)


def _smaller_sizes(size: int) -> tuple[int, ...]:
    """Returns up to two sizes of the same parity, about a half and three quarters of `size`."""
    sizes = {size - 2 * max(round(size * cut / 2), 1) for cut in (0.25, 0.5)}
    return tuple(sorted(each for each in sizes if each >= SMALLEST_GROWN))


def adapted(preset: AlphaZeroConfig, asked: AlphaZeroConfig) -> AlphaZeroConfig:
    """Returns a preset's config, less the settings that were meant for a new grid network."""
    if preset.network.torso == "grid" != asked.network.torso:
        preset = preset.replace(network=NetworkConfig(dtype=preset.network.dtype))
    if asked.init_from or asked.init_examples or asked.network.torso != "grid":
        preset = preset.replace(growth=GrowthConfig())
    return preset


def for_accelerators(env: Env, config: AlphaZeroConfig, devices: int) -> AlphaZeroConfig:
    """Scales a CPU's `config` to fill `devices` accelerators.

    The first replay window holds a whole game. A shorter one would hold only the ends of games,
    and the openings would not be learnt.
    """
    game = min(env.max_moves, LONGEST_GAME)
    targets = ownership_targets(env) if config.network.predicts_ownership else {}
    sizes = fill_device(
        Sizes.of(config),
        [example_spec(env, targets)] * (1 + len(config.growth.sizes)),  # Each board has a buffer.
        least_slots=game + settling_span(env, config.self_play.moves),
        most_batch=largest_batch(env),
        lane_bytes=tree_bytes(env, config.search),
    ).times(devices)
    # The next whole percent up, so that rounding on the device cannot lose a move.
    one_game = (math.floor(100 * game / (sizes.capacity // sizes.lanes)) + 1) / 100
    window = min(max(config.replay.initial_window, one_game), 1.0)
    config = config.replace(quick_compile=False, **sizes.as_settings())
    return config.replace(replay={"initial_window": window})
