"""The contract of an algorithm that can be driven one move at a time, beside an emulator."""

import abc
from typing import Protocol

from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero.algorithms.base import Algorithm, Metrics, PhaseResult
from jaxzero.algorithms.state import TrainState
from jaxzero.envs.batched import Games, TimeStep


class Choice(Protocol):
    """What `Stepwise.act` returns: a pytree that holds the actions, and anything else to record."""

    @property
    def action(self) -> Array: ...


class Stepwise(Algorithm):
    """An algorithm that can be driven a move at a time, and so learn while an emulator is stepped.

    Any other algorithm's `rollout` waits for the emulator.

    Its config has `self_play.lanes`, `self_play.moves` and `learn.updates`. Apart from the state
    and the metrics, every array that passes in or out is `[lanes, ...]`.
    """

    @abc.abstractmethod
    def restart(self, state: TrainState, games: Games) -> TrainState:
        """Returns `state` at the start of new `games`. Those in progress end as if truncated."""

    @abc.abstractmethod
    def act(self, state: TrainState) -> tuple[TrainState, Choice]:
        """Selects an action for each game. Returns the new state and the choice."""

    @abc.abstractmethod
    def record(
        self, state: TrainState, choice: PyTree, games: Games, after: TimeStep
    ) -> tuple[TrainState, PyTree]:
        """Stores the result of `choice`, which is given as `BatchedEnv.step` returns it.

        Returns:
            The new state, and the move's statistics for `play_metrics`.
        """

    @abc.abstractmethod
    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        """Returns whether enough is stored to learn from."""

    @abc.abstractmethod
    def update(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Makes one gradient update. Returns the new state and the update's metrics."""

    @abc.abstractmethod
    def play_metrics(
        self, state: TrainState, recorded: PyTree, axis_name: str | None = None
    ) -> Metrics:
        """Returns an iteration's metrics of play, from the stacked statistics of `record`."""

    @abc.abstractmethod
    def update_metrics(self, state: TrainState, each: Metrics, learnt: Array) -> Metrics:
        """Returns an iteration's metrics of learning, from the stacked metrics of `update`.

        They count only if `learnt` is set.
        """
