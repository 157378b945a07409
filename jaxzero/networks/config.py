"""The settings of a built-in network."""

import dataclasses
from typing import Annotated, Literal

from jaxzero.config.base import Bounds, Config, Count, SettingError
from jaxzero.networks.action_layout import is_layout

# Each layer is traced and compiled by itself, so many more would seem to hang.
Layers = Annotated[int, Bounds(0, 256, "a whole number from 0 to 256")]
SomeLayers = Annotated[int, Bounds(1, 256, "a whole number from 1 to 256")]
Torso = Literal[
    "mlp", "lines", "cube", "resnet", "grid", "nature", "colours", "tuples", "directions"
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig(Config):
    """The kind and size of a built-in torso."""

    torso: Torso = "mlp"
    """A residual MLP; that MLP on learned line patterns of a grid or of a cube; a ResNet; grid, a
    faster ResNet with global pooling, whose weights fit a board of any size; Nature DQN's
    convolutions, for screens; for Lost Cities, layers that its colours share; or for 2048, n-tuple
    tables of a fixed size, or layers that its four directions share."""
    width: Count = 128
    """Units in a layer, or the channels of resnet and grid."""
    blocks: Layers = 2
    """Residual blocks, of two layers each."""
    column_channels: Count = 64
    """For the lines, cube and directions torsos: the features of each column, peg or line."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The torso's compute dtype. Weights and outputs stay float32; bfloat16 suits accelerators."""
    action_layout: str = "row,column,kind"
    """For the grid torso: the digits of an action's number, from the most significant, by which it
    is read from its own cell. Write -row or -column to count from the far side, begin with other if
    the pass comes first, or give none if the actions do not lie on cells."""
    planes_first: bool = False
    """For grid and nature: whether an observation is [planes, rows, columns], with planes first."""
    pooling: bool = True
    """For the grid torso: whether every second block pools over the whole board."""
    ownership: bool = False
    """For the grid torso: predict who will own each cell at the end, and base the value on that.
    MuZero has heads of its own, and reads neither this nor action_layout."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.action_layout != "none" and not is_layout(self.action_layout):
            fix = "give row, column and kind in any order, as in kind,row,column; or give none"
            raise SettingError("action_layout", f"{self.action_layout!r:.60} is no layout; {fix}")

    @property
    def predicts_ownership(self) -> bool:
        """Whether the network has an ownership head."""
        return self.ownership and self.torso == "grid"
