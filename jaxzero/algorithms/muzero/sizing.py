"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

import math

import jax
import jax.numpy as jnp

from jaxzero.algorithms.common import sizing
from jaxzero.algorithms.common.scaling import Sizes, fill_device, largest_batch
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.targets import slot_spec
from jaxzero.envs.base import Env
from jaxzero.search.planner import tree_bytes

MAX_CAPACITY = 2**17
MOVES = 16
RUNS_PER_POSITION = 2
MAX_BINS = 101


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
        # About a bin for each unit of the squashed value.
        network={"bins": min(2 * math.isqrt(int(env.max_return)) + 7, MAX_BINS)},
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
    if env.num_players == 1:
        # One move's reward may be a sliver of `max_return`, so Q-values are rescaled. That blows up
        # their noise, so the policy takes small steps. Stored values soon go stale.
        search = {"rescale_values": True, "value_scale": 0.02, "prior_temperature": 1.1}
        config = config.replace(search=search, play=search, learn={"bootstrap": "network"})
        # Values run on past the move limit, and only a discount keeps them within the bins.
        discount = min(1 - 1 / env.max_moves, 0.99)
        return config.replace(**sizing.own_objective(env) or {"discount": discount})
    return config.replace(self_play={"opening_moves": 4, "random_opening_share": 0.3})


def for_accelerators(env: Env, config: MuZeroConfig, devices: int) -> MuZeroConfig:
    """Scales a CPU's `config` to fill `devices` accelerators."""
    latent = jax.ShapeDtypeStruct((config.network.latent,), jnp.float32)
    sizes = fill_device(
        Sizes.of(config),
        slot_spec(env, {}),
        least_slots=min(env.max_moves, sizing.LONG_GAME)
        + 2 * config.self_play.moves
        + config.learn.sequence_slots,
        most_batch=largest_batch(env, config.learn.unroll + 1),
        lane_bytes=tree_bytes(env, config.search, latent),
    )
    return config.replace(**sizes.times(devices).as_settings())
