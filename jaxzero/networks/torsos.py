"""Torsos: from observations `[B, ...]` to features `[B, F]`.

They normalise each position alone. BatchNorm's statistics would be state that self-play,
sharding and checkpoints would all have to carry.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxzero.networks.convolution import convolve


class ResidualMLP(nn.Module):
    width: int
    blocks: int

    @nn.compact
    def __call__(self, observation: Array) -> Array:
        x = dense(self.width, observation.reshape(len(observation), -1))
        for _ in range(self.blocks):
            x += dense(self.width, nn.relu(dense(self.width, normalise(x))))
        return nn.relu(normalise(x))


class PatchMLP(nn.Module):
    """One convolution, joined with the plain board, in front of a residual MLP.

    The convolution learns each local pattern once for the whole board, and the rest is large
    matrix products, which is what a CPU does best.
    """

    width: int
    blocks: int
    patch_size: int
    patch_channels: int

    @nn.compact
    def __call__(self, board: Array) -> Array:
        batch, height, width, _ = board.shape
        rows, columns = min(self.patch_size, height), min(self.patch_size, width)
        patches = jnp.stack(
            [
                board[:, top : top + rows, left : left + columns].reshape(batch, -1)
                for top in range(height - rows + 1)
                for left in range(width - columns + 1)
            ],
            axis=1,
        )
        patterns = nn.relu(dense(self.patch_channels, patches))
        joined = jnp.concatenate([patterns.reshape(batch, -1), board.reshape(batch, -1)], axis=1)
        return ResidualMLP(self.width, self.blocks)(joined)


class ResNet(nn.Module):
    """Pre-activation residual blocks of 3x3 convolutions, then one dense layer."""

    channels: int
    blocks: int

    @nn.compact
    def __call__(self, board: Array) -> Array:
        x = Conv(self.channels)(board)
        for _ in range(self.blocks):
            x += Conv(self.channels)(nn.relu(Conv(self.channels)(nn.relu(normalise(x)))))
        cells = nn.relu(dense(min(self.channels, 16), nn.relu(normalise(x))))
        return nn.relu(dense(4 * self.channels, cells.reshape(len(cells), -1)))


class Conv(nn.Module):
    channels: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", INITIALISER, (3, 3, x.shape[-1], self.channels))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        return convolve(x, kernel.astype(x.dtype)) + bias.astype(x.dtype)


# LeCun's scale. A uniform draw compiles several times sooner than Flax's truncated normal.
INITIALISER = nn.initializers.lecun_uniform()


def dense(features: int, x: Array) -> Array:
    """A new dense layer of the calling module, computed in the dtype of `x`."""
    return nn.Dense(features, dtype=x.dtype, kernel_init=INITIALISER)(x)


def normalise(x: Array) -> Array:
    """RMS norm over the last axis. The layer that follows makes a learned scale redundant."""
    return nn.RMSNorm(use_scale=False, dtype=x.dtype)(x)
