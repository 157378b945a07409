"""Leduc traversals against those of OpenSpiel's JAX Deep CFR, both with their storing."""

from collections.abc import Iterator
from typing import Any

import jax

from jaxzero.algorithms.deep_cfr.algorithm import DeepCFR
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds, stateful
from jaxzero.errors import UserError
from jaxzero.runs.recipes import make_algorithm


def bench(their_count: int = 40, **settings: Any) -> Iterator[Row]:
    """Both have the same hidden layers, which end in the LayerNorm that OpenSpiel's always has."""
    try:
        import pyspiel
        from open_spiel.python.jax.deep_cfr import DeepCFRSolver
    except ImportError:
        raise UserError("the baseline is OpenSpiel's; run: pip install open-spiel") from None
    changes = {"advantage": {"network": {"layer_norm": True}}} | settings
    algorithm = make_algorithm("deep-cfr-leduc", **changes)
    assert isinstance(algorithm, DeepCFR)
    network, count = algorithm.config.advantage.network, algorithm.config.traversal.count
    game = pyspiel.load_game("leduc_poker")
    solver = DeepCFRSolver(game, advantage_network_layers=[network.width] * network.layers)

    def traverse(state: Any) -> Any:
        state, _ = algorithm.traverse(state)
        return state._replace(shared=state.shared._replace(turn=state.shared.turn + 1))

    def theirs() -> Any:
        for number in range(their_count):  # It has no public way to traverse without learning.
            solver._traverse_game_tree(game.new_initial_state(), number % 2)
        return solver.advantage_buffers, solver.strategy_buffer

    ours = stateful(traverse, jax.jit(algorithm.init)(jax.random.key(0)))
    our_seconds, their_seconds = median_seconds(ours, theirs)
    mine, baseline = count / our_seconds, their_count / their_seconds
    yield Row("traversal", "leduc", mine, baseline, "traversals/s", mine / baseline)
