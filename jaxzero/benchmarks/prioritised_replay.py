"""MuZero's replay as it fills: an update against a small ring's, and draws against flashbax."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import random_legal
from jaxzero.algorithms.base import TrainState
from jaxzero.algorithms.muzero.algorithm import MuZero
from jaxzero.benchmarks.replay import import_flashbax
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds, scanned, stateful
from jaxzero.replay.priorities import PrioritisedRing
from jaxzero.runs.recipes import make_algorithm
from jaxzero.search.planner import Plan

BENCH = "prioritised-replay"
BATCH, UNROLL, UPDATES = 256, 5, 4
LANES = 32
"""Few enough for 100 games to fill them."""
SLOTS_PER_GAME = 23
"""A random game of Connect Four takes a little under this many, on average."""
RUNS = 101
"""The differences are a few hundredths, so the turns are short and many."""


class Costs(NamedTuple):
    """With a full ring of about `games` games. Times are in seconds, for one batch."""

    games: int
    update: float
    """A whole one of `muzero-connect-four`: draw, targets, gradient, optimiser, priorities."""
    replay: float
    """Drawing the batch and updating its priorities, alone."""
    flashbax: float
    """The same, in flashbax's prioritised trajectory buffer."""


def bench(games: Sequence[int] = (100, 10_000, 100_000), **settings: Any) -> Iterator[Row]:
    """The first size is the baseline of the others' updates. Their ratio is ours to that."""
    smallest, *larger = measure(games, **settings)
    for asked, costs in zip(games[1:], larger, strict=True):
        times = 1e3 * costs.update, 1e3 * smallest.update
        notes = {"replay_share": costs.replay / costs.update}
        yield Row(BENCH, f"update, {asked} games", *times, "ms", times[0] / times[1], notes)
    for asked, costs in zip(games[1:], larger, strict=True):
        times = 1e6 * costs.replay, 1e6 * costs.flashbax
        yield Row(BENCH, f"draw, {asked} games", *times, "us", times[1] / times[0])


def measure(games: Sequence[int], draws: int = 200, **settings: Any) -> list[Costs]:
    """The costs at each size. `settings` change the preset's."""
    flashbax, stored, updates, replays = import_flashbax(), [], [], []
    for count in games:
        algorithm, state = _filled(count, settings)
        replay = state.lanes.replay
        slots = jax.jit(lambda ring: ring.newest(ring.capacity))(replay.ring)
        stored.append(int(slots["last"].sum()))
        replays.append(_cycles(jax.tree.map(jnp.copy, replay), _ours, draws))
        replays.append(_cycles(*_theirs(flashbax, slots, replay.length), draws))
        updates.append(stateful(lambda state, learn=algorithm.learn: learn(state)[0], state))  # type: ignore[misc]
    update = [seconds / UPDATES for seconds in median_seconds(*updates, runs=RUNS)]
    replay = [seconds / draws for seconds in median_seconds(*replays)]
    return list(map(Costs, stored, update, replay[::2], replay[1::2]))


def _filled(games: int, settings: dict[str, Any]) -> tuple[MuZero, TrainState]:
    """The preset with a ring that `games` random games fill."""
    sizes = {
        "self_play": {"lanes": LANES},
        "replay": {"capacity": games * SLOTS_PER_GAME},
        "learn": {"batch": BATCH, "unroll": UNROLL, "updates": UPDATES},
    }
    algorithm = make_algorithm("muzero-connect-four", **settings | sizes)
    assert isinstance(algorithm, MuZero)

    def at_random(params: Any, key: Array, observations: Array, legal: Array) -> Plan:
        action, policy = random_legal(key, legal), legal / legal.sum(axis=1, keepdims=True)
        return Plan(action, action, policy, jnp.zeros(len(legal)), policy)

    def has_room(state: TrainState) -> Array:
        return state.lanes.replay.ring.size.min() < state.lanes.replay.ring.capacity

    def filled(key: Array) -> TrainState:
        play = dataclasses.replace(algorithm, planner=at_random).self_play
        return jax.lax.while_loop(has_room, lambda state: play(state)[0], algorithm.init(key))

    return algorithm, jax.jit(filled)(jax.random.key(0))


def _new_priorities(runs: Any, probability: Array) -> Array:
    """They depend on those just read, or XLA would copy the tree to keep the old ones."""
    return runs["action"][:, 0] + 1 + probability


def _ours(replay: PrioritisedRing, key: Array) -> tuple[PrioritisedRing, Any]:
    draw = replay.sample(key, BATCH)
    return replay.update(draw, _new_priorities(draw.items, draw.probability) ** 0.5), draw.items


def _theirs(flashbax: Any, slots: Any, length: int) -> tuple[Any, Callable[..., Any]]:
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

    def filled(slots: Any) -> Any:
        return buffer.add(buffer.init(jax.tree.map(lambda x: x[0, 0], slots)), slots)

    def cycle(state: Any, key: Array) -> tuple[Any, Any]:
        draw = buffer.sample(state, key)
        priorities = _new_priorities(draw.experience, draw.probabilities)
        return buffer.set_priorities(state, draw.indices, priorities), draw.experience

    return jax.jit(filled)(slots), cycle


def _cycles(full: Any, cycle: Callable[..., Any], draws: int) -> Callable[[], Any]:
    return scanned(cycle, full, jax.random.split(jax.random.key(0), draws))
