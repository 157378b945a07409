"""The ring against flashbax's item buffer: add 64 items and sample 256, inside `scan`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds, scanned
from jaxzero.errors import UserError
from jaxzero.replay.ring import Ring

ADDED, SAMPLED = 64, 256


def import_flashbax() -> Any:
    try:
        import flashbax
    except ImportError:
        raise UserError("the replay's baseline is flashbax; run: pip install flashbax") from None
    return flashbax


def bench(sizes: Sequence[int] = (10**4, 10**7), steps: int = 2000) -> Iterator[Row]:
    flashbax = import_flashbax()
    example = jax.tree.map(lambda x: x[0], _items(jnp.int32(0)))
    for size in sizes:
        ring = Ring.empty(example, ADDED, size // ADDED)
        ours = _cycles(
            ring.replace(size=ring.size + ring.capacity),
            lambda ring, items: ring.add(jax.tree.map(lambda x: x[:, None], items)),
            lambda ring, key: ring.sample(key, SAMPLED).items,
            steps,
        )
        buffer = flashbax.make_item_buffer(size, SAMPLED, SAMPLED, add_batches=True)
        theirs = _cycles(
            buffer.init(example).replace(is_full=jnp.bool_(True)),
            buffer.add,
            lambda state, key, buffer=buffer: buffer.sample(state, key).experience,  # type: ignore[misc]
            steps,
        )
        mine, baseline = (1e6 * seconds / steps for seconds in median_seconds(ours, theirs))
        yield Row("replay", size, mine, baseline, "us", baseline / mine)


def _items(step: Array) -> dict[str, Array]:
    """A batch of 51-byte items that differ from step to step."""
    number = step + jnp.arange(ADDED)
    return {
        "board": jnp.tile(number[:, None], 14).astype(jnp.uint8),
        "policy": jnp.tile(number[:, None], 7).astype(jnp.float32),
        "value": number.astype(jnp.float32),
        "move": number,
        "done": number % 2 == 0,
    }


def _cycles(full: Any, add: Any, sample: Any, steps: int) -> Callable[[], Any]:
    """Adds before it samples, so that neither buffer is copied, and keeps each whole sample."""

    def cycle(buffer: Any, inputs: tuple[Array, Array]) -> tuple[Any, Any]:
        buffer = add(buffer, _items(inputs[0]))
        return buffer, sample(buffer, inputs[1])

    return scanned(cycle, full, (jnp.arange(steps), jax.random.split(jax.random.key(0), steps)))
