"""Lets jitted code step an emulator, by calling back to the host that runs its episodes."""

import contextlib
import threading
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import io_callback

from jaxzero._utils.aliases import PyTree, TreeT
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.envs.emulator import SEEDS, Emulator, Running
from jaxzero.errors import UserError


class Host:
    """An emulator's episodes for each device, which start when that device first asks for them."""

    def __init__(self, env: Emulator, resources: contextlib.ExitStack) -> None:
        self._env, self._resources, self._starting = env, resources, threading.Lock()
        self.running: dict[int, Running] = {}
        self.error: Exception | None = None

    def start(self, device: int, lanes: int, seed: int) -> Running:
        """Returns a device's episodes, which are started if it has none."""
        with self._starting:
            if device not in self.running:
                self.running[device] = self._resources.enter_context(self._env.running(lanes, seed))
        return self.running[device]

    def reporting_errors(self, phase: Callable[[PyTree], TreeT]) -> Callable[[PyTree], TreeT]:
        """Wraps a compiled `phase`, so that it raises any exception of the emulator's."""

        def run(state: PyTree) -> TreeT:
            result = jax.block_until_ready(phase(state))
            if self.error is not None:
                raise self.error
            return result

        return run


_hosts: dict[Env, Host] = {}


@contextlib.contextmanager
def hosting(env: Emulator) -> Iterator[Host]:
    """Serves `episodes` and `step` within the block, and then closes the environments."""
    with contextlib.ExitStack() as resources:
        _hosts[env] = host = Host(env, resources)
        resources.callback(_hosts.pop, env)
        yield host


def episodes(env: Env, games: Games, key: Array, axis_name: str | None) -> Games:
    """Returns this device's episodes in progress, which have the shapes of `games`."""

    def current(host: Host, device: int, moves: np.ndarray, seed: np.ndarray) -> Games:
        return host.start(device, len(moves), int(seed)).games

    return _call_host(env, current, games, axis_name, games.moves, jax.random.bits(key) % SEEDS)


def step(env: Env, games: Games, actions: Array, axis_name: str | None) -> tuple[Games, TimeStep]:
    """Does the same as `BatchedEnv.step`, for the `games` that `episodes` or this last gave."""

    def advance(host: Host, device: int, _: np.ndarray, actions: np.ndarray) -> tuple[Games, Games]:
        following, after = host.running[device].step(actions)
        return following, Games(after.state, after.moves)

    # Passing the moves makes each call wait for the one before it.
    following, reached = _call_host(env, advance, (games, games), axis_name, games.moves, actions)
    return following, BatchedEnv(env).observe(reached)


def _call_host(
    env: Env, function: Callable[..., TreeT], like: TreeT, axis_name: str | None, *arrays: Array
) -> TreeT:
    """Calls `function(host, device, *arrays)` on the host. Its result has the shapes of `like`."""
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), like)

    def call(device: Array, *arrays: Array) -> TreeT:
        if (host := _hosts.get(env)) is None:
            raise UserError(f"{env.name} is an emulator, whose rollouts run only within train")
        try:
            if host.error is None:
                return function(host, int(device), *map(np.asarray, arrays))
        except Exception as error:  # XLA would garble it, and leave any other devices waiting.
            host.error = error
        return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)

    device = jnp.int32(0) if axis_name is None else jax.lax.axis_index(axis_name)
    return io_callback(call, shapes, device, *arrays)
