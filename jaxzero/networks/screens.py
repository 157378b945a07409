"""The convolutions with which networks read a screen."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxzero.networks.torsos import Features, dense, residual_blocks

NATURE = ((1, 8, 4), (2, 4, 2), (2, 3, 1))
"""The convolutions of Mnih et al., 2015: multiples of 32 channels, kernel and stride."""
SMALLEST_SCREEN = 36
"""The fewest rows and columns that those convolutions can read."""


class Nature(nn.Module):
    """Nature DQN's convolutions on pixels from 0 to 255, a dense layer, and residual blocks."""

    width: int
    blocks: int
    planes_first: bool

    @nn.compact
    def __call__(self, screens: Array) -> Features:
        x = jnp.moveaxis(screens, 1, -1) if self.planes_first else screens
        x = x.reshape(*x.shape[:3], -1) / 255
        for times, size, stride in NATURE:
            x = nn.relu(strided_convolution(x, 32 * times, size, stride))
        return Features(residual_blocks(dense(self.width, x.reshape(len(x), -1)), self.blocks))


def strided_convolution(x: Array, channels: int, size: int, stride: int) -> Array:
    """Applies a new unpadded convolution to `[B, H, W, C]`, whose `size` `stride` divides.

    It is one dense layer and some shifts, whose gradient stays fast inside a loop on a CPU.
    """
    batch, rows, columns = len(x), x.shape[1] // stride, x.shape[2] // stride
    blocks = x[:, : rows * stride, : columns * stride].reshape(batch, rows, stride, columns, -1)
    blocks, span = blocks.swapaxes(2, 3).reshape(batch, rows, columns, -1), size // stride
    shifts = [
        (slice(None), slice(down, rows - span + down + 1), slice(right, columns - span + right + 1))
        for down in range(span)
        for right in range(span)
    ]
    if blocks.shape[3] <= channels:  # Shift whichever side of the layer is the smaller.
        return dense(channels, jnp.concatenate([blocks[shift] for shift in shifts], axis=3))
    parts = jnp.split(dense(len(shifts) * channels, blocks) / span, len(shifts), axis=3)
    return sum(part[shift] for part, shift in zip(parts, shifts, strict=True))  # type: ignore[return-value]
