"""Named settings."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    description: str
    algorithm: str
    settings: dict[str, Any]
    """Changes to the config's defaults. With none, the defaults are sized from the env."""


PRESETS = {
    "connect-four": Preset(
        "AlphaZero on Connect Four, tuned for a CPU",
        "alphazero",
        {"env": "connect-four", "minutes": 10},
    ),
    "tic-tac-toe": Preset(
        "AlphaZero on tic-tac-toe, to perfect play in seconds",
        "alphazero",
        {"env": "tic-tac-toe", "iterations": 50},
    ),
    "alphazero": Preset("AlphaZero on any --env, sized from the game", "alphazero", {}),
}
