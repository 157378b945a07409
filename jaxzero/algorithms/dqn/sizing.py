"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

import itertools
import math

import numpy as np

from jaxzero.algorithms.common import move_spec, sizing
from jaxzero.algorithms.common.scaling import LANES, Sizes, fill_device, largest_batch
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.torsos import LEAST_SIDE, frame_shape
from jaxzero.envs.base import Env
from jaxzero.envs.random_play import largest_random_return
from jaxzero.games.registry import may_have_faults

MAX_CAPACITY = 2**17
RETURNS = (1, 10)
"""Rewards are scaled until the largest return lies between these."""
COLOUR_CHANNELS = (1, 3)
EMULATOR_GROWTH = 4
"""An emulator gets only this many times its lanes, because the host's cores step them."""


def sized_for(env: Env) -> DQNConfig:
    """Returns settings for five minutes on a CPU. Screens get the network of Mnih et al.

    Errors are squared and rewards are never clipped. Huber's loss and clipping would both discount
    a rare large reward, so that the agent would refuse a good gamble.
    """
    shape, alone = frame_shape(env), env.num_players == 1
    leading = _leading_axes(env)
    grid = shape[leading:]
    side = min(grid[:2]) if len(grid) in (2, 3) else 0
    config = DQNConfig().replace(
        env=env.name,
        minutes=5,
        network={"frames": 4 if alone and env.hidden_information else 1, "leading_axes": leading},
        self_play={
            "lanes": 8
            if env.emulated
            else sizing.power_of_two(sizing.most_lanes(env), low=8, high=32)
        },
        replay={"capacity": max(sizing.ring_capacity(move_spec(env), MAX_CAPACITY), 2**11)},
        learn={"reward_scale": _reward_scale(env), "average": 0.9},
        evaluation={"every": 0 if env.emulated else 500},
        **sizing.own_objective(env),
    )
    if not alone:
        # Another player's random move says nothing of how good one's own was.
        return config.replace(self_play={"epsilon_end": 0.2}, learn={"return_steps": 1})
    if side >= LEAST_SIDE["nature"]:
        is_stack = leading and shape[0] not in COLOUR_CHANNELS
        network = {"torso": "nature", "channels": 32, "width": 512, "layers": 1}
        return config.replace(
            network=network | {"frames": 1 if is_stack else 4},
            learn={"batch": 32, "average": 0},
            optimizer={"learning_rate": 2.5e-4, "max_gradient_norm": 10},
        )
    if side >= LEAST_SIDE["conv"] and len(shape) > 2:
        return config.replace(network={"torso": "conv", "layers": 1})
    return config


def _leading_axes(env: Env) -> int:
    """Returns how many axes precede the rows and columns, which are the largest adjacent two."""
    shape = frame_shape(env)
    sides = [min(pair) for pair in itertools.pairwise(shape[:4])]
    if not sides or max(sides) < 2 * sides[0]:
        return 0
    # The contract puts a board's planes last. Only a screen, or an emulator, may do otherwise.
    return sides.index(max(sides)) if env.emulated or max(sides) >= LEAST_SIDE["nature"] else 0


def _reward_scale(env: Env) -> float:
    """Returns the factor on rewards that brings a large return within `RETURNS`."""
    size = env.max_return
    if size == Env.max_return and env.num_players == 1 and may_have_faults(env):
        size = largest_random_return(env) or size  # The game has not said.
    return float(f"{np.clip(size, *RETURNS) / size:.3g}")


def for_accelerators(env: Env, config: DQNConfig, devices: int) -> DQNConfig:
    """Scales a CPU's `config` to fill `devices` accelerators.

    The target network moves after as many updates as before, and learning starts when the replay
    buffer is as full as before.
    """
    before = Sizes.of(config)
    # An example is a sequence of moves; with no replay, all of a lane's moves in an iteration.
    observations = config.network.frames * (config.sequence + config.learn.burn_in)
    sizes = fill_device(
        before,
        move_spec(env),
        least_slots=config.least_slots + min(env.max_moves, sizing.LONG_GAME),
        most_batch=largest_batch(env, observations),
        most_lanes=EMULATOR_GROWTH * before.lanes if env.emulated else LANES,
    )
    sizes = sizes if before.capacity else sizes._replace(capacity=0)
    if env.emulated:  # More devices bring no more cores, so they share the same work.
        lanes, batch = (devices * math.ceil(size / devices) for size in (sizes.lanes, sizes.batch))
        sizes = sizes._replace(lanes=lanes, batch=batch)
    else:
        sizes = sizes.times(devices)
    usable = sizes.capacity // sizes.lanes * sizes.lanes
    return config.replace(**sizes.as_settings()).replace(
        replay={"start": config.replay.start * usable // max(before.capacity, 1)},
        learn={"target_steps": config.learn.target_steps * sizes.batch // before.batch},
    )
