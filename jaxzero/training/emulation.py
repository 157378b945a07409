"""Runs an iteration with an emulator, which the host steps while the device makes the updates."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxzero._utils.trees import stacked
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.state import TrainState
from jaxzero.algorithms.stepwise import Stepwise
from jaxzero.envs.emulator import Emulator, emulator_seed
from jaxzero.training.devices import DeviceLayout

HostPhase = Callable[[TrainState], tuple[TrainState, Metrics]]
"""A phase that is ready for the host to call with the whole state."""


@contextlib.contextmanager
def emulating(
    algorithm: Stepwise, layout: DeviceLayout, state: TrainState
) -> Iterator[tuple[HostPhase, TrainState]]:
    """Starts the emulator, and yields the single phase and `state` at the start of new episodes."""
    assert isinstance(algorithm.env, Emulator)
    config: Any = algorithm.config
    moves, updates = config.self_play.moves, config.learn.updates
    restart = layout.jit_by_lane(lambda state, games: (algorithm.restart(state, games), None))
    act = layout.jit_by_lane(lambda state, _: algorithm.act(state))
    record = layout.jit_by_lane(lambda state, step: algorithm.record(state, *step))
    update, is_ready = layout.jit(algorithm.update), jax.jit(algorithm.is_ready)
    play_metrics = jax.jit(algorithm.play_metrics)
    update_metrics = jax.jit(algorithm.update_metrics)

    def iteration(state: TrainState) -> tuple[TrainState, Metrics]:
        ready, recorded, seconds = bool(is_ready(state)), [], 0.0
        learnt: list[Metrics] = []
        for move in range(moves):
            state, choice = act(state, None)
            actions = np.asarray(choice.action)
            while ready and len(learnt) < (move + 1) * updates // moves:
                state, metrics = update(state)  # The device works while the host goes on.
                learnt.append(metrics)
            start = time.perf_counter()
            step = running.step(actions)
            seconds += time.perf_counter() - start
            state, note = record(state, (choice, *step))
            recorded.append(note)
        metrics = {"updates": 0, "diverged": False} | {"loss": np.nan}
        if learnt:
            metrics = update_metrics(state, stacked(learnt), ready)
        metrics |= play_metrics(state, stacked(recorded))
        return state, metrics | {"emulator_seconds": seconds}

    # The lanes' keys change with every move, so a resumed run gets new episodes.
    seed = emulator_seed(np.asarray(state.lanes.key)[0])
    with algorithm.env.running(config.self_play.lanes, seed) as running:
        yield iteration, restart(state, running.games)[0]
