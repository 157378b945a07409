"""The table of each node's ancestors, with which an accelerator backs up a whole path at once."""

import jax.numpy as jnp
from jax import Array

from jaxzero.search.nodes import ROOT

WHOLE_PATH_ELEMENTS = 2**24
"""The size of the largest search whose paths are updated whole.

Paths are padded to the longest possible. Past this size, that costs more than waiting for the host.
"""
WINDOW = 32
"""The number of levels that a larger search updates at once, between two waits for the host."""


def path_length(batch: int, size: int, num_actions: int) -> int:
    """Returns how many levels an accelerator updates at once, in `batch` trees of `size` nodes."""
    longest = max(size - 2, 1)  # A path leaves out the root and the new leaf.
    # `size // 16` stands for the table of paths, which grows with the square of the size.
    elements = batch * size * max(num_actions, size // 16)
    return longest if elements <= WHOLE_PATH_ELEMENTS else min(longest, WINDOW)


def make_path_table(parents: Array, num_actions: int) -> Array:
    """Builds the table for existing trees.

    Args:
        parents: int32 `[N, B]`: each node's parent, or a negative number if it has none.
        num_actions: The number of actions.

    Returns:
        int16 `[N, B, levels]`: each node followed by its ancestors, and padded with `ROOT`.
    """
    (size, batch), lanes = parents.shape, jnp.arange(parents.shape[1])
    levels = path_length(batch, size, num_actions)
    table = jnp.broadcast_to(jnp.arange(size, dtype=jnp.int16)[:, None, None], (size, batch, 1))
    ancestor = jnp.maximum(parents, ROOT)
    while table.shape[2] < levels:  # Each pass doubles the paths, and the distance to `ancestor`.
        table = jnp.concatenate([table, table[ancestor, lanes]], axis=2)
        ancestor = ancestor[ancestor, lanes]
    return table[..., :levels]


def empty_path_table(batch: int, size: int, num_actions: int) -> Array:
    """Returns the table `[N, B, levels]` for trees that have only a root."""
    return jnp.full((size, batch, path_length(batch, size, num_actions)), ROOT, jnp.int16)


def path_of_leaf(paths: Array, index: Array, parent: Array) -> Array:
    """Returns the table's entry `[B, levels]` for a new node `index` below `parent` `[B]`."""
    above = paths[parent, jnp.arange(len(parent)), :-1]
    return jnp.pad(above, [(0, 0), (1, 0)], constant_values=index.astype(paths.dtype))
