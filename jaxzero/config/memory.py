"""Refusing, before it starts, work that cannot fit in memory."""

from typing import Any

import jax
import psutil

from jaxzero.config.errors import UserError


def size_in_bytes(arrays: Any) -> int:
    """Of a pytree of arrays, or of their shapes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(arrays))


def require_room(needed: float, what: str, fix: str) -> None:
    """Refuses `needed` bytes if one accelerator has fewer or, with none, if the host has."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    if needed > (room := limit or psutil.virtual_memory().total):
        raise UserError(
            f"{what} needs {needed / 2**30:.1f} GiB, and there is {room / 2**30:.1f} GiB; {fix}"
        )
