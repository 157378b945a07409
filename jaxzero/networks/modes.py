"""Training mode, for networks with dropout or with running statistics such as BatchNorm's.

The weights of such a network are a dict. It holds `params`, any collections of statistics, and an
empty entry `training` that marks it. So snapshots, exports and moving averages carry the
statistics with no code of their own. To compute a loss, a learner fills in that entry, and the
network then runs in training mode, however deep it lies within a larger model.

New statistics travel back as the gradient of a `Report`. That works from inside a `scan`, and it
takes the mean over all calls of the network and, with the gradients' sum, over all devices.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params, PyTree, TreeT

TRAINING = "training"


class Report(NamedTuple):
    """Zeros, whose gradient says how the calls of a network would change its statistics."""

    calls: Array
    change: PyTree
    """The sum over the calls of the new statistics less the old."""


class Training(NamedTuple):
    """What a network needs in training mode."""

    key: Array
    report: Report


def statistics_of(params: Params) -> PyTree:
    """Returns the collections of one network that the optimiser leaves alone."""
    return {name: part for name, part in params.items() if name not in ("params", TRAINING)}


def has_modes(params: Params) -> bool:
    """Returns whether these are the weights of one network that has a training mode."""
    return isinstance(params, dict) and params.keys() >= {"params", TRAINING}


def with_report(outputs: TreeT, params: Params, new_statistics: PyTree) -> TreeT:
    """Returns a network's `outputs`, tied to its new statistics so that a gradient reports them."""
    change = jax.tree.map(jnp.subtract, new_statistics, statistics_of(params))
    return _reporting(outputs, params[TRAINING].report, jax.lax.stop_gradient(change))


def trainable(params: Params) -> Params:
    """Returns the part of `params` that an optimiser moves."""
    return _map_networks(lambda network: {"params": network["params"]}, params)


def blank_reports(params: Params) -> list[Report]:
    """Returns a `Report` of zeros for each network in `params` that has a training mode."""
    networks = filter(has_modes, jax.tree.leaves(params, is_leaf=has_modes))
    zeros = (jax.tree.map(jnp.zeros_like, statistics_of(network)) for network in networks)
    return [Report(jnp.float32(0), change) for change in zeros]


def in_training(params: Params, weights: Params, reports: Sequence[Report], key: Array) -> Params:
    """Returns `params` in training mode, with the `trainable` part replaced by `weights`."""
    numbered = enumerate(reports)

    def switch(network: Params, own: Params) -> Params:
        number, report = next(numbered)
        # The caller may use `key` for other things, so the streams are counted from the far end.
        stream = jax.random.fold_in(key, 2**32 - 1 - number)
        return network | own | {TRAINING: Training(stream, report)}

    return _map_networks(switch, params, weights)


def updated(params: Params, weights: Params, reports: Sequence[Report]) -> Params:
    """Returns `params` with new `trainable` weights, and the statistics that `reports` give."""
    remaining = iter(reports)

    def update(network: Params, own: Params) -> Params:
        calls, change = next(remaining)
        calls = jnp.where(calls > 0, calls, 1)
        moved = jax.tree.map(
            lambda old, summed: old + (summed / calls).astype(old.dtype),
            statistics_of(network),
            change,
        )
        return network | own | moved

    return _map_networks(update, params, weights)


def _map_networks(function: Callable[..., Params], params: Params, *others: Params) -> Params:
    """Applies `function` to each network with modes. Any other leaf comes from the last tree."""

    def visit(*nodes: Params) -> Params:
        return function(*nodes) if has_modes(nodes[0]) else nodes[-1]

    return jax.tree.map(visit, params, *others, is_leaf=has_modes)


@jax.custom_vjp
def _reporting(outputs: PyTree, report: Report, change: PyTree) -> PyTree:
    return outputs


_reporting.defvjp(
    lambda outputs, report, change: (outputs, change),
    lambda change, gradient: (gradient, Report(jnp.float32(1), change), None),
)
