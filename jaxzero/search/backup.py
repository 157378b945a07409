"""The backup step of the fast loop, which carries a new leaf's value up to the root.

It has two forms, which give the same tree up to rounding. A CPU climbs one level at a time, until
every lane has reached the root. An accelerator would have to wait for the host at each of those
levels, so it looks up the leaf's ancestors in a table (`paths.py`) and updates them all at once. A
search with proofs, or with a value for each player, climbs one level at a time on every device.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.loops import any_lane
from jaxzero._utils.packing import Layout
from jaxzero._utils.trees import select
from jaxzero.search.chance import expected_value
from jaxzero.search.nodes import ROOT, Node
from jaxzero.search.proofs import Proofs


class Report(NamedTuple):
    """What a node tells its parent after a simulation. Values are for the parent's player."""

    parent: Array
    """The index of the node that receives the report."""
    action: Array
    """The parent's action that leads to the sender."""
    q: Array
    """That action's new Q-value."""
    simulated_return: Array
    """The discounted return of this one simulation, from the parent onwards."""
    frontier: Array
    """The unexpanded edge at which the next simulation through that action will end."""
    bounds: Array | None = None
    """`[..., 2, 2]`: that action's new proven bounds, or `None` in a search without proofs."""


class _Climb(NamedTuple):
    """The state of a backup that is under way."""

    rows: Array
    """uint32 `[N, B, words]`: the packed nodes."""
    report: Report
    """The report `[B]` of the highest node that has been updated so far."""


