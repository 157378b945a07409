"""The settings of a built-in network."""

import dataclasses
from typing import Literal

from jaxzero.config.base import Config, Count, Whole


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig(Config):
    torso: Literal["mlp", "patch-mlp", "resnet"] = "mlp"
    """A residual MLP; the same behind one convolution; or a convolutional ResNet."""
    width: Count = 128
    """Units in a layer, or a ResNet's channels."""
    blocks: Whole = 2
    """Residual blocks, of two layers each."""
    patch_size: Count = 4
    """patch-mlp: the side of the convolution's window."""
    patch_channels: Count = 48
    """patch-mlp: the convolution's channels."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The torso's arithmetic. Weights and outputs stay float32; bfloat16 is for accelerators."""
