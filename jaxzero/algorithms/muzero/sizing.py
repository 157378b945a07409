"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxzero.algorithms.common import sizing
from jaxzero.algorithms.common.presets import Settings
from jaxzero.algorithms.common.scaling import Sizes, fill_device, largest_batch
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.targets import slot_spec
from jaxzero.envs.base import Env
from jaxzero.envs.random_play import random_episodes
from jaxzero.games.registry import may_have_faults
from jaxzero.search.planner import tree_bytes

MAX_CAPACITY = 2**17
MOVES = 16
RUNS_PER_POSITION = 2
MAX_BINS = 101
CODES = (8, 32)
"""The fewest and the most chance codes for a game that lists its outcomes."""
HORIZONS = (20, 100)
"""The shortest and the longest horizon, `1 / (1 - discount)`, for a game of unknown length."""
FOR_AN_EMULATOR: Settings = {
    "network": {"width": 96},
    "self_play": {"lanes": 32},
    "learn": {"batch": 128, "updates": 12},
    "evaluation": {"every": 0},
}
FOR_A_SCREEN: Settings = {
    "network": {"width": 256, "blocks": 0, "latent": 128},
    "self_play": {"lanes": 16},
    "learn": {"batch": 32, "updates": 32, "return_steps": 5, "reanalyse_share": 0.25},
    "optimizer": {"name": "adamw", "learning_rate": 5e-4, "max_gradient_norm": 10},
}


def sized_for(env: Env) -> MuZeroConfig:
    """Returns settings for five minutes on a CPU. Large positions get fewer lanes and slots."""
    capacity = sizing.ring_capacity(slot_spec(env, {}), MAX_CAPACITY)
    lanes = sizing.power_of_two(
        min(capacity / (4 * MOVES), sizing.most_lanes(env)), low=8, high=128
    )
    batch = sizing.power_of_two(2 * lanes, low=64, high=256)
    config = MuZeroConfig().replace(
        env=env.name,
        minutes=5,
        discount=0.99 if env.max_moves > sizing.LONG_GAME else 1.0,
        network={"bins": _bins_for(env.max_return)},
        search={"considered_actions": 4},
        self_play={"lanes": lanes, "moves": MOVES, "random_share": min(2 / env.max_moves, 0.2)},
        replay={"capacity": max(capacity, 4 * MOVES * lanes)},
        learn={
            "batch": batch,
            "updates": RUNS_PER_POSITION * lanes * MOVES // batch,
            "unroll": 3,
            "average": 0.9,
        },
    )
    if env.num_outcomes:
        # An action and its outcome take a simulation each.
        codes = int(np.clip(env.num_outcomes, *CODES))
        config = config.replace(network={"chance_codes": codes}, search={"simulations": 12})
    if env.num_players == 1:
        # One move's reward may be a sliver of `max_return`, so Q-values are rescaled. That blows up
        # their noise, so the policy takes small steps. Stored values soon go stale.
        search = {"rescale_values": True, "value_scale": 0.02, "prior_temperature": 1.1}
        config = config.replace(search=search, play=search, learn={"bootstrap": "network"})
        # Values run on past the move limit, and only a discount keeps them within the bins.
        discount = min(1 - 1 / env.max_moves, 0.99)
        config = config.replace(**sizing.own_objective(env) or {"discount": discount})
        return _for_an_emulator(env, config) if env.emulated else _for_its_rewards(env, config)
    return config.replace(self_play={"opening_moves": 4, "random_opening_share": 0.3})


def _bins_for(limit: float) -> int:
    """Returns about a bin for each unit of the squashed value."""
    return min(2 * math.isqrt(int(limit)) + 7, MAX_BINS)


def _for_an_emulator(env: Env, config: MuZeroConfig) -> MuZeroConfig:
    config = _for_its_rewards(env, config).replace(**FOR_AN_EMULATOR)
    network = sizing.for_a_screen(env)
    return config.replace(**FOR_A_SCREEN).replace(network=network) if network else config


def _for_its_rewards(env: Env, config: MuZeroConfig) -> MuZeroConfig:
    """Takes the range of values from random play, if a one-player game has not declared it."""
    if env.max_return != Env.max_return or not may_have_faults(env):
        return config
    found = random_episodes(env)
    if env.emulated:  # Good play may last much longer than random play does.
        config = config.replace(discount=round(1 - 1 / np.clip(4 * found.longest, *HORIZONS), 3))
    elif found.largest_return <= env.max_return:
        return config
    horizon = min(1 / (1 - config.discount) if config.discount < 1 else math.inf, env.max_moves)
    limit = float(f"{max(1.2 * horizon * (found.usual_reward or 1), 2 * found.largest_return):.2g}")
    return config.replace(network={"value_limit": limit, "bins": _bins_for(limit)})


def adapted(preset: MuZeroConfig, asked: MuZeroConfig) -> MuZeroConfig:
    """Returns a preset's config, less its chance codes if mctx's own loop is to search."""
    is_stock = "mctx" in (asked.search.loop, asked.play.loop)
    return preset.replace(network={"chance_codes": 0}) if is_stock else preset


def for_accelerators(env: Env, config: MuZeroConfig, devices: int) -> MuZeroConfig:
    """Scales a CPU's `config` to fill `devices` accelerators."""
    latent = jax.ShapeDtypeStruct((config.network.latent,), jnp.float32)
    sizes = fill_device(
        before := Sizes.of(config),
        slot_spec(env, {}),
        least_slots=min(env.max_moves, sizing.LONG_GAME)
        + 2 * config.self_play.moves
        + config.learn.sequence_slots
        + config.network.frames
        - 1,
        most_batch=largest_batch(env, config.network.frames * (config.learn.unroll + 1)),
        lane_bytes=tree_bytes(env, config.search, latent, config.network.chance_codes),
        most_lanes=before.most_lanes(env),
    )
    return config.replace(**sizes.spread(env, devices).as_settings())
