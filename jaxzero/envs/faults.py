"""Faults in a game's rules that show only in some positions, so every kind of play looks for them.

A fault is a small number, and 0 is none, so that jitted code can pass on the worst that it meets.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import CHANCE, Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError

NO_MOVE, OBSERVATION, REWARD = 1, 2, 3
FAULTS = {
    NO_MOVE: "an unfinished game has no legal move; end it, or add a pass",
    OBSERVATION: "an observation is not finite; look in observe for a division by 0 or an overflow",
    REWARD: "a reward is not finite; look in step for a division by 0 or an overflow",
}


def faults_in(observation: Any, legal: Any, rewards: Any, to_move: Any = True) -> Any:
    """int `[B]`: each position's fault. NumPy's arrays stay on the host.

    Args:
        observation, legal, rewards: `[B, ...]`.
        to_move: bool `[B]`: where a player is to move. Elsewhere only the rewards count.
    """
    xp = np if isinstance(legal, np.ndarray) else jnp

    def not_finite(x: Any) -> Any:
        return ~xp.isfinite(x).reshape(len(legal), -1).all(axis=1)

    fault = xp.where(not_finite(observation), OBSERVATION, NO_MOVE * ~legal.any(axis=1))
    return xp.where(not_finite(rewards), REWARD, fault * to_move)


def game_fault(env: Env, fault: int) -> str:
    return f"{env.name}: {FAULTS[fault]}"


def require_no_fault(env: Env, faults: Array | np.ndarray) -> None:
    if fault := int(np.max(faults, initial=0)):
        raise UserError(game_fault(env, fault))


def require_valid_timestep(env: Env, step: TimeStep) -> None:
    """Raises `UserError`, naming the game, if a batch of timesteps shows a fault."""
    fields = step.observation, step.legal, step.rewards, step.player
    observation, legal, rewards, player = map(np.asarray, fields)
    to_move = ~np.asarray(step.terminated) & ~np.asarray(step.truncated)
    require_no_fault(env, faults_in(observation, legal, rewards, to_move & (player != CHANCE)))
