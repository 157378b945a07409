"""The two parts of AlphaZero's state."""

from typing import Any, NamedTuple

import jax
from jax import Array

from jaxzero.algorithms.alphazero.forks import Fork
from jaxzero.algorithms.base import Clock
from jaxzero.envs.batched import Games
from jaxzero.replay.ring import Ring


class Shared(NamedTuple):
    params: Any
    """The weights that play: a running average of `latest`."""
    latest: Any
    """The weights that the optimiser moves."""
    optimizer: Any
    clock: Clock


class Lanes(NamedTuple):
    key: Array
    """uint32 `[lanes, 2]`."""
    games: Games
    ring: Ring
    unsettled: Array
    """int32 `[lanes]`: how many of the ring's newest items belong to the game in progress."""
    fork: Fork | None

    def next_key(self) -> tuple["Lanes", Array]:
        """Moves every lane's key on, and gives one for this device's batch: its first lane's."""
        keys = jax.vmap(jax.random.split)(self.key)
        return self._replace(key=keys[:, 0]), keys[0, 1]
