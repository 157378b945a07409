"""Coordinates the processes (hosts) of a multi-host training run.

Every host runs the same program and reads the same folder. Each writes its own shards of a
checkpoint, and the first host, which is called the lead, writes everything else. Apart from
`is_lead`, these functions are collective: every host must call them, in the same order. With a
single process they do no communication.
"""

import contextlib
import zlib
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxzero._utils.aliases import TreeT
from jaxzero.errors import UserError


def is_lead() -> bool:
    """Returns whether this process is the first host."""
    return jax.process_index() == 0


def from_each(*numbers: int) -> np.ndarray:
    """Gathers every host's `numbers`, which must be below 2**32, into `[hosts, len(numbers)]`."""
    own = np.array(numbers, np.uint32)
    return own[None] if jax.process_count() == 1 else multihost_utils.process_allgather(own)


def wait_for_all() -> None:
    """Blocks until every host has called this function."""
    from_each(0)


def agree_on_progress(seconds: float, stop: bool) -> tuple[float, bool]:
    """Returns the lead's `seconds`, and whether any host wants to `stop`."""
    whole, micro = divmod(round(seconds * 1e6), 10**6)
    wholes, micros, stops = from_each(whole, micro, stop).T
    return int(wholes[0]) + int(micros[0]) / 1e6, bool(stops.any())


def require_same(value: object, what: str, fix: str) -> None:
    """Raises `UserError` on every host unless `repr(value)` is the same on all of them."""
    if np.ptp(from_each(zlib.crc32(repr(value).encode()))):
        raise UserError(f"the hosts have different {what}; {fix}")


def together() -> contextlib.AbstractContextManager[None]:
    """Raises `UserError` on every host if the block raises it on any, so none is left waiting."""
    return _share_errors(
        UserError, lambda host: UserError(f"host {host} has refused to start; see its message")
    )


def failing_together(failure: str) -> contextlib.AbstractContextManager[None]:
    """Waits until every host has run the block, and raises `OSError` on all if any one did.

    Args:
        failure: The start of the other hosts' message, such as `cannot save a checkpoint`.
    """
    return _share_errors(
        OSError, lambda host: OSError(f"{failure} (host {host} has failed, and says why)")
    )


def reading_together(what: object) -> contextlib.AbstractContextManager[None]:
    """Raises on every host if any one cannot read `what` in the block, or finds it damaged."""
    return _share_errors(
        (OSError, UserError), lambda host: OSError(f"host {host} cannot read {what}, and says why")
    )


@contextlib.contextmanager
def _share_errors(
    caught: type[Exception] | tuple[type[Exception], ...], error_for: Callable[[int], Exception]
) -> Iterator[None]:
    try:
        yield
    except caught:
        from_each(True)
        raise
    if (failed := from_each(False)).any():
        raise error_for(int(failed.argmax()))


def on_host(tree: TreeT) -> TreeT:
    """Copies `tree` into NumPy arrays, gathering any shards that other hosts hold."""

    def copy(array: jax.Array) -> np.ndarray:
        # A view would be overwritten when the next phase is donated its buffer.
        if array.is_fully_addressable or array.is_fully_replicated:
            return np.array(array)
        return np.array(multihost_utils.process_allgather(array, tiled=True))

    return jax.tree.map(copy, tree)
