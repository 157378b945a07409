"""Whether JAX's default device plays and learns as the CPU does, from one and the same state.

Rounding soon sends two runs apart, so only one phase of play and one update are compared. Both use
full float32 products, which leaves a fault as the only cause of a large difference.
"""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxzero.algorithms.base import Algorithm, Phase, TrainState
from jaxzero.benchmarks.rows import Figure
from jaxzero.replay.ring import Sample
from jaxzero.runs.recipes import make_algorithm

WARM_UP = 8
"""Iterations before the comparison. An optimiser's first steps magnify the smallest gradients."""
EXAMPLES = 1024
EXAMPLE_TOLERANCE = 0.01
LEAST_EQUAL_SHARE = 0.9
"""One near tie that falls the other way changes the rest of a game."""
MOST_UPDATE_DIFFERENCE = 0.02

ONE_UPDATE = {"self_play": {"lanes": 64}, "learn": {"updates": 1, "average": 0}}
ONE_FIT = {"capacity": 2**14, "updates": 1}
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "alphazero": ("tic-tac-toe", ONE_UPDATE),
    "muzero": ("muzero-tic-tac-toe", ONE_UPDATE),
    "dqn": ("rainbow", ONE_UPDATE),
    "deep-cfr": (
        "deep-cfr-leduc",
        {"traversal": {"count": 256}, "advantage": ONE_FIT, "strategy": ONE_FIT},
    ),
}


def agrees(algorithm: str, **settings: Any) -> Iterator[Figure]:
    """Yields the share of equal examples that play stores, and how much an update differs."""
    preset, changes = CASES[algorithm]
    built = make_algorithm(preset, **changes | settings)
    with jax.default_matmul_precision("highest"):
        on_cpu = Runner(built, jax.devices("cpu")[0])
        equal_share, difference = compare(on_cpu, Runner(built, jax.devices()[0]))
    unit = "share of equal examples"
    yield Figure("agrees", f"{algorithm} play", equal_share, unit, at_least=LEAST_EQUAL_SHARE)
    unit = "relative difference"
    yield Figure("agrees", f"{algorithm} update", difference, unit, at_most=MOST_UPDATE_DIFFERENCE)


class Runner:
    """An algorithm's phases on one device. States go in and come out on the host."""

    def __init__(self, algorithm: Algorithm, device: jax.Device) -> None:
        self.algorithm, self.device = algorithm, device
        self._play, *self._learning = map(self._jitted, algorithm.phases.values())

    def play(self, state: TrainState) -> TrainState:
        return self.call(self._play, state)

    def learn(self, state: TrainState) -> TrainState:
        for phase in self._learning:
            state = self.call(phase, state)
        return state

    def call(self, function: Any, *arguments: Any) -> Any:
        return jax.device_get(function(*jax.device_put(arguments, self.device)))

    @staticmethod
    def _jitted(phase: Phase) -> Any:
        return jax.jit(lambda state: phase(state, None)[0])


def compare(reference: Runner, other: Runner) -> tuple[float, float]:
    """The share of equal examples, and the difference of the updates as a share of their size."""
    algorithm, key = reference.algorithm, np.zeros(2, np.uint32)
    state = new = reference.call(jax.jit(lambda key: algorithm.init(key).with_progress(0.5)), key)
    for _ in range(WARM_UP):
        state = reference.learn(reference.play(state))

    # The buffer starts empty, so that every example drawn comes from this one phase.
    empty = new._replace(shared=state.shared)
    draw = jax.jit(lambda state: algorithm.sample(state, jnp.asarray(key), EXAMPLES))
    samples = [reference.call(draw, runner.play(empty)) for runner in (reference, other)]

    before = reference.play(state)
    old, wanted, found = map(_weights, (before, reference.learn(before), other.learn(before)))
    difference = np.linalg.norm(found - wanted) / np.linalg.norm(wanted - old)
    return _equal_share(*samples), float(difference)


def _equal_share(wanted: Sample, found: Sample) -> float:
    def close(first: np.ndarray, second: np.ndarray) -> np.ndarray | np.bool_:
        first, second = (np.asarray(x, np.float32).reshape(EXAMPLES, -1) for x in (first, second))
        return np.isclose(first, second, rtol=EXAMPLE_TOLERANCE, atol=EXAMPLE_TOLERANCE).all(axis=1)

    equal = np.all(jax.tree.leaves(jax.tree.map(close, wanted, found)), axis=0)
    return float(equal[wanted.valid].mean())


def _weights(state: TrainState) -> np.ndarray:
    return np.concatenate(jax.tree.leaves(state.shared.params), axis=None)
