"""Times MuZero's updates as its replay buffer grows, and its sampling against flashbax's."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.masks import random_legal
from jaxzero.algorithms.muzero.algorithm import MuZero
from jaxzero.algorithms.state import TrainState
from jaxzero.benchmarks.replay import import_flashbax
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import Cycle, make_scan_stepper, make_stepper, median_seconds
from jaxzero.replay.priorities import PrioritisedRing
from jaxzero.runs.recipes import make_algorithm
from jaxzero.search.planner import Plan

BENCH = "prioritised-replay"
BATCH, UNROLL, UPDATES = 256, 5, 4
LANES = 32
"""The number of parallel games. It is small enough that 100 games fill the smallest buffer."""
SLOTS_PER_GAME = 23
"""A random game of Connect Four takes a little under this many slots, on average."""
RUNS = 101
"""The times differ by only a few percent, so the sizes take many short turns."""


class Costs(NamedTuple):
    """The seconds spent on one batch, with a full replay buffer."""

    games: int
    """The number of games in the buffer."""
    update: float
    """A whole `muzero-connect-four` update: sampling, targets, gradient, step and priorities."""
    replay: float
    """The part of that which samples the batch and updates its priorities."""
    flashbax: float
    """The same sampling and priority update, in flashbax's prioritised trajectory buffer."""


def bench(games: Sequence[int] = (100, 10_000, 100_000), **settings: Any) -> Iterator[Row]:
    """Yields an `update` row and a `draw` row for each buffer size after the first.

    The baseline of an `update` row is the update at the first size, and its ratio is how many times
    slower the larger buffer is.
    """
    smallest, *larger = measure(games, **settings)
    for asked, costs in zip(games[1:], larger, strict=True):
        ours, baseline = 1e3 * costs.update, 1e3 * smallest.update
        notes = {"replay_share": costs.replay / costs.update}
        yield Row(BENCH, f"update, {asked} games", ours, baseline, "ms", ours / baseline, notes)
    for asked, costs in zip(games[1:], larger, strict=True):
        ours, baseline = 1e6 * costs.replay, 1e6 * costs.flashbax
        yield Row(BENCH, f"draw, {asked} games", ours, baseline, "us", baseline / ours)


def measure(games: Sequence[int], draws: int = 200, **settings: object) -> list[Costs]:
    """Times an update and its replay operations with buffers of several sizes.

    Args:
        games: About how many games each buffer holds. Each size must be 100 or more.
        draws: The number of batches that are sampled in each timed call.
        **settings: Changes to the `muzero-connect-four` preset.

    Returns:
        The costs for each size, in the same order.
    """
    flashbax, stored, updates, replays = import_flashbax(), [], [], []
    for count in games:
        algorithm, state = _fill_buffer(count, settings)
        replay = state.lanes.replay
        slots = jax.jit(lambda ring: ring.newest(ring.capacity))(replay.ring)
        stored.append(int(slots["last"].sum()))
        replays.append(_repeat_cycle(jax.tree.map(jnp.copy, replay), _sample_and_update, draws))
        flashbax_state, flashbax_cycle = _make_flashbax_buffer(flashbax, slots, replay.length)
        replays.append(_repeat_cycle(flashbax_state, flashbax_cycle, draws))
        updates.append(make_stepper(lambda state, learn=algorithm.learn: learn(state)[0], state))  # type: ignore[misc]
    update = [seconds / UPDATES for seconds in median_seconds(*updates, runs=RUNS)]
    replay = [seconds / draws for seconds in median_seconds(*replays)]
    return list(map(Costs, stored, update, replay[::2], replay[1::2]))


def _fill_buffer(games: int, settings: dict[str, object]) -> tuple[MuZero, TrainState]:
    """Returns the preset's algorithm, and a state whose buffer is full of `games` random games."""
    sizes = {
        "self_play": {"lanes": LANES},
        "replay": {"capacity": games * SLOTS_PER_GAME},
        "learn": {"batch": BATCH, "unroll": UNROLL, "updates": UPDATES},
    }
    algorithm = make_algorithm("muzero-connect-four", **settings | sizes)
    assert isinstance(algorithm, MuZero)

    def at_random(params: Params, key: Array, observations: Array, legal: Array) -> Plan:
        action, policy = random_legal(key, legal), legal / legal.sum(axis=1, keepdims=True)
        return Plan(action, action, policy, jnp.zeros(len(legal)), policy)

    def has_room(state: TrainState) -> Array:
        return state.lanes.replay.ring.size.min() < state.lanes.replay.ring.capacity

    def fill(key: Array) -> TrainState:
        play = dataclasses.replace(algorithm, planner=at_random).self_play
        return jax.lax.while_loop(has_room, lambda state: play(state)[0], algorithm.init(key))

    return algorithm, jax.jit(fill)(jax.random.key(0))


def _new_priorities(sequences: dict[str, Array], probability: Array) -> Array:
    """Returns priorities that depend on the old ones, or XLA would copy the tree to keep those."""
    return sequences["action"][:, 0] + 1 + probability


def _sample_and_update(replay: PrioritisedRing, key: Array) -> tuple[PrioritisedRing, PyTree]:
    draw = replay.sample(key, BATCH)
    return replay.update(draw, _new_priorities(draw.items, draw.probability) ** 0.5), draw.items


def _make_flashbax_buffer(
    flashbax: ModuleType, slots: dict[str, Array], length: int
) -> tuple[PyTree, Cycle]:
    buffer = flashbax.make_prioritised_trajectory_buffer(
        add_batch_size=LANES,
        sample_batch_size=BATCH,
        sample_sequence_length=length,
        period=1,
        min_length_time_axis=length,
        max_length_time_axis=slots["last"].shape[1],
        priority_exponent=0.5,
        device=jax.default_backend(),
    )

    def fill(slots: dict[str, Array]) -> PyTree:
        return buffer.add(buffer.init(jax.tree.map(lambda x: x[0, 0], slots)), slots)

    def cycle(state: PyTree, key: Array) -> tuple[PyTree, PyTree]:
        draw = buffer.sample(state, key)
        priorities = _new_priorities(draw.experience, draw.probabilities)
        return buffer.set_priorities(state, draw.indices, priorities), draw.experience

    return jax.jit(fill)(slots), cycle


def _repeat_cycle(full: PyTree, cycle: Cycle, draws: int) -> Callable[[], object]:
    return make_scan_stepper(cycle, full, jax.random.split(jax.random.key(0), draws))
