"""Runs the search of one position in short compiled slices, and looks at the clock between them."""

import functools
import time
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.memory import size_in_bytes
from jaxzero.agents.base import Decision
from jaxzero.agents.thoughts import Thought, TreeSummary, summarise, thought_of
from jaxzero.agents.trained import SearchParts
from jaxzero.envs.base import State, state_spec
from jaxzero.search.leaves import GrowingTree, LeafBatchSearch
from jaxzero.search.model import network_model
from jaxzero.search.planner import require_trees_fit
from jaxzero.search.proofs import Proofs
from jaxzero.search.resumable import NewRoot, empty_tree, move_root, plan_so_far, prepare_root

MAX_NODES, MAX_TREE_BYTES = 2**15, 2**28
"""The limits on a tree's size, unless the agent's own number of simulations needs more."""
SLICE_SECONDS = 0.01
FEW_LEAVES, MANY_LEAVES = 4, 8
SIMULATIONS_FOR_MANY_LEAVES = 256
"""A smaller tree takes few leaves at a time, since many would spread it over poor moves."""


class SlicedSearch:
    """A tree that stays on the device from one position to the next, and is updated in place."""

    def __init__(self, parts: SearchParts, params: Params) -> None:
        require_trees_fit(parts.env, parts.config, 1)
        self._parts, self._params = parts, jax.device_put(params)
        node_bytes = size_in_bytes(jax.eval_shape(lambda: _empty(parts, params, 1)))
        nodes = max(min(MAX_NODES, MAX_TREE_BYTES // node_bytes), parts.config.simulations + 1)
        self.usual_simulations = parts.config.simulations
        self.capacity = nodes - 1
        """The most simulations that the tree can hold."""
        self._tree: GrowingTree | None = None
        self._inherited = 0

    def start(self, states: State, *, reuse: bool) -> None:
        """Makes `states`, a batch of one, the root. With `reuse`, its subtree is kept."""
        # The tree is donated to each program, so after an interrupt there is none to go on with.
        tree, self._tree = self._tree, None
        if tree is None:
            tree = _empty(self._parts, self._params, self.capacity + 1)
        new = _prepare_root(self._parts, self._params, tree, states, reuse)
        self._inherited = np.asarray(new.root.node_visits).item() - 1
        self._tree = _move_root(tree, new)

    def slices(self, simulations: int, deadline: float) -> Iterator[None]:
        """Searches until the tree has `simulations`, or is full or solved, or the time is up.

        It yields between slices, of which there is at least one. How the search is cut into slices
        has no effect on the tree. `deadline` is a time on the clock of `time.monotonic`.
        """
        for leaves, size in self._stages(min(simulations, self.capacity)):
            rounds = 1
            while True:
                began = time.monotonic()
                wanted, now = self._grow(leaves, size, rounds), time.monotonic()
                round_seconds = max(now - began, 1e-6) / rounds
                if now + round_seconds > deadline:
                    return
                if not wanted:
                    break
                rounds = max(int(min(SLICE_SECONDS, deadline - now) / round_seconds), 1)
                yield

    def warm_up(self) -> None:
        """Compiles each size of round, and leaves the tree as it is. It must have a root."""
        for leaves, size in self._stages(self.capacity):
            self._grow(leaves, size, rounds=0)

    def _stages(self, simulations: int) -> list[tuple[int, int]]:
        """Returns the leaves of a round in each stage, and the tree's simulations at its end."""
        if leaves := self._parts.config.leaves:
            return [(leaves, simulations)]
        if simulations <= SIMULATIONS_FOR_MANY_LEAVES:
            return [(FEW_LEAVES, simulations)]
        return [(FEW_LEAVES, SIMULATIONS_FOR_MANY_LEAVES), (MANY_LEAVES, simulations)]

    def _grow(self, leaves: int, simulations: int, rounds: int) -> bool:
        """Runs one slice and waits for it. Returns whether the tree needs more simulations."""
        tree, self._tree = self._tree, None
        self._tree, wanted = _grow(self._parts, leaves, self._params, tree, simulations, rounds)
        return bool(wanted)

    def thought(self) -> Thought:
        """Returns the result so far."""
        thought = thought_of(self._parts.env, *_read(self._parts, self._tree))
        return thought._replace(inherited=self._inherited)


def _search_of(parts: SearchParts) -> LeafBatchSearch:
    model = network_model(parts.env, parts.apply, parts.config, parts.discount)
    proofs = Proofs(parts.discount) if parts.config.proofs == "on" else None
    return LeafBatchSearch(model, parts.config, proofs)


@functools.partial(jax.jit, static_argnames=("parts", "size"))
def _empty(parts: SearchParts, params: Params, size: int) -> GrowingTree:
    states = jax.tree.map(lambda x: np.zeros((1, *x.shape), x.dtype), state_spec(parts.env))
    return empty_tree(_search_of(parts), params, states, size)


@functools.partial(jax.jit, static_argnames="parts")
def _prepare_root(
    parts: SearchParts, params: Params, tree: GrowingTree, states: State, reuse: Array
) -> NewRoot:
    return prepare_root(_search_of(parts), params, tree, states, reuse)


_move_root = jax.jit(move_root, donate_argnames="growing", keep_unused=True)


@functools.partial(jax.jit, static_argnames=("parts", "leaves"), donate_argnames="tree")
def _grow(
    parts: SearchParts,
    leaves: int,
    params: Params,
    tree: GrowingTree,
    simulations: Array,
    rounds: Array,
) -> tuple[GrowingTree, Array]:
    search, unused_key = _search_of(parts), jax.random.key(0)
    tree = search.grow(params, unused_key, tree, leaves, simulations, rounds)
    return tree, search.wanted(tree, simulations)


@functools.partial(jax.jit, static_argnames="parts")
def _read(parts: SearchParts, tree: GrowingTree) -> tuple[Decision, TreeSummary]:
    plan = plan_so_far(_search_of(parts), tree)
    return Decision(plan.best, plan.policy, plan.value * parts.env.max_return), summarise(tree.tree)
