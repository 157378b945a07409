"""Checks that JAX's default device plays and learns as the CPU does, from the same state.

Rounding errors soon make two runs diverge, so only one phase of play and one update are compared.
Both devices multiply matrices in full float32, so that only a fault can cause a large difference.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxzero._utils.aliases import PyTree
from jaxzero.algorithms.base import Algorithm, Phase
from jaxzero.algorithms.state import TrainState
from jaxzero.benchmarks.rows import Figure
from jaxzero.replay.ring import Sample
from jaxzero.runs.recipes import make_algorithm

ResultT = TypeVar("ResultT")

WARM_UP = 8
"""The iterations before the comparison, since an optimiser's first steps magnify tiny gradients."""
EXAMPLES = 1024
EXAMPLE_TOLERANCE = 0.01
MIN_EQUAL_SHARE = 0.9
"""It is below 1 because one near tie that is broken differently changes the rest of a game."""
MAX_UPDATE_DIFFERENCE = 0.02

ONE_UPDATE: dict[str, object] = {"self_play": {"lanes": 64}, "learn": {"updates": 1, "average": 0}}
ONE_FIT = {"capacity": 2**14, "updates": 1}
CASES: dict[str, tuple[str, dict[str, object]]] = {
    "alphazero": ("tic-tac-toe", ONE_UPDATE),
    "muzero": ("muzero-tic-tac-toe", ONE_UPDATE),
    "stochastic-muzero": ("muzero-pig", ONE_UPDATE),
    "dqn": ("rainbow", ONE_UPDATE),
    "deep-cfr": (
        "deep-cfr-leduc",
        {"traversal": {"count": 256}, "advantage": ONE_FIT, "strategy": ONE_FIT},
    ),
}


def check_agreement(algorithm: str, **settings: object) -> Iterator[Figure]:
    """Yields the fraction of stored examples that are equal, and how much one update differs."""
    preset, changes = CASES[algorithm]
    built = make_algorithm(preset, **changes | settings)
    with jax.default_matmul_precision("highest"):
        on_cpu = Runner(built, jax.devices("cpu")[0])
        equal_share, difference = compare(on_cpu, Runner(built, jax.devices()[0]))
    unit = "share of equal examples"
    yield Figure("agrees", f"{algorithm} play", equal_share, unit, at_least=MIN_EQUAL_SHARE)
    unit = "relative difference"
    yield Figure("agrees", f"{algorithm} update", difference, unit, at_most=MAX_UPDATE_DIFFERENCE)


class Runner:
    """Runs an algorithm's phases on one device. It takes and returns states on the host."""

    def __init__(self, algorithm: Algorithm, device: jax.Device) -> None:
        self.algorithm, self.device = algorithm, device
        self._play, *self._learning = map(self._jit_phase, algorithm.phases.values())

    def play(self, state: TrainState) -> TrainState:
        """Runs the first phase, which collects examples."""
        return self.call(self._play, state)

    def learn(self, state: TrainState) -> TrainState:
        """Runs all the phases after the first."""
        for phase in self._learning:
            state = self.call(phase, state)
        return state

    def call(self, function: Callable[..., ResultT], *arguments: PyTree) -> ResultT:
        """Calls `function` on this device, and copies its result to the host."""
        return jax.device_get(function(*jax.device_put(arguments, self.device)))

    @staticmethod
    def _jit_phase(phase: Phase) -> Callable[[TrainState], TrainState]:
        return jax.jit(lambda state: phase(state, None)[0])


def compare(reference: Runner, other: Runner) -> tuple[float, float]:
    """Returns the fraction of equal examples, and the relative difference between the updates."""
    algorithm, key = reference.algorithm, np.zeros(2, np.uint32)
    state = new = reference.call(jax.jit(lambda key: algorithm.init(key).with_progress(0.5)), key)
    for _ in range(WARM_UP):
        state = reference.learn(reference.play(state))

    # The buffer starts empty, so that every example drawn comes from this one phase.
    empty = new._replace(shared=state.shared)
    draw = jax.jit(lambda state: algorithm.sample(state, jnp.asarray(key), EXAMPLES))
    expected_sample = reference.call(draw, reference.play(empty))
    actual_sample = reference.call(draw, other.play(empty))

    before = reference.play(state)
    old, expected, actual = map(
        _flatten_params, (before, reference.learn(before), other.learn(before))
    )
    difference = np.linalg.norm(actual - expected) / np.linalg.norm(expected - old)
    return _equal_share(expected_sample, actual_sample), float(difference)


def _equal_share(expected: Sample, actual: Sample) -> float:
    def close(first: np.ndarray, second: np.ndarray) -> np.ndarray | np.bool_:
        first, second = (np.asarray(x, np.float32).reshape(EXAMPLES, -1) for x in (first, second))
        return np.isclose(first, second, rtol=EXAMPLE_TOLERANCE, atol=EXAMPLE_TOLERANCE).all(axis=1)

    equal = np.all(jax.tree.leaves(jax.tree.map(close, expected, actual)), axis=0)
    return float(equal[expected.valid].mean())


def _flatten_params(state: TrainState) -> np.ndarray:
    return np.concatenate(jax.tree.leaves(state.shared.params), axis=None)
