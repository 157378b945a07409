"""Torsos for a stack of observations, `[B, frames, ...]` and the oldest first, to `[B, F]`."""

import dataclasses
from typing import Annotated, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero._utils.trees import flatten_batch
from jaxzero.algorithms.common.sizing import frame_shape
from jaxzero.config.base import Bounds, Config, Count, Finite, Positive, SettingError, Whole
from jaxzero.envs.base import Env
from jaxzero.networks.config import Layers
from jaxzero.networks.screens import NATURE, SMALLEST_SCREEN, strided_convolution
from jaxzero.networks.torsos import INITIALISER, dense

LEAST_SIDE = {"mlp": 0, "columns": 1, "conv": 3, "nature": SMALLEST_SCREEN}


@dataclasses.dataclass(frozen=True, kw_only=True)
class QNetworkConfig(Config):
    """The kind and size of a Q-network."""

    torso: Literal["mlp", "columns", "conv", "nature"] = "mlp"
    """Before the dense layers: nothing, a layer per column, a 3x3 convolution, or Nature DQN."""
    frames: Annotated[int, Bounds(1, 64, "a whole number from 1 to 64")] = 1
    """Frame stacking: how many of the newest observations the network sees together."""
    leading_axes: Annotated[int, Bounds(0, 2, "0, 1 or 2")] = 0
    """How many of an observation's axes come before its rows, as channels or stacked frames."""
    channels: Count = 16
    """Channels of a column, or of the first convolution. The Nature CNN has 32, and then 64."""
    width: Count = 128
    """Units in a dense layer."""
    layers: Layers = 2
    """Dense layers."""
    layer_norm: bool = True
    """Apply LayerNorm after each dense layer."""
    memory: Whole = 0
    """Units in a recurrent layer (a GRU); 0 has none."""
    dueling: bool = True
    """Dueling heads: learn a position's value and each move's advantage apart."""
    noisy: bool = False
    """Noisy nets: explore through learned noise in the head's weights."""
    noise_scale: Positive = 0.5
    """The initial scale of that noise (sigma zero)."""
    atoms: Annotated[int, Bounds(1, 501, "a whole number from 1 to 501")] = 1
    """C51: above 1, learn each return's distribution over this many atoms."""
    value_min: Finite = -10.0
    """The lowest atom, in units of the scaled rewards."""
    value_max: Finite = 10.0
    """The highest atom, in units of the scaled rewards."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.value_min >= self.value_max:
            raise SettingError("value_max", f"make it more than value_min, {self.value_min}")


class FrameTorso(nn.Module):
    """The built-in torso. It scales uint8 observations to the range from 0 to 1."""

    config: QNetworkConfig

    @nn.compact
    def __call__(self, frames: Observation) -> Array:
        config = self.config
        x = jax.tree.map(
            lambda x: x.astype(jnp.float32) / (255 if x.dtype == jnp.uint8 else 1), frames
        )
        x = x if isinstance(x, jax.Array) else flatten_batch(x)
        x = x.reshape(len(x), -1, *x.shape[2 + config.leading_axes :])  # They count as frames.
        if config.torso == "columns":
            columns = jnp.moveaxis(x, 3, -1).reshape(len(x), -1, x.shape[3])
            kernel = self.param("columns", INITIALISER, (columns.shape[1], config.channels))
            # A product for each example, since one for the batch would transpose all its frames.
            x = jnp.broadcast_to(kernel.T, (len(x), *kernel.T.shape)) @ columns
        elif config.torso != "mlp":
            x = jnp.moveaxis(x, 1, 3).reshape(len(x), *x.shape[2:4], -1)
            for times, size, stride in NATURE if config.torso == "nature" else [(1, 3, 1)]:
                x = nn.relu(strided_convolution(x, times * config.channels, size, stride))
        x = x.reshape(len(x), -1)
        for _ in range(config.layers):
            x = dense(config.width, x)
            x = nn.relu(nn.LayerNorm()(x) if config.layer_norm else x)
        return x


def make_frame_torso(env: Env, config: QNetworkConfig) -> FrameTorso:
    """Makes the torso that `config` names, or refuses one that does not suit the observations."""
    shape, side = frame_shape(env), LEAST_SIDE[config.torso]
    grid = shape[config.leading_axes :]
    if side and (len(grid) not in (2, 3) or min(grid[:2]) < side):
        raise SettingError(
            "network.torso",
            f"{config.torso!r} needs a grid of at least {side}x{side}, and {env.name} has "
            f"observations {list(shape)}; use 'mlp', or set network.leading_axes",
        )
    return FrameTorso(config)
