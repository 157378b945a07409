"""The network contract, and the built-in policy and value network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxzero.config.errors import UserError
from jaxzero.envs.base import Env, observation_spec
from jaxzero.networks import torsos
from jaxzero.networks.config import NetworkConfig


class Network(NamedTuple):
    """A network as two pure functions."""

    init: Callable[[Array, Array], Any]
    """`(key, observations) -> params`."""
    apply: Callable[[Any, Array], tuple[Array, Array]]
    """`(params, observations [B, ...]) -> (logits [B, A], values [B])`, for the player to move."""


class PolicyValue(nn.Module):
    torso: nn.Module
    num_actions: int
    dtype: str

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array]:
        features = self.torso(observation.astype(self.dtype)).astype(jnp.float32)
        # Starting from zero gives a flat prior and even values, whatever the seed.
        head = nn.Dense(self.num_actions + 1, kernel_init=nn.initializers.zeros, name="head")
        output = head(features)
        return output[:, :-1], jnp.tanh(output[:, -1])


def make_network(env: Env, config: NetworkConfig) -> Network:
    shape = observation_spec(env).shape
    if config.torso != "mlp" and len(shape) != 3:
        raise UserError(
            f"network.torso {config.torso!r} needs observations [height, width, planes], "
            f"and {env.name} has {list(shape)}; use 'mlp'"
        )
    size = config.width, config.blocks
    torso = {
        "mlp": torsos.ResidualMLP(*size),
        "patch-mlp": torsos.PatchMLP(*size, config.patch_size, config.patch_channels),
        "resnet": torsos.ResNet(*size),
    }[config.torso]
    module = PolicyValue(torso, env.num_actions, config.dtype)
    return Network(module.init, module.apply)  # type: ignore[arg-type]
