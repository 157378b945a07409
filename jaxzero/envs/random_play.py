"""How large a one-player game's returns are, where it does not say, judged from random play."""

import jax
import numpy as np
from jax import Array

from jaxzero._utils.masks import random_legal
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.envs.emulator import Emulator

LANES, MOVES = 8, 256


def largest_random_return(env: Env) -> float:
    """The largest total reward, of either sign, that any game reached. It is always the same."""
    rewards, finished = _emulated(env) if isinstance(env, Emulator) else _jitted(env)
    gained, largest = np.zeros(LANES), 0.0
    for paid, ended in zip(np.nan_to_num(rewards, posinf=0, neginf=0), finished, strict=True):
        gained += paid
        largest, gained[ended] = max(largest, float(abs(gained).max())), 0
    return largest


def _jitted(env: Env) -> tuple[np.ndarray, np.ndarray]:
    """The rewards, and where a game ended, each `[MOVES, LANES]`."""
    batched = BatchedEnv(env)

    def move(games: Games, keys: Array) -> tuple[Games, tuple[Array, Array]]:
        games, after = batched.step(games, random_legal(keys[0], games.state.legal), keys[1])
        return games, (after.rewards[:, 0], after.finished)

    def play(key: Array) -> tuple[Array, Array]:
        return jax.lax.scan(move, batched.init(key, LANES), jax.random.split(key, (MOVES, 2)))[1]

    return jax.device_get(jax.jit(play)(jax.random.key(0)))


def _emulated(env: Emulator) -> tuple[np.ndarray, np.ndarray]:
    rewards, finished = [], []
    for after in env.random_timesteps(LANES, MOVES, seed=0):
        rewards.append(after.rewards[:, 0])
        finished.append(after.finished)
    return np.array(rewards), np.array(finished)
