"""Finds the faults in a game's rules that show only in some states, during any kind of play.

Each fault has a small code, and 0 means none, so that jitted code can return the largest code
that it meets.
"""

import functools
import operator
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxzero._utils.aliases import Observation
from jaxzero.envs.base import CHANCE, Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError

NO_MOVE, OBSERVATION, REWARD = 1, 2, 3
FAULTS = {
    NO_MOVE: "an unfinished game has no legal move; end it, or add a pass",
    OBSERVATION: "an observation is not finite; look in observe for a division by 0 or an overflow",
    REWARD: "a reward is not finite; look in step for a division by 0 or an overflow",
}

ArrayT = TypeVar("ArrayT", Array, np.ndarray)


def faults_in(
    observation: Observation, legal: ArrayT, rewards: ArrayLike, to_move: ArrayLike = True
) -> ArrayT:
    """Returns the fault code of each state, int `[B]`. NumPy arrays are checked on the host.

    Args:
        observation: The observations, with leaves `[B, ...]`.
        legal: The legal actions, bool `[B, num_actions]`.
        rewards: The rewards, `[B, ...]`.
        to_move: Whether a player is to move, bool `[B]`. If not, only the rewards are checked.
    """
    xp = np if isinstance(legal, np.ndarray) else jnp

    def not_finite(tree: Observation) -> ArrayT:
        by_leaf = (
            ~xp.isfinite(x).reshape(len(legal), -1).all(axis=1) for x in jax.tree.leaves(tree)
        )
        return functools.reduce(operator.or_, by_leaf)

    fault = xp.where(not_finite(observation), OBSERVATION, NO_MOVE * ~legal.any(axis=1))
    return xp.where(not_finite(rewards), REWARD, fault * to_move)


def game_fault(env: Env, fault: int) -> str:
    """Returns the error message for a fault code, starting with the name of the game."""
    return f"{env.name}: {FAULTS[fault]}"


def require_no_fault(env: Env, faults: Array | np.ndarray) -> None:
    """Raises `UserError`, naming the game, if any of the fault codes is not 0."""
    if fault := int(np.max(faults, initial=0)):
        raise UserError(game_fault(env, fault))


def require_valid_timestep(env: Env, step: TimeStep) -> None:
    """Raises `UserError`, naming the game, if a batch of timesteps shows a fault."""
    fields = step.observation, step.legal, step.rewards, step.player
    observation, legal, rewards, player = jax.tree.map(np.asarray, fields)
    unfinished = ~np.asarray(step.terminated) & ~np.asarray(step.truncated)
    require_no_fault(env, faults_in(observation, legal, rewards, unfinished & (player != CHANCE)))
