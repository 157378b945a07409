"""Frame stacking: a network is shown an episode's last few observations, the oldest first.

A stack has leaves `[B, frames, ...]`. The frames from before an episode's start are zeros.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero._utils.trees import zero_where
from jaxzero.algorithms.common.examples import Examples
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, blank_observations


def blank_frames(env: Env, frames: int, count: int = 1) -> Observation:
    """Returns `count` stacks that are all zeros, or `None` if they would have no frames."""
    blank = blank_observations(env, count) if frames else None
    return jax.tree.map(lambda x: jnp.stack([x] * frames, axis=1), blank)


def push_frame(earlier: Observation | None, observation: Observation) -> tuple[Observation, ...]:
    """Adds `observation` `[B, ...]` to the `earlier` frames, which are `None` in stacks of one.

    Returns:
        The stack, and the earlier frames for the next move.
    """
    stack = jax.tree.map(lambda x: x[:, None], observation)
    if earlier is None:
        return stack, None
    stack = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), earlier, stack)
    return stack, jax.tree.map(lambda x: x[:, 1:], stack)


def stack_frames(slots: Examples, at: Array | np.ndarray, frames: int) -> Observation:
    """Returns the stacks `[B, T, frames, ...]` that end at the slots `at`, `[T]` or `[B, T]`."""
    rows = jnp.arange(len(slots["last"]))[:, None, None]
    each = at[..., None] + np.arange(1 - frames, 1)
    episode = jnp.cumsum(slots["last"], axis=1) - slots["last"]
    earlier = episode[rows, each] != episode[rows, each[..., -1:]]
    return zero_where(earlier, jax.tree.map(lambda x: x[rows, each], slots["observation"]))


def require_one_player(env: Env, setting: str) -> None:
    """Refuses a `setting` that remembers earlier observations, in a game for several players."""
    if env.num_players > 1:
        fault = "an agent sees only its own turns of a match; use one frame and no memory"
        raise SettingError(setting, fault)
