"""Estimates the scale of a one-player game's returns from random play."""

import jax
import numpy as np
from jax import Array

from jaxzero._utils.masks import random_legal
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.envs.emulator import Emulator

LANES, MOVES = 8, 256
"""The number of games that are played at once, and the number of moves in each lane."""


def largest_random_return(env: Env) -> float:
    """Returns the largest absolute sum of rewards that a random game reached, with a fixed seed."""
    rewards, finished = _play_emulator(env) if isinstance(env, Emulator) else _play_jitted(env)
    returns, largest = np.zeros(LANES), 0.0
    for reward, ended in zip(np.nan_to_num(rewards, posinf=0, neginf=0), finished, strict=True):
        returns += reward
        largest = max(largest, float(abs(returns).max()))
        returns[ended] = 0
    return largest


def _play_jitted(env: Env) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rewards, and whether a game ended, each `[MOVES, LANES]`."""
    batched = BatchedEnv(env)

    def move(games: Games, keys: Array) -> tuple[Games, tuple[Array, Array]]:
        games, after = batched.step(games, random_legal(keys[0], games.state.legal), keys[1])
        return games, (after.rewards[:, 0], after.finished)

    def play(key: Array) -> tuple[Array, Array]:
        return jax.lax.scan(move, batched.init(key, LANES), jax.random.split(key, (MOVES, 2)))[1]

    return jax.device_get(jax.jit(play)(jax.random.key(0)))


def _play_emulator(env: Emulator) -> tuple[np.ndarray, np.ndarray]:
    rewards, finished = [], []
    for after in env.random_timesteps(LANES, MOVES, seed=0):
        rewards.append(after.rewards[:, 0])
        finished.append(after.finished)
    return np.array(rewards), np.array(finished)
