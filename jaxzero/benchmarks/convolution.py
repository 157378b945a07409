"""Times the grid network's convolution against XLA's own, and against the machine's peak.

The peak is the rate of a large float32 matrix product. Every rate counts the direct method's
operations, so one that needs fewer of them can exceed the peak.
"""

from collections.abc import Callable, Iterator, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds
from jaxzero.networks import winograd
from jaxzero.networks.convolution import convolve

Convolve = Callable[[Array, Array], Array]
CASES = ((9, 32), (9, 64), (19, 64))
"""The side of the board and the channels."""


def bench(
    cases: Sequence[tuple[int, int]] = CASES, batch: int = 64, layers: int = 16, matrix: int = 1536
) -> Iterator[Row]:
    """Yields the GFLOP/s of a layer and its ReLU, first forwards and then with its gradients."""
    square, product = jnp.ones((matrix, matrix)), jax.jit(jnp.matmul)
    for side, channels in cases:
        boards = jnp.ones((batch, side, side, channels))
        batch_inside = boards.transpose(1, 2, 0, 3)
        kernel = jnp.ones((3, 3, channels, channels)) / (9 * channels)
        points = len(winograd.transforms(side).inputs)
        direct_work = 9 * side**2 * channels
        own_work = points**2 * channels + 2 * side * points * (side + points)
        for passes, name in (1, "forward"), (3, "with gradients"):
            *seconds, multiplying = median_seconds(
                _repeat(winograd.convolve_boards, batch_inside, kernel, layers, passes),
                _repeat(convolve, boards, kernel, layers, passes),
                lambda: product(square, square),
            )
            operations = 2 * passes * layers * batch * channels * direct_work
            ours, theirs = (operations / each / 1e9 for each in seconds)
            peak = 2 * matrix**3 / multiplying / 1e9
            notes = {"peak": peak, "share_of_peak": ours / peak, "baseline_share": theirs / peak}
            if jax.default_backend() == "cpu" and passes == 1:
                notes["share_by_own_operations"] = ours / peak * own_work / direct_work
            case = f"{side}x{side}, {channels} channels, {name}"
            yield Row("convolution", case, ours, theirs, "GFLOP/s", ours / theirs, notes)


def _repeat(
    method: Convolve, boards: Array, kernel: Array, layers: int, passes: int
) -> Callable[[], object]:
    """Returns a function that applies a layer many times in a loop, as training does."""

    def layer(x: Array, kernel: Array) -> Array:
        return jax.nn.relu(method(x, kernel))

    def forward(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return layer(*carry), carry[1]

    def with_gradients(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        output, backward = jax.vjp(layer, *carry)
        for_boards, for_kernel = backward(output)
        return for_boards, carry[1] - 1e-12 * for_kernel

    body = forward if passes == 1 else with_gradients
    run = jax.jit(lambda *start: jax.lax.fori_loop(0, layers, body, start))
    return lambda: run(boards, kernel)
