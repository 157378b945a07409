"""Times `Ring` against flashbax's item buffer, adding 64 items and sampling 256 in a `scan`."""

from collections.abc import Callable, Iterator, Sequence
from types import ModuleType

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree, TreeT
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import make_scan_stepper, median_seconds
from jaxzero.errors import UserError
from jaxzero.replay.ring import Ring

ADDED, SAMPLED = 64, 256


def import_flashbax() -> ModuleType:
    """Imports flashbax, or raises `UserError` with the command that installs it."""
    try:
        import flashbax
    except ImportError:
        raise UserError(
            "this benchmark's baseline is flashbax; run: pip install flashbax"
        ) from None
    return flashbax


def bench(sizes: Sequence[int] = (10**4, 10**7), steps: int = 2000) -> Iterator[Row]:
    """Yields the time to add and sample once, for full buffers of each of these `sizes`."""
    flashbax = import_flashbax()
    example = jax.tree.map(lambda x: x[0], _make_items(jnp.int32(0)))
    for size in sizes:
        ring = Ring.empty(example, ADDED, size // ADDED)
        ours = _repeat_cycle(
            ring.replace(size=ring.size + ring.capacity),
            lambda ring, items: ring.add(jax.tree.map(lambda x: x[:, None], items)),
            lambda ring, key: ring.sample(key, SAMPLED).items,
            steps,
        )
        buffer = flashbax.make_item_buffer(size, SAMPLED, SAMPLED, add_batches=True)
        theirs = _repeat_cycle(
            buffer.init(example).replace(is_full=jnp.bool_(True)),
            buffer.add,
            lambda state, key, buffer=buffer: buffer.sample(state, key).experience,  # type: ignore[misc]
            steps,
        )
        mine, baseline = (1e6 * seconds / steps for seconds in median_seconds(ours, theirs))
        yield Row("replay", size, mine, baseline, "us", baseline / mine)


def _make_items(step: Array) -> dict[str, Array]:
    """Returns a batch of 51-byte items that differ from step to step."""
    number = step + jnp.arange(ADDED)
    return {
        "board": jnp.tile(number[:, None], 14).astype(jnp.uint8),
        "policy": jnp.tile(number[:, None], 7).astype(jnp.float32),
        "value": number.astype(jnp.float32),
        "move": number,
        "done": number % 2 == 0,
    }


def _repeat_cycle(
    full: TreeT,
    add: Callable[[TreeT, dict[str, Array]], TreeT],
    sample: Callable[[TreeT, Array], PyTree],
    steps: int,
) -> Callable[[], object]:
    """Returns the function to time. It adds before it samples, so that no buffer is copied."""

    def cycle(buffer: TreeT, inputs: tuple[Array, Array]) -> tuple[TreeT, PyTree]:
        step, key = inputs
        buffer = add(buffer, _make_items(step))
        return buffer, sample(buffer, key)

    return make_scan_stepper(
        cycle, full, (jnp.arange(steps), jax.random.split(jax.random.key(0), steps))
    )
