"""The definition of a preset, which is an algorithm with named settings."""

from typing import Any, NamedTuple

Settings = dict[str, Any]
"""Changes to a config, with a nested dict for each group."""


class Preset(NamedTuple):
    """An algorithm with named settings, as `jaxzero list` shows it."""

    description: str
    algorithm: str
    settings: Settings
    """The changes to the config's defaults."""
    sized: bool = False
    """Whether those defaults are first sized to the game."""
    scaled: bool = False
    """Whether the algorithm's rule then scales the settings to fill one accelerator."""
