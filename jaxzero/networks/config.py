"""The settings of a built-in network."""

import dataclasses
from typing import Annotated, Literal

from jaxzero.config.base import Bounds, Config, Count

# Each layer is traced and compiled by itself, so many more would seem to hang.
Layers = Annotated[int, Bounds(0, 256, "a whole number from 0 to 256")]
SomeLayers = Annotated[int, Bounds(1, 256, "a whole number from 1 to 256")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig(Config):
    """The kind and size of a built-in torso."""

    torso: Literal["mlp", "lines", "cube", "resnet"] = "mlp"
    """A residual MLP; that MLP on learned line patterns of a grid or of a cube; or a ResNet."""
    width: Count = 128
    """Units in a layer, or a ResNet's channels."""
    blocks: Layers = 2
    """Residual blocks, of two layers each."""
    column_channels: Count = 64
    """For the lines and cube torsos: the features of each column or peg."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The torso's compute dtype. Weights and outputs stay float32; bfloat16 suits accelerators."""
