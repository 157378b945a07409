"""A pytree as a flat table of arrays named by their paths, which is how every file stores one."""

import zlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxzero.errors import UserError

Table = Mapping[str, np.ndarray]


def named_leaves(tree: Any) -> dict[str, Any]:
    """The arrays of `tree` by their paths, without any of size 0."""
    return {_name(path): x for path, x in jax.tree.leaves_with_path(tree) if np.size(x)}


def flattened(tree: Any) -> Table:
    """`named_leaves`, as NumPy's arrays."""
    # safetensors scrambles an array that is not in C's order.
    return {name: np.asarray(x, order="C") for name, x in named_leaves(tree).items()}


def fitted(table: Table, like: Any, source: object) -> Any:
    """`table` as a pytree, if it has just the names, shapes and dtypes of `like`."""
    leaves, structure = jax.tree.flatten_with_path(like)
    wanted = {_name(path): (leaf.shape, leaf.dtype) for path, leaf in leaves}
    empty = {_name(path): np.zeros(x.shape, x.dtype) for path, x in leaves if not x.size}
    table = {**empty, **table}
    found = {name: (array.shape, array.dtype) for name, array in table.items()}
    if differences := sorted({name for name, _ in wanted.items() ^ found.items()}):
        raise UserError(
            f"{source} does not fit these settings, first at {differences[0]}; "
            "use the game, settings and parts that made it"
        )
    return jax.tree.unflatten(structure, [table[name] for name in wanted])


def checksum(table: Table, start: int = 0) -> int:
    """The CRC-32 of the arrays' bytes, in the order of their names, continued from `start`."""
    for name in sorted(table):
        start = zlib.crc32(table[name].ravel().view(np.uint8).data, start)
    return start


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
