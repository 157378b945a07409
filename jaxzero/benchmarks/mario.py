"""Times DQN on Mario against the usual loop, which has one game and a list as replay buffer."""

import collections
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxzero._utils.aliases import Params
from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.dqn.algorithm import DQN
from jaxzero.algorithms.state import TrainState
from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds
from jaxzero.envs.emulator import Emulator, Running
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.recipes import make_algorithm
from jaxzero.training.devices import DeviceLayout, make_mesh
from jaxzero.training.emulation import emulating


class Transition(NamedTuple):
    """One step in the plain loop's replay buffer, or a batch of them."""

    frames: np.ndarray
    action: ArrayLike
    reward: ArrayLike
    next_frames: np.ndarray
    terminated: Array


def bench(**settings: object) -> Iterator[Row]:
    """Yields the time for one env step, with learning included.

    Both sides use the game, network, batch size and updates per step of the `dqn-mario` preset,
    with any changes that `settings` make.
    """
    algorithm = make_algorithm("dqn-mario", **{"replay": {"start": 0}} | settings)
    assert isinstance(algorithm, DQN)
    assert isinstance(algorithm.env, Emulator)
    reserve_cpu_devices(config := algorithm.config)
    layout = DeviceLayout(make_mesh(config))
    algorithm.check_devices(layout.mesh.size)
    steps, update = config.self_play.lanes * config.self_play.moves, layout.jit(algorithm.update)
    state = jax.jit(algorithm.init, out_shardings=layout.shardings)(jax.random.key(0))
    buffer_bytes, params = size_in_bytes(state.lanes.replay), jax.device_get(state.shared.params)

    def ours() -> TrainState:
        nonlocal state
        state, _ = iteration(state)
        return state

    def learner_alone() -> TrainState:
        nonlocal state
        for _ in range(config.learn.updates):
            state, _ = update(state)
        return state

    # Halfway through the budget, the network chooses about half of the actions.
    with (
        emulating(algorithm, layout, state.with_progress(0.5)) as (iteration, state),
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
    algorithm: DQN, game: Running, params: Params, steps: int, *, logs: bool
) -> Callable[[], Params]:
    """Returns a loop that acts, steps, stores and learns in turn, with only the network jitted.

    An update runs in the background during the random actions that follow it. With `logs`, the
    loop instead waits to read each loss, as the MadMario tutorial does.
    """
    config, network, rng = algorithm.config, algorithm.network, np.random.default_rng(0)
    optimizer, depth = optax.adam(config.optimizer.learning_rate), config.network.frames
    target, opt_state = jax.device_put(params), optimizer.init(params)
    params = jax.tree.map(jax.numpy.array, params)
    buffer: collections.deque[Transition] = collections.deque(maxlen=config.replay.capacity)
    stack = np.repeat(game.games.state.board, depth, axis=0)

    def q(params: Params, stacks: np.ndarray) -> Array:
        return network.along(params, stacks[:, None], None, None)[0][:, 0, :, 0]  # type: ignore[arg-type]

    def learn(
        params: Params, opt_state: optax.OptState, target: Params, batch: Transition
    ) -> tuple[Params, optax.OptState, Array]:
        rows = np.arange(len(batch.frames))
        next_q = q(target, batch.next_frames)[rows, q(params, batch.next_frames).argmax(axis=1)]
        td_target = batch.reward + config.discount * ~batch.terminated * next_q

        def loss(params: Params) -> Array:
            return optax.huber_loss(q(params, batch.frames)[rows, batch.action], td_target).mean()

        value, grads = jax.value_and_grad(loss)(params)
        updates, opt_state = optimizer.update(grads, opt_state)
        return optax.apply_updates(params, updates), opt_state, value

    best = jax.jit(lambda *inputs: q(*inputs).argmax())
    learn = jax.jit(learn, donate_argnums=(0, 1))

    def run() -> Params:
        nonlocal params, opt_state, stack
        for step in range(steps):
            explores = rng.random() < 0.5
            action = (
                rng.integers(network.num_actions) if explores else int(best(params, stack[None]))
            )
            games, after = game.step(np.array([action]))
            following = np.concatenate([stack[1:], after.observation])
            buffer.append(
                Transition(stack, action, after.rewards[0, 0], following, after.terminated[0])
            )
            stack = np.repeat(games.state.board, depth, axis=0) if after.finished[0] else following
            if step % (steps // config.learn.updates) == 0:
                drawn = [
                    buffer[index] for index in rng.integers(len(buffer), size=config.learn.batch)
                ]
                batch = Transition._make(map(np.stack, zip(*drawn, strict=True)))
                params, opt_state, loss = learn(params, opt_state, target, batch)
                if logs:
                    float(loss)
        return params

    return run
