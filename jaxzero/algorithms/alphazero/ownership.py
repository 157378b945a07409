"""The auxiliary target of who owns each cell when the game ends (Wu, 2019), and its loss."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.algorithms.common import Examples, Target
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, observation_spec, state_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.envs.ownership import has_ownership, owners
from jaxzero.networks.boards import board_shape
from jaxzero.networks.config import NetworkConfig
from jaxzero.search.planner import Plan

OWNERS, SIDE = "final_owners", "mover_side"
"""The stored fields: +1 for player 0's cells, and +1 if player 0 is to move or else -1.

A side of 0 marks an example whose owners are not known.
"""


def require_ownership(env: Env, config: NetworkConfig) -> None:
    """Raises `UserError` unless the game says who owns each cell of the network's board."""
    if not has_ownership(env):
        fault = f"{env.name} needs two players, and an ownership_map or two planes of stones"
        raise SettingError("network.ownership", f"{fault}; turn it off")
    found = jax.eval_shape(functools.partial(owners, env), state_spec(env)).shape
    if found != (board := board_shape(observation_spec(env), config.planes_first)):
        fault = f"{env.name} has owners of shape {found}, and a board of shape {board}"
        raise SettingError("network.ownership", f"{fault}; give it an ownership_map that fits")


def ownership_targets(env: Env) -> dict[str, Target]:
    """Returns the targets that `ownership_loss` needs."""

    def final_owners(now: TimeStep, plan: Plan, after: TimeStep) -> Array:
        return jnp.int8(jnp.sign(jax.vmap(functools.partial(owners, env))(after.state)))

    def side(now: TimeStep, plan: Plan, after: TimeStep) -> Array:
        return jnp.int8(1 - 2 * now.player)

    return {OWNERS: Target(final_owners, at_end=True, layout="cells"), SIDE: Target(side)}


def unknown_owners(item: Examples, count: int) -> dict[str, np.ndarray]:
    """Returns the fields for `count` examples that came with no owners, if `item` has them."""
    return {name: np.zeros((count, *item[name].shape)) for name in (OWNERS, SIDE) if name in item}


def ownership_loss(predicted: Array, examples: Examples) -> Array:
    """Returns each example's mean squared error `[B]`, for predictions `[B, rows, columns]`."""
    side = examples[SIDE][:, None, None]
    return jnp.mean(jnp.square(side * predicted - jnp.abs(side) * examples[OWNERS]), axis=(1, 2))
