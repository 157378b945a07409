"""Converts a pytree to a flat table of arrays named by their paths, which is how files store it."""

import zlib
from collections.abc import Mapping
from typing import Protocol

import jax
import numpy as np

from jaxzero._utils.aliases import PyTree, TreeT
from jaxzero._utils.random_keys import unwrap_keys, wrap_keys
from jaxzero._utils.trees import path_name
from jaxzero.errors import UserError

Table = Mapping[str, np.ndarray]
"""Arrays by their paths in a pytree, such as `params/Dense_0/kernel`."""


class StoredArray(Protocol):
    """An array that is in memory or still on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...


class MismatchError(UserError):
    """Stored arrays do not have the names, shapes and dtypes that the settings call for."""

    def __init__(self, source: object, array: str) -> None:
        super().__init__(source, array)
        self.source, self.array = source, array

    def __str__(self) -> str:
        return (
            f"{self.source} does not fit these settings, first at {self.array}; "
            "use the game, settings and parts that made it"
        )


def named_leaves(tree: PyTree) -> dict[str, PyTree]:
    """Returns the leaves of `tree` by their paths, leaving out any of size 0."""
    return {path_name(path): x for path, x in jax.tree.leaves_with_path(tree) if np.size(x)}


def flattened(tree: PyTree) -> Table:
    """Returns `tree` as a table of NumPy arrays. A typed PRNG key is stored as its data."""
    # safetensors scrambles an array that is not in C order.
    return {name: np.asarray(x, order="C") for name, x in named_leaves(unwrap_keys(tree)).items()}


def fitted(table: Mapping[str, StoredArray], like: TreeT, source: object) -> TreeT:
    """Rebuilds a pytree from its table.

    Args:
        table: The stored arrays.
        like: A pytree of arrays, or of their shapes, whose structure the result gets.
        source: Where the table was read from, for the error message.

    Raises:
        MismatchError: If the table does not have exactly the names, shapes and dtypes of `like`.
    """
    leaves, structure = jax.tree.flatten_with_path(unwrap_keys(like))
    wanted = {path_name(path): (leaf.shape, leaf.dtype) for path, leaf in leaves}
    empty = {path_name(path): np.zeros(x.shape, x.dtype) for path, x in leaves if not x.size}
    table = {**empty, **table}
    found = {name: (array.shape, array.dtype) for name, array in table.items()}
    if differences := sorted({name for name, _ in wanted.items() ^ found.items()}):
        raise MismatchError(source, differences[0])
    return wrap_keys(jax.tree.unflatten(structure, [table[name] for name in wanted]), like)


def checksum(table: Table, start: int = 0) -> int:
    """Returns the CRC-32 of the arrays' bytes in the order of their names, begun at `start`."""
    for name in sorted(table):
        start = zlib.crc32(table[name].ravel().view(np.uint8).data, start)
    return start
