"""Learning from sequences of moves in a prioritised replay buffer, as MuZero and DQN do.

Each lane stores its games one after another. A slot holds a position and the move that followed.
A game's last position has a slot too, which is marked `last`, and at which no sequence starts.
"""

import abc
import functools
from collections.abc import Mapping
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.algorithms.base import Metrics, TrainState
from jaxzero.algorithms.collectives import sum_over_devices
from jaxzero.algorithms.common.examples import (
    Examples,
    fit_to_ring,
    item_spec,
    items_by_age,
    scalar_spec,
)
from jaxzero.algorithms.common.learner import Learner
from jaxzero.algorithms.common.replay_algorithm import NetworkT, ReplayAlgorithm
from jaxzero.algorithms.common.rollout import Transition
from jaxzero.envs.base import Env, observation_spec
from jaxzero.errors import UserError
from jaxzero.networks.world_model import SIGNS
from jaxzero.replay.priorities import Draw, PrioritisedRing
from jaxzero.replay.ring import Ring, Sample


class SequenceAlgorithm(ReplayAlgorithm[NetworkT]):
    """An algorithm whose `lanes.replay` holds slots, and whose loss gives their priorities.

    The config also has the group `replay`.
    """

    least_error: ClassVar[float] = 0.0
    """Added to each `value_error` before it becomes a priority."""

    @abc.abstractmethod
    def draw(self, state: TrainState, key: Array, batch: int) -> tuple[Examples, Draw]:
        """Draws `batch` sequences. Returns the examples for the loss, and the draw itself."""

    def learner_for_update(self, key: Array) -> Learner:
        """Returns the learner for the update with this `key`, if the loss needs random numbers."""
        return self.learner

    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        return sum_over_devices(state.lanes.replay.trees.totals.sum(), axis_name) > 0

    def update_once(
        self, state: TrainState, key: Array, batch: int, ready: Array, axis_name: str | None
    ) -> tuple[TrainState, Metrics]:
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
        replay = replay_over(_load_slots(ring, examples), old.length, old.history)
        return state._replace(lanes=state.lanes._replace(replay=replay))

    def check_loss(self) -> Metrics:
        metrics, replay = super().check_loss(), self.config.replay
        if replay.capacity and replay.priority_exponent and "value_error" not in metrics:
            raise UserError(
                "the loss has no metric 'value_error', from which priorities are made; "
                "return one, or set replay.priority_exponent to 0"
            )
        return metrics


def move_spec(env: Env) -> Examples:
    """Returns the shapes of a slot."""
    return {
        "observation": observation_spec(env),
        "legal": jax.ShapeDtypeStruct((env.num_actions,), bool),
        "action": scalar_spec(jnp.int32),
        "reward": scalar_spec(jnp.float32),
        # One of `SIGNS`. In a last slot it is 0, or 1 if a limit cut the game short.
        "sign": scalar_spec(jnp.int8),
        "last": scalar_spec(bool),
    }


def make_slots(
    step: Transition, more: Examples, *, limit_ends_game: bool = False
) -> tuple[Examples, Examples]:
    """Returns the slot of a move, and the last slot that follows it if it ends the game.

    Args:
        step: one move in every lane.
        more: further fields for the move's slot. They are zeros in the last slot.
        limit_ends_game: whether a truncated game counts as one that the rules ended.
    """
    ended = step.after.finished if limit_ends_game else step.after.terminated
    move = {
        "observation": step.now.observation,
        "legal": step.now.legal,
        "action": step.action,
        "reward": step.reward,
        "sign": jnp.where(ended, 0, step.sign).astype(jnp.int8),
        "last": jnp.zeros_like(ended),
    } | more
    return move, jax.tree.map(jnp.zeros_like, move) | {
        "observation": step.after.observation,
        "legal": step.after.legal & ~ended[:, None],
        "sign": jnp.where(ended, 0, 1).astype(jnp.int8),
        "last": jnp.ones_like(ended),
    }


def add_moves(
    replay: PrioritisedRing, moves: Examples, lasts: Examples, finished: Array
) -> PrioritisedRing:
    """Stores `moves`, each followed by its slot of `lasts` if it `finished` a game.

    All three have leaves `[moves, lanes, ...]`, as a scan gives them.
    """

    def interleave(moves: Array, lasts: Array) -> Array:
        return jnp.stack([moves, lasts], axis=1).reshape(-1, *moves.shape[1:]).swapaxes(0, 1)

    keep = interleave(jnp.ones_like(finished), finished)
    return replay.add(jax.tree.map(interleave, moves, lasts), keep)


@functools.partial(jax.jit, static_argnums=(1, 2))  # Or the whole ring would be unpacked.
def replay_over(ring: Ring, length: int, history: int = 0) -> PrioritisedRing:
    """Returns the prioritised replay buffer of the sequences of `length` slots in `ring`."""
    return PrioritisedRing.over(ring, length, is_start=_has_move, history=history)


def _has_move(slots: Examples) -> Array:
    return ~slots["last"]


def _load_slots(ring: Ring, examples: Mapping[str, np.ndarray]) -> Ring:
    """Returns a ring that holds just the exported slots `examples`.

    Each lane takes a stretch of them. A game that goes on past a stretch is cut, as by a limit.
    """
    slots = fit_to_ring(ring, examples)
    allowed = {"action": np.arange(slots["legal"].shape[1]), "sign": np.array(SIGNS)}
    for name, values in allowed.items():
        if not np.isin(examples[name], values).all():
            raise UserError(f"{name} must be a whole number from {values[0]} to {values[-1]}")
    stretches = np.array_split(np.arange(len(slots["last"])), ring.lanes)
    ends = [stretch[-1] for stretch in stretches if len(stretch)]
    slots["sign"][ends] = np.where(slots["last"][ends], slots["sign"][ends], 1)
    slots["last"][ends] = True
    # `refilled` deals to the lanes in turn.
    dealt = np.argsort(np.concatenate([np.arange(len(each)) for each in stretches]), kind="stable")
    return jax.jit(Ring.refilled)(ring, jax.tree.map(lambda x: x[dealt], slots))
