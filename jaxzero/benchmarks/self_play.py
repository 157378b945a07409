"""Times a preset's self-play against the usual pgx recipe, with the same network and sizes."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero.algorithms.alphazero.algorithm import AlphaZero
from jaxzero.benchmarks import pgx_recipe
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import compile_together, make_stepper, median_seconds
from jaxzero.envs.batched import BatchedEnv
from jaxzero.runs.recipes import make_algorithm


def bench(
    warm_up: int = 10,
    preset: str = "connect-four",
    pgx_game: str = "connect_four",
    **settings: object,
) -> Iterator[Row]:
    """Yields the positions per second of self-play on one device.

    Both sides use weights that were trained for `warm_up` iterations, because the flat prior of an
    untrained network would give shallower search trees than a real run has.
    """
    import pgx

    algorithm = make_algorithm(preset, **settings)
    assert isinstance(algorithm, AlphaZero)
    key, apply = jax.random.key(0), algorithm.network.apply
    lanes, moves = algorithm.config.self_play.lanes, algorithm.config.self_play.moves
    simulations = algorithm.config.search.simulations
    state = jax.jit(algorithm.init)(key)
    train = make_stepper(lambda state: algorithm.step(state)[0], state)
    for _ in range(warm_up):
        state = train()
    params = jax.tree.map(jnp.copy, state.shared.params)
    boards = BatchedEnv(algorithm.env).observe(state.lanes.games).observation
    game = pgx.make(pgx_game)

    @jax.jit
    def usual(params: Params, key: Array, games: pgx.State) -> tuple[pgx.State, dict[str, Array]]:
        return pgx_recipe.self_play(game, apply, params, key, games, simulations, moves)

    @jax.jit
    def network_alone(params: Params, boards: Array) -> PyTree:
        return jax.lax.map(functools.partial(apply, params), boards)

    games = jax.jit(jax.vmap(game.init))(jax.random.split(key, lanes))
    calls = jnp.stack([boards] * (simulations + 1))
    functions = (
        make_stepper(lambda state: algorithm.self_play(state)[0], state),
        lambda: usual(params, key, games),
        lambda: [network_alone(params, calls) for _ in range(moves)],
    )
    compile_together(*functions)
    games, _ = usual(params, key, games)
    ours, baseline, network = median_seconds(*functions)
    our_speed, their_speed = lanes * moves / ours, lanes * moves / baseline
    notes = {"network_share": network / ours}
    yield Row("self-play", preset, our_speed, their_speed, "positions/s", baseline / ours, notes)
