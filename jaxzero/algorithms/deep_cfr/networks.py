"""Deep CFR's networks: from observations to a number per action `[B, A]`, and a value `[B]`."""

import dataclasses
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero._utils.trees import flatten_batch
from jaxzero.config.base import Config, Count
from jaxzero.envs.base import Env
from jaxzero.games.networks import require_network_for
from jaxzero.networks.base import Network
from jaxzero.networks.config import SomeLayers
from jaxzero.networks.heads import head
from jaxzero.networks.torsos import cast, dense


@dataclasses.dataclass(frozen=True, kw_only=True)
class RegretNetworkConfig(Config):
    """The kind and size of an advantage network or a strategy network."""

    torso: Literal["mlp", "colours", "forecasts"] = "mlp"
    """Plain dense layers (mlp); or for Lost Cities, layers that its colours share, which with
    forecasts also see estimates of what each expedition may earn."""
    width: Count = 64
    """Units in a layer."""
    layers: SomeLayers = 2
    """Hidden layers."""
    layer_norm: bool = False
    """Apply LayerNorm after the last hidden layer."""


class Plain(nn.Module):
    """A multilayer perceptron with one output per action, and a value."""

    num_actions: int
    config: RegretNetworkConfig

    @nn.compact
    def __call__(self, observation: Observation) -> tuple[Array, Array]:
        x = flatten_batch(cast(observation, jnp.float32))
        for _ in range(self.config.layers):
            x = nn.relu(dense(self.config.width, x))
        x = head(self.num_actions + 1, nn.LayerNorm()(x) if self.config.layer_norm else x)
        return x[:, :-1], x[:, -1]


def make_regret_network(env: Env, config: RegretNetworkConfig, setting: str) -> Network:
    """Makes the network that `config` names. Its errors blame the group called `setting`."""
    if config.torso == "mlp":
        return Network.from_linen(Plain(env.num_actions, config))
    made = require_network_for(env, config.torso, setting)
    whole = Network.from_linen(made.make(config.width, config.layers, config.layer_norm))
    return Network(whole.init, lambda params, observations: whole.apply(params, observations)[:2])
