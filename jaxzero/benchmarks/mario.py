"""A step of Mario while learning, against the usual loop: one game, and frames kept in a list."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import optax

from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.dqn.algorithm import DQN
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds
from jaxzero.envs.emulator import Emulator, Running
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.recipes import make_algorithm
from jaxzero.training.devices import DeviceLayout, make_mesh
from jaxzero.training.emulation import emulating


def bench(**settings: Any) -> Iterator[Row]:
    """Both have `dqn-mario`'s game, network, batch and updates per step; `settings` change them."""
    algorithm = make_algorithm("dqn-mario", **{"replay": {"start": 0}} | settings)
    assert isinstance(algorithm, DQN)
    assert isinstance(algorithm.env, Emulator)
    reserve_cpu_devices(config := algorithm.config)
    spread = DeviceLayout(make_mesh(config))
    algorithm.check_devices(spread.mesh.size)
    steps, update = config.self_play.lanes * config.self_play.moves, spread.jit(algorithm.update)
    state = jax.jit(algorithm.init, out_shardings=spread.shardings)(jax.random.key(0))
    buffer_bytes, params = size_in_bytes(state.lanes.replay), jax.device_get(state.shared.params)

    def ours() -> Any:
        nonlocal state
        state, _ = iteration(state)
        return state

    def learner_alone() -> Any:
        nonlocal state
        for _ in range(config.learn.updates):
            state, _ = update(state)
        return state

    # Halfway through the budget, about half of the moves are the network's.
    with (
        emulating(algorithm, spread, state.with_progress(0.5)) as (iteration, state),
        algorithm.env.running(1, seed=0) as game,
    ):
        ours()  # Nothing is learnt in the first iteration.
        loops = (_plain_loop(algorithm, game, params, steps, logs=logs) for logs in (False, True))
        times = median_seconds(ours, learner_alone, *loops)
    mine, alone, baseline, logging = (1e3 * seconds / steps for seconds in times)
    notes = {
        "learner_alone": alone,
        "reading_each_loss": logging,
        "buffer_gigabytes": buffer_bytes / 1e9,
    }
    yield Row("mario", "step", mine, baseline, "ms", baseline / mine, notes)


def _plain_loop(
    algorithm: DQN, game: Running, params: Any, steps: int, *, logs: bool
) -> Callable[[], Any]:
    """Acts, steps, stores and learns, each in its turn, with the network's work jitted.

    An update overlaps the random moves after it, unless the loop `logs` it, as the tutorial does.
    """
    config, network, rng = algorithm.config, algorithm.network, np.random.default_rng(0)
    optimizer, depth = optax.adam(config.optimizer.learning_rate), config.network.frames
    target, moments = jax.device_put(params), optimizer.init(params)
    params = jax.tree.map(jax.numpy.array, params)
    memory: collections.deque[Any] = collections.deque(maxlen=config.replay.capacity)
    stack = np.repeat(game.games.state.board, depth, axis=0)

    def q(params: Any, stacks: Any) -> Any:
        return network.along(params, stacks[:, None], None, None)[0][:, 0, :, 0]  # type: ignore[arg-type]

    def learn(params: Any, moments: Any, target: Any, batch: Any) -> Any:
        before, action, reward, after, ended = batch
        rows = np.arange(len(action))
        later = q(target, after)[rows, q(params, after).argmax(axis=1)]
        wanted = reward + config.discount * ~ended * later

        def loss(params: Any) -> Any:
            return optax.huber_loss(q(params, before)[rows, action], wanted).mean()

        value, grads = jax.value_and_grad(loss)(params)
        updates, moments = optimizer.update(grads, moments)
        return optax.apply_updates(params, updates), moments, value

    best = jax.jit(lambda *inputs: q(*inputs).argmax())
    learn = jax.jit(learn, donate_argnums=(0, 1))

    def run() -> Any:
        nonlocal params, moments, stack
        for step in range(steps):
            explores = rng.random() < 0.5
            action = (
                rng.integers(network.num_actions) if explores else int(best(params, stack[None]))
            )
            games, after = game.step(np.array([action]))
            following = np.concatenate([stack[1:], after.observation])
            memory.append((stack, action, after.rewards[0, 0], following, after.terminated[0]))
            stack = np.repeat(games.state.board, depth, axis=0) if after.finished[0] else following
            if step % (steps // config.learn.updates) == 0:
                drawn = [
                    memory[index] for index in rng.integers(len(memory), size=config.learn.batch)
                ]
                batch = tuple(map(np.stack, zip(*drawn, strict=True)))
                params, moments, loss = learn(params, moments, target, batch)
                if logs:
                    float(loss)
        return params

    return run