@dataclasses.dataclass(frozen=True)
class Backup:
    """The backup of one simulation in each of a batch of trees."""

    layout: Layout
    """The description of how a `Node` is packed into a row."""
    select_action: Callable[[Node], Array]
    """The selection rule below the root, which gives an action `[B]` for nodes `[B, ...]`."""
    proofs: Proofs | None = None
    node_value: Callable[[Node], Array] = expected_value
    """The value of one node in a game with chance. It must be affine in the node's Q-values."""

    def make_report(self, node: Node, value: Array) -> Report:
        """Returns the report of `node` `[B, ...]`, after a simulation that returned it `value`."""
        return Report(
            parent=node.parent,
            action=node.action,
            q=_q_for_parent(node),
            simulated_return=node.reward + node.discount * value,
            frontier=frontier_of(node, self.select_action(node)),
            bounds=self.proofs.bounds_for_parent(node) if self.proofs else None,
        )

    def update_node(self, node: Node, report: Report) -> Node:
        """Updates `node` `[B, ...]` with the `report` of one of its children."""
        node = jax.vmap(self._update_statistics)(node, report)
        if self.proofs is None or report.bounds is None:
            return node
        return self.proofs.update_bounds(node, report.action, report.bounds)

    def run(self, rows: Array, paths: Array, report: Report) -> tuple[Array, Report]:
        """Updates the nodes between a new leaf and the root, but not the root itself.

        Args:
            rows: uint32 `[N, B, words]`: the packed nodes.
            paths: The table of ancestors. A CPU never reads it, so XLA removes it there.
            report: The new leaf's report.

        Returns:
            The new rows, and the report that reaches the root.
        """
        by_level = functools.partial(_repeat_until_root, self._climb_one_level)
        if self.proofs is not None:  # Bounds pass through a maximum, which is not affine.
            return by_level(_Climb(rows, report))
        if report.q.ndim > 1:  # There is a value for each player.
            return by_level(_Climb(rows, report))
        by_path = functools.partial(self._climb_one_path, paths)
        if paths.shape[2] < len(paths) - 2:  # The table holds only a window of each path.
            by_path = functools.partial(_repeat_until_root, by_path)
        return jax.lax.platform_dependent(_Climb(rows, report), cpu=by_level, default=by_path)

    def _update_statistics(self, node: Node, report: Report) -> Node:
        taken = jnp.arange(len(node.logits)) == report.action
        node = node._replace(
            q=jnp.where(taken, report.q[..., None], node.q),
            child_visits=node.child_visits + taken,
            frontier=jnp.where(taken, report.frontier, node.frontier),
            value=(node.value * node.visits + report.simulated_return) / (node.visits + 1.0),
            visits=node.visits + 1,
        )
        return node if node.chance is None else node._replace(value=self.node_value(node))

    def _climb_one_level(self, climb: _Climb) -> _Climb:
        rows, report = climb
        lanes = jnp.arange(rows.shape[1])
        node = self.update_node(self.layout.unpack(rows[report.parent, lanes]), report)
        # A lane that has reached the root keeps its report. It writes to the root's row, which
        # nothing reads.
        rows = rows.at[report.parent, lanes].set(self.layout.pack(node))
        at_root = report.parent == ROOT
        next_report = self.make_report(node, report.simulated_return)
        return _Climb(rows, select(at_root, report, next_report))

    def _climb_one_path(self, paths: Array, climb: _Climb) -> _Climb:
        """Updates all the levels in one entry of `paths` at once.

        Each field of a node's report is an affine function of the same field in the report that it
        received, so a parallel scan computes that field for all levels. The nodes here are
        `[levels, B, ...]`, from the bottom up. The reports' fields are `[levels + 1, B]`, where
        entry `i` is received by node `i` and sent by node `i - 1`.
        """
        rows, report = climb
        lanes = jnp.arange(rows.shape[1])
        path = paths[report.parent, lanes].T.astype(jnp.int32)
        nodes = self.layout.unpack(rows.at[path, lanes].get(mode="promise_in_bounds"))
        actions = _prepend(report.action, nodes.action)
        returns = _affine_scan(report.simulated_return, nodes.reward, nodes.discount)

        def update_nodes(q: Array, frontier: Array) -> Node:
            received = Report(path, actions[:-1], q, returns[:-1], frontier)
            return jax.vmap(jax.vmap(self._update_statistics))(nodes, received)

        unused_frontier = path  # Neither values nor selection depend on the frontier.

        def q_sent(q_received: Array) -> Array:
            return _q_for_parent(update_nodes(q_received, unused_frontier))

        zeros = jnp.zeros(path.shape)
        if nodes.chance is None:  # A node's value then depends only on the simulated return.
            q = _prepend(report.q, q_sent(zeros))
        else:
            offsets, slopes = jax.jvp(q_sent, (zeros,), (zeros + 1,))
            q = _affine_scan(report.q, offsets, slopes)

        # A node that would select the same action again passes on the frontier that it received.
        next_actions = jax.vmap(self.select_action)(update_nodes(q[:-1], unused_frontier))
        repeats = next_actions == actions[:-1]
        other_frontiers = jnp.where(repeats, 0, jax.vmap(frontier_of)(nodes, next_actions))
        frontiers = _affine_scan(report.frontier, other_frontiers, repeats.astype(jnp.int32))

        place = rows.at[jnp.where(path == ROOT, len(rows), path), lanes]  # Padding is dropped.
        rows = place.set(self.layout.pack(update_nodes(q[:-1], frontiers[:-1])), mode="drop")
        reports = Report(_prepend(report.parent, nodes.parent), actions, q, returns, frontiers)
        depth = jnp.sum(path != ROOT, axis=0)
        return _Climb(rows, jax.tree.map(lambda x: x[depth, lanes], reports))


@jax.vmap
def frontier_of(node: Node, action: Array) -> Array:
    """Returns the unexpanded edge `[B]` at which selection would end after `action` `[B]`."""
    return node.frontier[action]


def _q_for_parent(node: Node) -> Array:
    return node.reward + node.discount * node.value


def _repeat_until_root(step: Callable[[_Climb], _Climb], start: _Climb) -> _Climb:
    return jax.lax.while_loop(lambda climb: any_lane(climb.report.parent != ROOT), step, start)


def _prepend(first: Array, rest: Array) -> Array:
    return jnp.concatenate([first[None], rest])


def _affine_scan(first: Array, offsets: Array, slopes: Array) -> Array:
    """Returns `x` `[K + 1, B]`, with `x[0] = first` and `x[k + 1] = offsets[k] + slopes[k] * x[k]`.

    This is Hillis and Steele's parallel scan, whose few wide steps suit an accelerator.
    """
    offsets, slopes = _prepend(first, offsets), _prepend(jnp.zeros_like(first), slopes)
    for gap in (2**power for power in range((len(offsets) - 1).bit_length())):
        earlier_offsets = jnp.pad(offsets[:-gap], [(gap, 0), (0, 0)])
        earlier_slopes = jnp.pad(slopes[:-gap], [(gap, 0), (0, 0)])
        offsets, slopes = offsets + slopes * earlier_offsets, slopes * earlier_slopes
    return offsets
