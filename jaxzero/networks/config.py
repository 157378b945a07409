"""The settings of a built-in network."""

import dataclasses
from typing import Annotated, Literal

from jaxzero.config.base import Bounds, Config, Count

# Each layer is traced and compiled by itself, so many more would seem to hang.
Layers = Annotated[int, Bounds(0, 256, "a whole number from 0 to 256")]
SomeLayers = Annotated[int, Bounds(1, 256, "a whole number from 1 to 256")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig(Config):
    torso: Literal["mlp", "lines", "cube", "resnet"] = "mlp"
    """A residual MLP; the same behind learned patterns of stones in a grid or cube; a ResNet."""
    width: Count = 128
    """Units in a layer, or a ResNet's channels."""
    blocks: Layers = 2
    """Residual blocks, of two layers each."""
    column_channels: Count = 64
    """For the lines and cube torsos: features per column or peg."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The torso's arithmetic. Weights and outputs stay float32; bfloat16 is for accelerators."""
