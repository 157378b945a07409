"""The networks that were made for particular games, by the names that a config gives them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax

from jaxzero._utils.aliases import Observation
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env
from jaxzero.games.game_2048.network import Directions, Tuples
from jaxzero.games.game_2048.rules import CELLS, Game2048
from jaxzero.games.lost_cities.network import Colours
from jaxzero.games.lost_cities.rules import LostCities
from jaxzero.games.sogo.network import Cube
from jaxzero.networks.torsos import NamedTorso


class GameNetwork(NamedTuple):
    """A whole network for one game, which gives outputs `[B, A]`, values `[B]` and features."""

    name: str
    make: Callable[[int, int, bool], nn.Module]
    """Makes the module from a width, a number of layers, and whether to use LayerNorm."""
    typical_return: float
    """The size of an ordinary return, which may be far below the game's `max_return`."""


def _is_cube(spec: Observation) -> bool:
    if not isinstance(spec, jax.ShapeDtypeStruct):
        return False
    return spec.ndim == 3 and spec.shape[1:] == (len(spec), 2 * len(spec)) and spec.dtype == bool


TORSOS = {
    "cube": NamedTorso(
        lambda config: Cube(config.width, config.blocks, config.column_channels),
        needs="bool[n, n, 2n]",
        fits=_is_cube,
    ),
    "directions": NamedTorso(
        lambda config: Directions(config.width, config.blocks, config.column_channels),
        needs="[4, 4, planes]",
        fits=lambda spec: spec.ndim == 3 and spec.shape[:2] == CELLS.shape,
    ),
}


def networks_made_for(env: Env) -> list[GameNetwork]:
    """Returns the whole networks that were made for `env`. Untuned settings use the first."""
    if isinstance(env, LostCities):
        return [
            GameNetwork("colours", functools.partial(Colours, env), env.cost),
            GameNetwork("forecasts", functools.partial(Colours, env, forecasts=True), env.cost),
        ]
    if isinstance(env, Game2048):
        return [GameNetwork("tuples", lambda *size: Tuples(env), env.max_return)]
    return []


def network_made_for(env: Env) -> GameNetwork | None:
    """Returns the whole network that untuned settings use for `env`, if it has one."""
    return next(iter(networks_made_for(env)), None)


def require_network_for(env: Env, name: str, group: str) -> GameNetwork:
    """Returns the network `name` of `env`, or else blames the `torso` in that group of settings."""
    for made in networks_made_for(env):
        if made.name == name:
            return made
    raise SettingError(f"{group}.torso", f"{name!r} is not for {env.name}; use 'mlp'")
