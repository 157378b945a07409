"""The built-in networks, by the names that a config gives them."""

import flax.linen as nn
import jax

from jaxzero._utils.trees import describe_arrays
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, observation_spec
from jaxzero.games import networks as game_networks
from jaxzero.networks.base import Network
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.lines import Lines
from jaxzero.networks.policy_value import PolicyValue
from jaxzero.networks.torsos import NamedTorso, ResidualMLP, ResNet

TORSOS = game_networks.TORSOS | {
    "mlp": NamedTorso(lambda config: ResidualMLP(config.width, config.blocks)),
    "lines": NamedTorso(
        lambda config: Lines(config.width, config.blocks, config.column_channels),
        needs="bool[rows, columns, 2]",
        fits=lambda spec: spec.shape[2:] == (2,) and spec.dtype == bool,
    ),
    "resnet": NamedTorso(
        lambda config: ResNet(config.width, config.blocks),
        needs="[rows, columns, planes]",
        fits=lambda spec: spec.ndim == 3,
    ),
}


def make_network(env: Env, config: NetworkConfig) -> Network:
    return Network.from_linen(PolicyValue(make_torso(env, config), env.num_actions, config.dtype))


def make_torso(env: Env, config: NetworkConfig) -> nn.Module:
    spec, torso = observation_spec(env), TORSOS[config.torso]
    if torso.fits and not (isinstance(spec, jax.ShapeDtypeStruct) and torso.fits(spec)):
        raise SettingError(
            "network.torso",
            f"{config.torso!r} needs observations {torso.needs}, "
            f"and {env.name} has {describe_arrays(spec)}; use 'mlp'",
        )
    return torso.make(config)
