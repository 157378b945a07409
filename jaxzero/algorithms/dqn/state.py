"""The two parts of DQN's state."""

from typing import Any, NamedTuple

from jax import Array

from jaxzero.algorithms.base import Clock
from jaxzero.algorithms.dqn.agent import Recall
from jaxzero.envs.batched import Games
from jaxzero.replay.priorities import PrioritisedRing


class Shared(NamedTuple):
    params: Any
    """The weights that play."""
    latest: Any
    """The weights that the optimiser moves, or `None` if those are `params`."""
    target: Any
    """The target network's, or `None`."""
    optimizer: Any
    clock: Clock
    since_sync: Array
    """int32 `[]`: env steps since `target` was due to change, times `learn.updates`."""
    next_lane: Array
    """int32 `[]`: with no replay, the first lane of the next batch, counted over all devices."""

    @property
    def learning(self) -> Any:
        return self.params if self.latest is None else self.latest


class Lanes(NamedTuple):
    key: Array
    """uint32 `[lanes, 2]`."""
    games: Games
    gained: Array
    """float32 `[lanes]`: player 0's rewards so far in each game."""
    recall: Recall
    replay: PrioritisedRing
