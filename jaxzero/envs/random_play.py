"""Samples a game by random play with a fixed seed, such as for the scale of its returns."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import TreeT
from jaxzero._utils.compiling import less_optimised
from jaxzero._utils.masks import random_legal
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.envs.emulator import Emulator

LANES, MOVES = 8, 256
"""The number of games that are played at once, and the number of moves in each lane."""


class RandomEpisodes(NamedTuple):
    """What random play shows of a game's scale. Episodes that were not finished count too."""

    largest_return: float
    """The largest absolute sum of rewards that was reached."""
    usual_reward: float
    """The median size of the rewards that were not 0, or 0 if there was none."""
    longest: int
    """The most moves in an episode, up to `MOVES`."""


def largest_random_return(env: Env) -> float:
    """Returns the largest absolute sum of rewards that a random game reached, with a fixed seed."""
    return random_episodes(env).largest_return


def random_episodes(env: Env) -> RandomEpisodes:
    """Measures the first player's rewards in random games, with a fixed seed."""
    paid, finished = _play_emulator(env) if isinstance(env, Emulator) else _play_jitted(env)
    rewards = np.nan_to_num(paid, posinf=0, neginf=0)
    returns, lengths, largest, longest = np.zeros(LANES), np.zeros(LANES, int), 0.0, 0
    for reward, ended in zip(rewards, finished, strict=True):
        returns, lengths = returns + reward, lengths + 1
        largest, longest = max(largest, abs(returns).max()), max(longest, lengths.max())
        returns[ended], lengths[ended] = 0, 0
    usual = np.median(abs(rewards[rewards != 0])) if rewards.any() else 0
    return RandomEpisodes(float(largest), float(usual), int(longest))


def record_random_play(env: Env, record: Callable[[TimeStep, TimeStep], TreeT]) -> TreeT:
    """Returns `record(now, after)` for each random move, as NumPy arrays `[MOVES, LANES, ...]`."""
    batched = BatchedEnv(env)

    def move(games: Games, keys: Array) -> tuple[Games, TreeT]:
        now = batched.observe(games)
        games, after = batched.step(games, random_legal(keys[0], now.legal), keys[1])
        return games, record(now, after)

    def play() -> TreeT:
        key = jax.random.key(0)
        return jax.lax.scan(move, batched.init(key, LANES), jax.random.split(key, (MOVES, 2)))[1]

    return jax.device_get(jax.jit(play, compiler_options=less_optimised(0))())


def _play_jitted(env: Env) -> tuple[Array, Array]:
    """Returns the rewards, and whether a game ended, each `[MOVES, LANES]`."""
    return record_random_play(env, lambda now, after: (after.rewards[:, 0], after.finished))


def _play_emulator(env: Emulator) -> tuple[np.ndarray, np.ndarray]:
    rewards, finished = [], []
    for after in env.random_timesteps(LANES, MOVES, seed=0):
        rewards.append(after.rewards[:, 0])
        finished.append(after.finished)
    return np.array(rewards), np.array(finished)
