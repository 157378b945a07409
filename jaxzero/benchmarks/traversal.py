"""Times Deep CFR's Leduc traversals against OpenSpiel's JAX version, with storage included."""

from collections.abc import Iterator

import jax

from jaxzero.algorithms.deep_cfr.algorithm import DeepCFR
from jaxzero.algorithms.state import TrainState
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import make_stepper, median_seconds
from jaxzero.errors import UserError
from jaxzero.runs.recipes import make_algorithm


def bench(their_count: int = 40, **settings: object) -> Iterator[Row]:
    """Yields the traversals per second, for which OpenSpiel makes `their_count` in each timed call.

    Both networks have the same hidden layers, and end in the LayerNorm that OpenSpiel always uses.
    """
    try:
        import pyspiel
        from open_spiel.python.jax.deep_cfr import DeepCFRSolver
    except ImportError:
        raise UserError(
            "this benchmark's baseline is OpenSpiel; run: pip install open-spiel"
        ) from None
    changes = {"advantage": {"network": {"layer_norm": True}}} | settings
    algorithm = make_algorithm("deep-cfr-leduc", **changes)
    assert isinstance(algorithm, DeepCFR)
    network, count = algorithm.config.advantage.network, algorithm.config.traversal.count
    game = pyspiel.load_game("leduc_poker")
    solver = DeepCFRSolver(game, advantage_network_layers=[network.width] * network.layers)

    def traverse(state: TrainState) -> TrainState:
        state, _ = algorithm.traverse(state)
        return state._replace(shared=state.shared._replace(turn=state.shared.turn + 1))

    def theirs() -> object:
        for number in range(their_count):  # It has no public way to traverse without learning.
            solver._traverse_game_tree(game.new_initial_state(), number % 2)
        return solver.advantage_buffers, solver.strategy_buffer

    ours = make_stepper(traverse, jax.jit(algorithm.init)(jax.random.key(0)))
    our_seconds, their_seconds = median_seconds(ours, theirs)
    mine, baseline = count / our_seconds, their_count / their_seconds
    yield Row("traversal", "leduc", mine, baseline, "traversals/s", mine / baseline)
