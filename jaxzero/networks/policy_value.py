"""The built-in policy and value network."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.config.errors import UserError
from jaxzero.envs.base import Env, observation_spec
from jaxzero.networks import torsos
from jaxzero.networks.base import Network
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.cube import Cube
from jaxzero.networks.lines import Lines


class PolicyValue(nn.Module):
    torso: nn.Module
    num_actions: int
    dtype: str

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array]:
        features = self.torso(observation.astype(self.dtype))
        whole, parts = jax.tree.map(lambda x: x.astype(jnp.float32), features)
        # Starting from zero gives a flat prior and even values, whatever the seed.
        head = functools.partial(nn.Dense, kernel_init=nn.initializers.zeros)
        output = head(self.num_actions + 1, name="head")(whole)
        logits, value = output[:, :-1], jnp.tanh(output[:, -1])
        # Where actions are the parts (and perhaps a pass), the whole says what to look for in each.
        if parts is not None and (passes := self.num_actions - parts.shape[1]) in (0, 1):
            wanted = head(parts.shape[2], name="part_head")(whole)
            logits += jnp.pad(jnp.sum(parts * wanted[:, None], axis=2), [(0, 0), (0, passes)])
        return logits, value


def make_network(env: Env, config: NetworkConfig) -> Network:
    spec = observation_spec(env)
    side = spec.shape[0] if spec.ndim else 0
    needs = {
        "mlp": ("anything", True),
        "lines": ("bool[rows, columns, 2]", spec.shape[2:] == (2,) and spec.dtype == bool),
        "cube": ("bool[n, n, 2n]", spec.shape[1:] == (side, 2 * side) and spec.dtype == bool),
        "resnet": ("[rows, columns, planes]", spec.ndim == 3),
    }
    wanted, fits = needs[config.torso]
    if not fits:
        raise UserError(
            f"network.torso {config.torso!r} needs observations {wanted}, "
            f"and {env.name} has {spec.dtype}{list(spec.shape)}; use 'mlp'"
        )
    size = config.width, config.blocks
    torso = {
        "mlp": torsos.ResidualMLP(*size),
        "lines": Lines(*size, config.column_channels),
        "cube": Cube(*size, config.column_channels),
        "resnet": torsos.ResNet(*size),
    }[config.torso]
    module = PolicyValue(torso, env.num_actions, config.dtype)
    return Network.from_linen(module)
