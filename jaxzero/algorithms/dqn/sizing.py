"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

from jaxzero.algorithms.common import move_spec, sizing
from jaxzero.algorithms.common.scaling import Sizes, fill_device, largest_batch
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.torsos import LEAST_SIDE
from jaxzero.envs.base import Env

MAX_CAPACITY = 2**17


def sized_for(env: Env) -> DQNConfig:
    """Returns settings for five minutes on a CPU. Screens get the network of Mnih et al.

    Errors are squared and rewards are never clipped. Huber's loss and clipping would both discount
    a rare large reward, so that the agent would refuse a good gamble.
    """
    shape, alone = sizing.frame_shape(env), env.num_players == 1
    leading = sizing.leading_axes(env)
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
        learn={"reward_scale": sizing.reward_scale(env), "average": 0.9},
        evaluation={"every": 0 if env.emulated else 500},
        **sizing.own_objective(env),
    )
    if not alone:
        # Another player's random move says nothing of how good one's own was.
        return config.replace(self_play={"epsilon_end": 0.2}, learn={"return_steps": 1})
    if side >= LEAST_SIDE["nature"]:
        network = {"torso": "nature", "channels": 32, "width": 512, "layers": 1}
        return config.replace(
            network=network | {"frames": sizing.frames_for_screen(env)},
            learn={"batch": 32, "average": 0},
            optimizer={"learning_rate": 2.5e-4, "max_gradient_norm": 10},
        )
    if side >= LEAST_SIDE["conv"] and len(shape) > 2:
        return config.replace(network={"torso": "conv", "layers": 1})
    return config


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
        most_lanes=before.most_lanes(env),
    )
    sizes = (sizes if before.capacity else sizes._replace(capacity=0)).spread(env, devices)
    usable = sizes.capacity // sizes.lanes * sizes.lanes
    return config.replace(**sizes.as_settings()).replace(
        replay={"start": config.replay.start * usable // max(before.capacity, 1)},
        learn={"target_steps": config.learn.target_steps * sizes.batch // before.batch},
    )
