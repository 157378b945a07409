"""What the processes of one run do together. With a single process, next to nothing.

Every host runs the same program and reads the same folder. Each writes its own shards of a
checkpoint, and the first, the lead, writes everything else.
"""

import contextlib
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxzero.errors import UserError


def is_lead() -> bool:
    return jax.process_index() == 0


def from_each(*numbers: int) -> np.ndarray:
    """`[hosts, len(numbers)]`: every host's `numbers`, below 2**32. It waits for them all."""
    own = np.array(numbers, np.uint32)
    return own[None] if jax.process_count() == 1 else multihost_utils.process_allgather(own)


def wait_for_all() -> None:
    from_each(0)


def agreed(seconds: float, stop: bool) -> tuple[float, bool]:
    """The lead's `seconds`, and whether any host wants to `stop`."""
    each = from_each(*divmod(round(seconds * 1e6), 10**6), stop)
    return int(each[0, 0]) + int(each[0, 1]) / 1e6, bool(each[:, 2].any())


def require_same(value: object, what: str, fix: str) -> None:
    if np.ptp(from_each(zlib.crc32(repr(value).encode()))):
        raise UserError(f"the hosts have different {what}; {fix}")


def together() -> contextlib.AbstractContextManager[None]:
    """If one host refuses what the user gave, so do the rest, who would otherwise wait for it."""
    return _sharing(
        UserError, lambda host: UserError(f"host {host} has refused to start; see its message")
    )


def failing_together(failure: str) -> contextlib.AbstractContextManager[None]:
    """Waits until every host has run the block. If one raises `OSError`, so do the rest.

    Args:
        failure: how the other hosts' message begins, such as `cannot save a checkpoint`.
    """
    return _sharing(
        OSError, lambda host: OSError(f"{failure} (host {host} has failed, and says why)")
    )


def reading_together(what: object) -> contextlib.AbstractContextManager[None]:
    """As `failing_together`, for reading `what`, which may also be found to be damaged."""
    return _sharing(
        (OSError, UserError), lambda host: OSError(f"host {host} cannot read {what}, and says why")
    )


@contextlib.contextmanager
def _sharing(
    caught: type[Exception] | tuple[type[Exception], ...], error_for: Callable[[int], Exception]
) -> Iterator[None]:
    try:
        yield
    except caught:
        from_each(True)
        raise
    if (failed := from_each(False)).any():
        raise error_for(int(failed.argmax()))


def on_host(tree: Any) -> Any:
    """A copy of `tree` in NumPy's arrays. Every host must ask, since they pool their shares."""

    def copied(array: jax.Array) -> np.ndarray:
        # A view would be overwritten when the next phase is donated its buffer.
        if array.is_fully_addressable or array.is_fully_replicated:
            return np.array(array)
        return np.array(multihost_utils.process_allgather(array, tiled=True))

    return jax.tree.map(copied, tree)
