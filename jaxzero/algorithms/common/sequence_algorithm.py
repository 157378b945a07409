"""The outline of an algorithm that learns from sequences of moves, drawn by their priority."""

import abc
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero.algorithms.base import Metrics, PhaseResult
from jaxzero.algorithms.collectives import sum_over_devices
from jaxzero.algorithms.common.examples import (
    Examples,
    item_spec,
    items_by_age,
)
from jaxzero.algorithms.common.learner import Learner
from jaxzero.algorithms.common.replay_algorithm import NetworkT, ReplayAlgorithm
from jaxzero.algorithms.common.rollout import (
    EpisodeStats,
    Transition,
    make_transition,
    move_on,
    next_key,
)
from jaxzero.algorithms.common.sequences import Slots, add_moves, load_slots, replay_over
from jaxzero.algorithms.state import TrainState
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError
from jaxzero.replay.priorities import Draw
from jaxzero.replay.ring import Sample


class Chosen(NamedTuple):
    """What `choose` returned for each lane."""

    action: Array
    extras: PyTree


class SequenceAlgorithm(ReplayAlgorithm[NetworkT]):
    """An algorithm whose `lanes.replay` holds slots, and whose loss gives their priorities.

    The config also has the group `replay`.
    """

    least_error: ClassVar[float] = 0.0
    """Added to each `value_error` before it becomes a priority."""

    @abc.abstractmethod
    def draw(self, state: TrainState, key: Array, batch: int) -> tuple[Examples, Draw]:
        """Draws `batch` sequences. Returns the examples for the loss, and the draw itself."""

    @abc.abstractmethod
    def slots_of(self, lanes: PyTree, step: Transition) -> tuple[PyTree, tuple[Slots, Metrics]]:
        """Returns the lanes after a move; and its slots, with any numbers `[lanes]` to average."""

    def store(self, state: TrainState, slots: Slots) -> TrainState:
        """Adds `slots` `[moves, lanes, ...]` to the replay buffer."""
        replay = add_moves(state.lanes.replay, slots)
        return state._replace(lanes=state.lanes._replace(replay=replay))

    def self_play(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        lanes, (slots, numbers), metrics = self.play_moves(state, self.slots_of, axis_name)
        state = self.store(state._replace(lanes=lanes), slots)
        return state, _with_means(metrics, numbers, axis_name)

    # The next three methods are `self_play` a move at a time, as `Stepwise` describes.

    def act(self, state: TrainState) -> tuple[TrainState, Chosen]:
        lanes, key = next_key(state.lanes)
        now = BatchedEnv(self.env).observe(lanes.games)
        return state._replace(lanes=lanes), Chosen(*self.choose(state.shared, lanes, now, key))

    def record(
        self, state: TrainState, choice: Chosen, games: Games, after: TimeStep
    ) -> tuple[TrainState, tuple[EpisodeStats, Metrics]]:
        now = BatchedEnv(self.env).observe(state.lanes.games)
        lanes, stats = move_on(self.env, state.lanes, games, now, after, observes_ends=True)
        step = make_transition(now, choice.action, choice.extras, after)
        lanes, (slots, numbers) = self.slots_of(lanes, step)
        one_move = jax.tree.map(lambda x: x[None], slots)
        return self.store(state._replace(lanes=lanes), one_move), (stats, numbers)

    def play_metrics(
        self, state: TrainState, recorded: PyTree, axis_name: str | None = None
    ) -> Metrics:
        stats, numbers = recorded
        return _with_means(stats.metrics(axis_name), numbers, axis_name)

    def learner_for_update(self, key: Array) -> Learner:
        """Returns the learner for the update with this `key`, if the loss needs random numbers."""
        return self.learner

    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        return sum_over_devices(state.lanes.replay.trees.totals.sum(), axis_name) > 0

    def update_once(
        self, state: TrainState, key: Array, batch: int, ready: Array, axis_name: str | None
    ) -> PhaseResult:
        (shared, lanes), config = state, self.config.replay
        examples, draw = self.draw(state, key, batch)
        weights = draw.weights(config.importance_at(shared.clock.progress))
        shared, measured = self.learner_for_update(key).update(
            shared, examples, key, axis_name, weights=weights, ready=ready
        )
        if config.capacity and config.priority_exponent:
            errors = measured.per_example["value_error"] + self.least_error
            learnt = draw._replace(valid=draw.valid & ready)
            replay = lanes.replay.update(learnt, errors**config.priority_exponent)
            lanes = lanes._replace(replay=replay)
        return TrainState(shared, lanes), measured.metrics

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        examples, draw = self.draw(state, key, batch)
        return Sample(examples, draw.valid)

    def examples(self, state: TrainState) -> Examples:
        """Returns the slots of finished games, lane after lane. A first game may lack its start."""
        ring = state.lanes.replay.ring
        slots, age = items_by_age(ring)
        ended = np.logical_or.accumulate(slots["last"][:, ::-1], axis=1)[:, ::-1]
        return {
            name: x[ended & (age < np.asarray(ring.size)[:, None])] for name, x in slots.items()
        }

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        ring = state.lanes.replay.ring
        if not self.config.replay.capacity:
            raise UserError("this run has no replay to hold them; set replay.capacity")
        if "policy" in examples and "policy" not in item_spec(ring):
            raise UserError(f"it holds a search's examples; export a run of {type(self).__name__}")
        old = state.lanes.replay
        replay = replay_over(load_slots(ring, examples), old.length, old.history)
        return state._replace(lanes=state.lanes._replace(replay=replay))

    def check_loss(self) -> Metrics:
        metrics, replay = super().check_loss(), self.config.replay
        if replay.capacity and replay.priority_exponent and "value_error" not in metrics:
            raise UserError(
                "the loss has no metric 'value_error', from which priorities are made; "
                "return one, or set replay.priority_exponent to 0"
            )
        return metrics


def _with_means(metrics: Metrics, numbers: Metrics, axis_name: str | None) -> Metrics:
    """Adds the mean of each of `numbers`, over all the moves of all devices, to `metrics`."""
    sums = sum_over_devices(jax.tree.map(jnp.sum, numbers), axis_name)
    return metrics | {name: total / metrics["env_steps"] for name, total in sums.items()}
