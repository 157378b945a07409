"""What a preset is."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    description: str
    algorithm: str
    settings: dict[str, Any]
    """Changes to the config's defaults."""
    sized: bool = False
    """Whether those defaults are sized from the env."""
    scaled: bool = False
    """Whether the algorithm's rule then scales the settings to fill one accelerator."""
