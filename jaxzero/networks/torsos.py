"""Torsos: from observations `[B, ...]` to features.

They normalise each position by itself, and not with BatchNorm. So a position's outputs never depend
on its batch, and self-play and learning run the very same function.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero._utils.trees import flatten_batch
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.convolution import convolve


class Features(NamedTuple):
    """What a torso makes of a batch of observations."""

    whole: Array
    """The features of the whole position, `[B, F]`."""
    parts: Array | None = None
    """The features `[B, N, K]` of the board's columns or cells, from which actions may be rated."""


class NamedTorso(NamedTuple):
    """A torso that `NetworkConfig.torso` can name, and the observations that it accepts."""

    make: Callable[[NetworkConfig], nn.Module]
    needs: str = "anything"
    """The observations that it accepts, in words for an error message."""
    fits: Callable[[jax.ShapeDtypeStruct], bool] | None = None
    """Whether it accepts an array of this shape. With `None`, it accepts any pytree."""


class ResidualMLP(nn.Module):
    """A dense layer over all the numbers of an observation, and then residual blocks."""

    width: int
    blocks: int

    @nn.compact
    def __call__(self, observation: Observation) -> Features:
        x = dense(self.width, flatten_batch(observation))
        return Features(residual_blocks(x, self.blocks))


class ResNet(nn.Module):
    """Pre-activation residual blocks of 3x3 convolutions, then one dense layer."""

    channels: int
    blocks: int

    @nn.compact
    def __call__(self, board: Array) -> Features:
        x = Conv(self.channels)(board)
        for _ in range(self.blocks):
            x += Conv(self.channels)(nn.relu(Conv(self.channels)(nn.relu(normalise(x)))))
        cells = nn.relu(normalise(x)).reshape(len(x), -1, self.channels)
        summary = nn.relu(dense(min(self.channels, 16), cells)).reshape(len(x), -1)
        return Features(residual_blocks(dense(2 * self.channels, summary), 0), cells)


class Conv(nn.Module):
    """A 3x3 convolution that keeps the size of the board, and trains fast on a CPU."""

    channels: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", INITIALISER, (3, 3, x.shape[-1], self.channels))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        return add_shared(convolve(x, kernel.astype(x.dtype)), bias)


class Dense(nn.Module):
    """Flax's dense layer, computed in its input's dtype but with a float32 sum for the bias."""

    features: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", INITIALISER, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return add_shared(x @ kernel.astype(x.dtype), bias)


# LeCun's scale. A uniform draw compiles several times sooner than Flax's truncated normal.
INITIALISER = nn.initializers.lecun_uniform()


def dense(features: int, x: Array) -> Array:
    """Applies a new dense layer of the calling module, which computes in the dtype of `x`."""
    return Dense(features)(x)


def cast(observation: Observation, dtype: jax.typing.DTypeLike) -> Observation:
    """Returns `observation` with each of its arrays in `dtype`."""
    return jax.tree.map(lambda x: x.astype(dtype), observation)


def add_shared(x: Array, shared: Array) -> Array:
    """Returns `x + shared` in the dtype of `x`, where `shared` is broadcast, as a bias is.

    The gradient of a broadcast is a sum. Broadcasting before the cast keeps that sum in float32.
    """
    return x + jnp.broadcast_to(shared.astype(jnp.float32), x.shape).astype(x.dtype)


def look_up(table: Array, rows: Array, dtype: jnp.dtype) -> Array:
    """Returns the `rows` `[...]` of a float32 `table` `[N, F]`, as `[..., F]` in `dtype`.

    The cast comes last, or a GPU would add up each row's gradient in `dtype` too.
    """
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False).astype(dtype)


def residual_blocks(x: Array, count: int) -> Array:
    """Applies `count` new two-layer residual blocks of the calling module, and normalises."""
    for _ in range(count):
        x += dense(x.shape[-1], nn.relu(dense(x.shape[-1], normalise(x))))
    return nn.relu(normalise(x))


def normalise(x: Array) -> Array:
    """Applies RMSNorm over the last axis. The next layer makes a learned scale redundant."""
    return nn.RMSNorm(use_scale=False, dtype=x.dtype)(x)
