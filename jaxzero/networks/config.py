"""The settings of a built-in network."""

import dataclasses
from typing import Literal

from jaxzero.config.base import Config, Count, Whole


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig(Config):
    torso: Literal["mlp", "lines", "cube", "resnet"] = "mlp"
    """A residual MLP; the same behind learned patterns in a grid's or cube's lines; a ResNet."""
    width: Count = 128
    """Units in a layer, or a ResNet's channels."""
    blocks: Whole = 2
    """Residual blocks, of two layers each."""
    column_channels: Count = 64
    """For the lines and cube torsos: features per column or peg."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The torso's arithmetic. Weights and outputs stay float32; bfloat16 is for accelerators."""
