"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

import math

from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.common import scaling, sizing
from jaxzero.algorithms.ppo.config import PPOConfig
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.hints import defines
from jaxzero.envs.random_play import largest_random_return
from jaxzero.games.networks import network_made_for

MEMORY = 64
"""The units with which a player makes up for observations that forget."""


def sized_for(env: Env) -> PPOConfig:
    """Returns settings for five minutes on a CPU: PPO for one player, and MMD for several."""
    config = PPOConfig().replace(env=env.name, minutes=5)
    return _for_one_player(env, config) if env.num_players == 1 else _for_self_play(env, config)


def _for_one_player(env: Env, config: PPOConfig) -> PPOConfig:
    lanes = 16 if env.emulated else sizing.power_of_two(sizing.most_lanes(env), low=8, high=64)
    config = config.replace(
        network={"critic": "separate", "frames": 4 if env.hidden_information else 1},
        self_play={"lanes": lanes, "moves": 2048 // lanes},
        learn={"reward_scale": sizing.reward_scale(env), "normalise_advantages": True},
        regularisation={"entropy": 0.01, "final_entropy": 0.001},
        play={"greedy": True},
        evaluation={"every": 0 if env.emulated else 500},
        **sizing.own_objective(env),
    )
    if (network := sizing.for_a_screen(env)) is None:
        return config
    return config.replace(
        network=network | {"width": 512, "blocks": 0, "critic": "shared"},
        self_play={"lanes": 8, "moves": 128},
        learn={"clip": 0.1},
        regularisation={"final_entropy": 0.01},
        play={"greedy": False},  # A greedy agent can be stuck in front of one screen for ever.
        optimizer={"learning_rate": 2.5e-4},
    )


def _for_self_play(env: Env, config: PPOConfig) -> PPOConfig:
    is_short, made = env.max_moves <= sizing.SHORT_GAME, network_made_for(env)
    lanes = sizing.power_of_two(sizing.most_lanes(env), low=16, high=512 if is_short else 128)
    typical = made.typical_return if made else _typical_return(env)
    sees_state = env.hidden_information and defines(env, "observe_all")
    config = config.replace(
        discount=1 if env.max_moves <= sizing.LONG_GAME else 0.99,
        network={
            "torso": made.name if made else "mlp",
            "width": 64 if made else 96,
            "critic": "true-state" if sees_state else "shared",
            "memory": MEMORY if env.hidden_information and not env.perfect_recall else 0,
        },
        self_play={"lanes": lanes, "moves": 16 if is_short else 64},
        learn={"epochs": 1, "reward_scale": float(f"{1 / typical:.3g}"), "average": 0.99},
        regularisation={"entropy": 0.03, "final_entropy": 0.003, "kl": 0.05},
        play={"greedy": not env.hidden_information and env.zero_sum},
        optimizer={"learning_rate": 3e-3},
        evaluation={"every": 500},
    )
    if not (is_short and env.hidden_information):
        return config.replace(learn={"trace_decay": 0.8})
    # Bluffing counts for most in a short game, and there a policy circles most widely.
    bluffing = {"entropy": 0.1, "final_entropy": 0.005, "magnet": 0.3}
    return config.replace(learn={"trace_decay": 1, "average": 0.995}, regularisation=bluffing)


def _typical_return(env: Env) -> float:
    """Returns the size of an ordinary return, which is taken to be about half of a large one."""
    return 1 if env.max_return == 1 else (largest_random_return(env) or env.max_return) / 2


def for_a_best_response(env: Env) -> PPOConfig:
    """Returns the settings for learning against a frozen agent, which needs no mixed strategy."""
    config = sized_for(env)
    return config.replace(
        regularisation={"final_entropy": config.regularisation.entropy / 30, "kl": 0, "magnet": 0},
        learn={"trace_decay": 0.8, "average": 0.9},
        play={"greedy": True},
        evaluation={"every": 0},
    )


def for_accelerators(env: Env, config: PPOConfig, devices: int) -> PPOConfig:
    """Scales a CPU's `config` to fill `devices` accelerators."""
    lanes, moves = config.self_play.lanes, config.self_play.moves
    if env.emulated:  # More devices bring no more cores, so they share the same work.
        lanes = devices * math.ceil(scaling.EMULATOR_GROWTH * lanes / devices)
        return config.replace(self_play={"lanes": lanes})
    lane_bytes = moves * config.network.frames * size_in_bytes(observation_spec(env))
    fitting = sizing.power_of_two(scaling.WORKING_BYTES / lane_bytes, low=1, high=scaling.LANES)
    lanes = max(fitting, lanes)
    needed = math.ceil(lanes * moves / scaling.largest_batch(env, config.network.frames))
    minibatches = max(config.learn.minibatches, min(needed, lanes))
    return config.replace(self_play={"lanes": lanes * devices}, learn={"minibatches": minibatches})
