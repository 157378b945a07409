"""Deep CFR's networks: from observations to a number per action `[B, A]`, and a value `[B]`."""

import dataclasses
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxzero.config.base import Config, Count, SettingError
from jaxzero.envs.base import Env
from jaxzero.games.networks import network_made_for
from jaxzero.networks.base import Network
from jaxzero.networks.config import SomeLayers
from jaxzero.networks.policy_value import head
from jaxzero.networks.torsos import dense


@dataclasses.dataclass(frozen=True, kw_only=True)
class RegretNetworkConfig(Config):
    torso: Literal["mlp", "colours"] = "mlp"
    """Dense layers; or for Lost Cities, layers that its colours share."""
    width: Count = 64
    """Units in a layer."""
    layers: SomeLayers = 2
    layer_norm: bool = False
    """After the last of them."""


class Plain(nn.Module):
    num_actions: int
    config: RegretNetworkConfig

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array]:
        x = observation.reshape(len(observation), -1).astype(jnp.float32)
        for _ in range(self.config.layers):
            x = nn.relu(dense(self.config.width, x))
        x = head(self.num_actions + 1, nn.LayerNorm()(x) if self.config.layer_norm else x)
        return x[:, :-1], x[:, -1]


def make_regret_network(env: Env, config: RegretNetworkConfig, setting: str) -> Network:
    if config.torso == "mlp":
        return Network.from_linen(Plain(env.num_actions, config))
    made = network_made_for(env)
    if made is None or made.name != config.torso:
        raise SettingError(f"{setting}.torso", f"{config.torso!r} is not for {env.name}; use 'mlp'")
    return Network.from_linen(made.make(config.width, config.layers, config.layer_norm))
