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
    on_former_game: Settings | None = None
    """Its settings from when it played another game. They still serve every game but its own."""

    def following(self, game: str) -> "Preset":
        """Returns the preset for a run of `game`, which is a name with no arguments."""
        if self.on_former_game is None or game == self.settings["env"]:
            return self
        return self._replace(settings=self.on_former_game, on_former_game=None)
