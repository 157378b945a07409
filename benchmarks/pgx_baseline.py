"""Measures how much sooner jaxzero plays Connect Four as well as the usual JAX recipe does.

The recipe is that of pgx's AlphaZero example, at a CPU's size: stock mctx with 32 Gumbel
simulations, a 32x2 ResNet with BatchNorm, Adam at 1e-3, and one pass over each iteration's fresh
games. Both clocks count training only: neither compilation nor scoring.
"""

import itertools
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
import pgx
import tyro
from jax import Array

import jaxzero as jz
from jaxzero._utils.aliases import Params
from jaxzero.agents.trained import search_agent
from jaxzero.algorithms.alphazero.algorithm import AlphaZero
from jaxzero.benchmarks import pgx_recipe

LANES, MOVES, SIMULATIONS, BATCH = 128, 64, 32, 256


class ResNet(nn.Module):
    @nn.compact
    def __call__(self, board: Array, training: bool = False) -> tuple[Array, Array]:
        def activate(x: Array) -> Array:
            return nn.relu(nn.BatchNorm(not training, momentum=0.9)(x))

        def head(planes: int) -> Array:
            return activate(nn.Conv(planes, (1, 1))(x)).reshape(len(x), -1)

        x = nn.Conv(32, (3, 3))(board.astype(jnp.float32))
        for _ in range(2):
            x += nn.Conv(32, (3, 3))(activate(nn.Conv(32, (3, 3))(activate(x))))
        x = activate(x)
        return nn.Dense(7)(head(2)), jnp.tanh(nn.Dense(1)(nn.relu(nn.Dense(32)(head(1))))[:, 0])


def train_recipe(key: Array) -> Iterator[Params]:
    """Trains with the recipe, and yields the network's variables after each iteration."""
    game, network, optimizer = pgx.make("connect_four"), ResNet(), optax.adam(1e-3)

    @jax.jit
    def fresh_batches(variables: Params, key: Array) -> dict[str, Array]:
        start_key, play_key, order_key = jax.random.split(key, 3)
        games = jax.vmap(game.init)(jax.random.split(start_key, LANES))
        _, data = pgx_recipe.self_play(
            game, network.apply, variables, play_key, games, SIMULATIONS, MOVES
        )

        def back(later: Array, move: dict[str, Array]) -> tuple[Array, Array]:
            outcome = jnp.where(move["terminated"], move["reward"], -later)
            return outcome, outcome

        # A game that the iteration cuts off has no outcome, which NaN stands for.
        data["outcome"] = jax.lax.scan(back, jnp.full(LANES, jnp.nan), data, reverse=True)[1]
        order = jax.random.permutation(order_key, LANES * MOVES).reshape(-1, BATCH)
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[order], data)

    @jax.jit
    def update(
        variables: Params, moments: optax.OptState, batches: dict[str, Array], index: int
    ) -> tuple[Params, optax.OptState]:
        batch = jax.tree.map(lambda x: x[index], batches)

        def loss(params: Params) -> tuple[Array, Params]:
            (logits, value), new_statistics = network.apply(
                variables | {"params": params}, batch["observation"], True, mutable="batch_stats"
            )
            error = jnp.where(jnp.isnan(batch["outcome"]), 0, value - batch["outcome"])
            losses = optax.softmax_cross_entropy(logits, batch["policy"]) + error**2 / 2
            return losses.mean(), new_statistics

        grads, new_statistics = jax.grad(loss, has_aux=True)(variables["params"])
        updates, moments = optimizer.update(grads, moments)
        return {
            "params": optax.apply_updates(variables["params"], updates),
            **new_statistics,
        }, moments

    variables = jax.jit(network.init)(key, jnp.zeros((1, 6, 7, 2)))
    moments = optimizer.init(variables["params"])
    for iteration in itertools.count():
        batches = fresh_batches(variables, jax.random.fold_in(key, iteration))
        # Outside any scan, where a CPU computes a convolution's gradient at full speed.
        for index in range(LANES * MOVES // BATCH):
            variables, moments = update(variables, moments, batches, index)
        yield variables


def train_jaxzero(algorithm: jz.Algorithm, key: Array) -> Iterator[Params]:
    """Trains on one device at the peak learning rate, and yields each iteration's weights."""
    state, step = jax.jit(algorithm.init)(key), jax.jit(algorithm.step, donate_argnums=0)
    while True:
        state, _ = step(state)
        yield state.shared.params


def with_seconds(iterations: Iterator[Params]) -> Iterator[tuple[float, Params]]:
    """Yields the seconds of training so far, together with each iteration's weights.

    The first iteration includes compilation, so it is charged the time that the second took.
    """
    first, seconds = jax.device_get(jax.tree.map(jnp.copy, next(iterations))), 0.0
    while True:
        start = time.perf_counter()
        weights = jax.block_until_ready(next(iterations))
        spent = time.perf_counter() - start
        if not seconds:
            yield (seconds := spent), first
        yield (seconds := seconds + spent), weights


def main(positions: list[Path], minutes: float = 10, seed: int = 0) -> None:
    """Trains the recipe for a while, and then jaxzero until it makes as few mistakes.

    Args:
        positions: files of solved positions, as `label_positions.py` writes them.
        minutes: the recipe's budget for training.
        seed: the random seed for both sides.
    """
    algorithm, key = jz.make_algorithm("connect-four"), jax.random.key(seed)
    files = [jz.SolvedPositions.read(algorithm.env, path) for path in positions]

    def mistakes(agent: jz.Agent) -> float:
        return statistics.mean(file.mistake_rate(agent) for file in files)

    budget, variables = next(x for x in with_seconds(train_recipe(key)) if x[0] >= 60 * minutes)
    # The recipe is scored with its own search and with PUCT, and keeps the better.
    own = jz.SearchConfig(simulations=64, value_scale=0.1, rescale_values=True, gumbel_scale=0)
    puct = own.replace(policy="puct", exploration=1.6, prior_temperature=1.5, dirichlet_fraction=0)
    rates = [
        mistakes(search_agent(algorithm.env, ResNet().apply, variables, s, 1)) for s in (own, puct)
    ]
    print(f"recipe, {budget:.0f} s: {rates[0]:.2%} with Gumbel, {rates[1]:.2%} with PUCT")

    assert isinstance(algorithm, AlphaZero)
    agent = search_agent(algorithm.env, algorithm.network.apply, None, puct, 1)
    for seconds, params in with_seconds(train_jaxzero(algorithm, key)):
        rate = mistakes(agent._replace(params=params))
        print(f"jaxzero, {seconds:.1f} s: {rate:.2%}", flush=True)
        if rate <= min(rates) or seconds > budget:
            break
    print(f"{budget / seconds:.0f}x sooner" if rate <= min(rates) else "not reached")


if __name__ == "__main__":
    tyro.cli(main)
