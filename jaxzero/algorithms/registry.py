"""Algorithms by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jaxzero.algorithms.alphazero.build import alphazero, require_fit
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.sizing import sized_for
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.envs.base import Env


class Family(NamedTuple):
    config_type: type[RunConfig]
    sized_for: Callable[[Env], RunConfig]
    """Untuned settings that suit a game's size."""
    build: Callable[[Env, Any], Algorithm]
    require_fit: Callable[[Env], None]
    """Raises `UserError` for a game on which the algorithm would cheat or be wrong."""


ALGORITHMS = {"alphazero": Family(AlphaZeroConfig, sized_for, alphazero, require_fit)}
