"""The backup: carrying a simulation's result from its new leaf up to the root's child.

It has two forms, which give the same tree to rounding. A CPU climbs one level at a time, until
every lane has reached the root. An accelerator would wait for the host at each of those levels. So
it keeps every node's ancestors in a table, and updates a whole path at once. A search with proofs
climbs on every device.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.loops import any_lane
from jaxzero._utils.packing import Layout
from jaxzero._utils.trees import select
from jaxzero.search.chance import expected_value
from jaxzero.search.nodes import ROOT, Node
from jaxzero.search.proofs import Proofs

WHOLE_PATH_ELEMENTS = 2**24
"""The largest search whose paths are updated whole. Past it, padding costs more than a wait."""
WINDOW = 32
"""The levels that a larger search updates between two waits."""


class Report(NamedTuple):
    """What a node tells its parent about the simulation that has just passed through it."""

    parent: Array
    action: Array
    q: Array
    simulated_return: Array
    frontier: Array
    bounds: Array | None = None


@dataclasses.dataclass(frozen=True)
class Backup:
    """The backup of one simulation, in trees whose packed nodes are `rows` `[N, B, words]`."""

    layout: Layout
    choose: Callable[[Node], Array]
    """The action `[B]` that each of a batch of nodes below the root would take next."""
    proofs: Proofs | None = None

    def report(self, node: Node, value: Array) -> Report:
        """What `node` `[B, ...]` passes on, after a simulation that was worth `value` to it."""
        return Report(
            parent=node.parent,
            action=node.action,
            q=_q(node),
            simulated_return=node.reward + node.discount * value,
            frontier=frontier_of(node, self.choose(node)),
            bounds=self.proofs.passed_up(node) if self.proofs else None,
        )

    def absorb(self, node: Node, report: Report) -> Node:
        """`node` `[B, ...]` after a simulation through the child that sends `report`."""
        node = _absorb(node, report)
        if self.proofs is None or report.bounds is None:
            return node
        return self.proofs.tightened(node, report.action, report.bounds)

    def run(self, rows: Array, paths: Array, below: Report) -> tuple[Array, Report]:
        """Updates the nodes between a new leaf and the root.

        Args:
            paths: the table from `path_table`. A CPU never reads it, and so XLA drops it there.
            below: the leaf's report.

        Returns:
            The new rows, and the report that reaches the root.
        """
        by_level = functools.partial(_until_the_root, self._one_level)
        if self.proofs is not None:  # Bounds do not pass up as the affine functions of a scan.
            return by_level(rows, below)
        by_path = functools.partial(self._one_path, paths)
        if paths.shape[2] < len(paths) - 2:
            by_path = functools.partial(_until_the_root, by_path)
        return jax.lax.platform_dependent(rows, below, cpu=by_level, default=by_path)

    def _one_level(self, rows: Array, below: Report) -> tuple[Array, Report]:
        lanes = jnp.arange(rows.shape[1])
        node = self.absorb(self.layout.unpack(rows[below.parent, lanes]), below)
        # Lanes that have reached the root wait, and write to its row, which nothing reads.
        rows = rows.at[below.parent, lanes].set(self.layout.pack(node))
        return rows, select(below.parent == ROOT, below, self.report(node, below.simulated_return))

    def _one_path(self, paths: Array, rows: Array, below: Report) -> tuple[Array, Report]:
        """Updates all the levels in a row of `paths` at once. Arrays here are `[levels, B, ...]`.

        What a node passes up is an affine function of what it was told, so each field of the
        reports comes from a parallel scan.
        """
        lanes = jnp.arange(rows.shape[1])
        path = paths[below.parent, lanes].T.astype(jnp.int32)
        nodes = self.layout.unpack(rows.at[path, lanes].get(mode="promise_in_bounds"))
        actions = _prepended(below.action, nodes.action)
        returns = _affine_scan(below.simulated_return, nodes.reward, nodes.discount)

        def absorbed(q: Array, frontier: Array) -> Node:
            return jax.vmap(_absorb)(nodes, Report(path, actions[:-1], q, returns[:-1], frontier))

        def q_passed_up(q: Array) -> Array:
            return _q(absorbed(q, path))

        zeros = jnp.zeros(path.shape)
        if nodes.chance is None:  # A node's value then depends only on the simulated return.
            q = _prepended(below.q, q_passed_up(zeros))
        else:
            q = _affine_scan(below.q, *jax.jvp(q_passed_up, (zeros,), (zeros + 1,)))
        choices = jax.vmap(self.choose)(absorbed(q[:-1], path))
        stays = choices == actions[:-1]
        elsewhere = jnp.where(stays, 0, jax.vmap(frontier_of)(nodes, choices))
        frontiers = _affine_scan(below.frontier, elsewhere, stays.astype(jnp.int32))
        place = rows.at[jnp.where(path == ROOT, len(rows), path), lanes]
        rows = place.set(self.layout.pack(absorbed(q[:-1], frontiers[:-1])), mode="drop")
        reports = Report(_prepended(below.parent, nodes.parent), actions, q, returns, frontiers)
        depth = jnp.sum(path != ROOT, axis=0)
        return rows, jax.tree.map(lambda x: x[depth, lanes], reports)


def path_length(batch: int, size: int, num_actions: int) -> int:
    """How many levels an accelerator updates at once, in `batch` trees of `size` nodes."""
    longest = max(size - 2, 1)  # A path leaves out the root and the new leaf.
    # The second term stands for the table of paths, which grows with the square of the size.
    elements = batch * size * max(num_actions, size // 16)
    return longest if elements <= WHOLE_PATH_ELEMENTS else min(longest, WINDOW)


def path_table(parents: Array, num_actions: int) -> Array:
    """int16 `[N, B, levels]`: each node and then its ancestors, padded with `ROOT`.

    Args:
        parents: `[N, B]`, negative for a node that has none.
    """
    (size, batch), lanes = parents.shape, jnp.arange(parents.shape[1])
    levels = path_length(batch, size, num_actions)
    table = jnp.broadcast_to(jnp.arange(size, dtype=jnp.int16)[:, None, None], (size, batch, 1))
    leap = jnp.maximum(parents, ROOT)
    while table.shape[2] < levels:
        table, leap = jnp.concatenate([table, table[leap, lanes]], axis=2), leap[leap, lanes]
    return table[..., :levels]


def blank_paths(batch: int, size: int, num_actions: int) -> Array:
    """The `path_table` of trees that have only a root."""
    return jnp.full((size, batch, path_length(batch, size, num_actions)), ROOT, jnp.int16)


def path_of_leaf(paths: Array, index: Array, parent: Array) -> Array:
    """The row `[B, levels]` of `paths` for the new node `index`, below `parent` `[B]`."""
    above = paths[parent, jnp.arange(len(parent)), :-1]
    return jnp.pad(above, [(0, 0), (1, 0)], constant_values=index.astype(paths.dtype))


@jax.vmap
def frontier_of(node: Node, action: Array) -> Array:
    """The unexpanded edge `[B]` that a descent through `action` `[B]` would reach."""
    return node.frontier[action]


@jax.vmap
def _absorb(node: Node, report: Report) -> Node:
    taken = jnp.arange(len(node.q)) == report.action
    node = node._replace(
        q=jnp.where(taken, report.q, node.q),
        child_visits=node.child_visits + taken,
        frontier=jnp.where(taken, report.frontier, node.frontier),
        value=(node.value * node.visits + report.simulated_return) / (node.visits + 1.0),
        visits=node.visits + 1,
    )
    return node if node.chance is None else node._replace(value=expected_value(node))


def _q(node: Node) -> Array:
    return node.reward + node.discount * node.value


def _until_the_root(climb: Callable[..., Any], rows: Array, below: Report) -> tuple[Array, Report]:
    return jax.lax.while_loop(
        lambda carry: any_lane(carry[1].parent != ROOT), lambda carry: climb(*carry), (rows, below)
    )


def _prepended(first: Array, rest: Array) -> Array:
    return jnp.concatenate([first[None], rest])


def _affine_scan(first: Array, offsets: Array, slopes: Array) -> Array:
    """`[K + 1, B]`: `first`, and then each of `offsets + slopes * x` `[K, B]` of the one before.

    This is Hillis and Steele's scan, whose few wide steps suit an accelerator.
    """
    offsets, slopes = _prepended(first, offsets), _prepended(jnp.zeros_like(first), slopes)
    for gap in (2**power for power in range((len(offsets) - 1).bit_length())):
        earlier = [jnp.pad(x[:-gap], [(gap, 0), (0, 0)]) for x in (offsets, slopes)]
        offsets, slopes = offsets + slopes * earlier[0], slopes * earlier[1]
    return offsets
