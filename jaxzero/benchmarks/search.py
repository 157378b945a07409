"""Times jaxzero's search loop against mctx's, with the same env and an almost free network."""

import functools
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import compile_together, median_seconds
from jaxzero.envs.base import State
from jaxzero.envs.batched import BatchedEnv
from jaxzero.games.connect_four import ConnectFour
from jaxzero.search.config import SearchConfig
from jaxzero.search.planner import make_planner


def bench(budgets: Sequence[int] = (32, 128, 512), roots: int = 256) -> Iterator[Row]:
    """Yields the time to search `roots` positions, for each number of simulations in `budgets`."""
    env, key = ConnectFour(), jax.random.key(0)
    positions = BatchedEnv(env).after_random_moves(key, roots, moves=8).state
    weights = 0.1 * jax.random.normal(key, (6 * 7 * 2, env.num_actions + 1))

    @functools.partial(jax.jit, static_argnums=0)
    def visits(config: SearchConfig, weights: Array, key: Array, positions: State) -> Array:
        tree = make_planner(env, _linear_network, config)(weights, key, positions).tree
        assert tree is not None
        return tree.children_visits[:, 0]

    for simulations in budgets:
        # These settings give mctx's default Q-transform.
        config = SearchConfig(simulations=simulations, value_scale=0.1, rescale_values=True)
        fast, stock = (
            functools.partial(visits, config.replace(loop=loop), weights, key, positions)
            for loop in ("fast", "mctx")
        )
        compile_together(fast, stock)
        ours, baseline = median_seconds(fast, stock)
        notes = {"equal_visit_counts": float(jnp.all(fast() == stock(), axis=1).mean())}
        yield Row("search", simulations, 1e3 * ours, 1e3 * baseline, "ms", baseline / ours, notes)


def _linear_network(weights: Array, observation: Array) -> tuple[Array, Array]:
    output = observation.reshape(len(observation), -1).astype(jnp.float32) @ weights
    return output[:, :-1], jnp.tanh(output[:, -1])
