"""Compiles an algorithm's phases, and runs and times one iteration of them."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import psutil

from jaxzero._utils.compiling import less_optimised
from jaxzero._utils.random_keys import unwrap_keys, wrap_keys
from jaxzero.algorithms.base import Metrics, merge_metrics
from jaxzero.algorithms.state import Clock, TrainState
from jaxzero.algorithms.stepwise import Stepwise
from jaxzero.envs.emulator import Emulator
from jaxzero.envs.hosted import hosting
from jaxzero.training.emulation import HostPhase, emulating
from jaxzero.training.job import Job


@contextlib.contextmanager
def start_phases(
    job: Job, saved: list[TrainState | None]
) -> Iterator[tuple[Mapping[str, HostPhase], TrainState]]:
    """Yields the phases, ready to call, and the state of all runs on the devices.

    Args:
        job: The runs to train.
        saved: Each run's restored state, if it has one. The list is emptied, so that these host
            copies are not kept for the whole run.
    """
    if isinstance(job.algorithm, Stepwise) and job.algorithm.env.emulated:
        state = wrap_keys(job.first_state(saved), job.shapes)
        saved.clear()
        with emulating(job.algorithm, job.layout, state) as (phase, state):

            def play_and_learn(state: TrainState) -> tuple[TrainState, Metrics]:
                state, metrics = phase(wrap_keys(state, job.shapes))
                return unwrap_keys(state), metrics

            yield {"play_and_learn": play_and_learn}, unwrap_keys(state)
    else:
        phases, state = _compile_phases(job, saved)
        saved.clear()
        if not isinstance(env := job.algorithm.env, Emulator):
            yield phases, state
            return
        with hosting(env) as host:
            yield {name: host.reporting_errors(phase) for name, phase in phases.items()}, state


def _compile_phases(
    job: Job, saved: Sequence[TrainState | None]
) -> tuple[dict[str, HostPhase], TrainState]:
    """Compiles every phase, and meanwhile makes the state. XLA compiles outside the GIL."""
    options = less_optimised(1) if job.config.quick_compile else None
    if job.config.unoptimised:
        options = less_optimised(0)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiling = {}
        for name in job.algorithm.phases:
            traced = job.traced_phases.get(name) or job.trace_phase(name, job.swept_values)
            compiling[name] = pool.submit(traced.lower().compile, options)
        state = job.first_state(saved)
        programs = {name: future.result() for name, future in compiling.items()}
    for program in programs.values():  # XLA now knows the memory that was only estimated before.
        job.require_room(getattr(program.memory_analysis(), "temp_size_in_bytes", 0))
    values = job.layout.replicate(job.swept_values)

    def bind(program: Callable[..., tuple[TrainState, Metrics]]) -> HostPhase:
        return lambda state: program(state, values)

    return {name: bind(program) for name, program in programs.items()}, state


def set_progress(job: Job, state: TrainState, progress: Sequence[float]) -> TrainState:
    """Stops each run's clock at its `progress`, because the run loop keeps the time itself."""
    clocks = job.layout.stack([Clock.stopped(np.float32(share)) for share in progress])
    return state.with_clock(job.layout.replicate(clocks))


def run_phases(
    job: Job, phases: Mapping[str, HostPhase], state: TrainState
) -> tuple[TrainState, list[Metrics], dict[str, float]]:
    """Runs one iteration.

    Returns:
        The new state, the metrics that the phases reported for each run, and each phase's seconds.
    """
    metrics: Metrics = {}
    seconds = {}
    for name, phase in phases.items():
        start = time.perf_counter()
        state, new_metrics = jax.block_until_ready(phase(state))
        seconds[name] = time.perf_counter() - start
        metrics = merge_metrics(metrics, jax.device_get(new_metrics))
    return state, [job.layout.of_seed(metrics, index) for index in range(len(job.runs))], seconds


def measure_costs(
    job: Job, metrics: Sequence[Metrics], seconds: Mapping[str, float]
) -> list[dict[str, float]]:
    """Returns each run's metrics of time and memory for an iteration.

    Args:
        job: The runs that are being trained.
        metrics: Each run's metrics, with their defaults filled in.
        seconds: The time that each phase took.
    """
    total, memory = sum(seconds.values()), psutil.Process().memory_info().rss

    def costs_of(own: Metrics) -> dict[str, float]:
        steps = float(own["env_steps"])
        costs = {f"{name}_seconds": each for name, each in seconds.items()} | {
            "positions_per_second": steps / total,
            "seconds_per_step": total / steps if steps else math.nan,
            "memory_bytes": memory,
            "evaluation_seconds": 0.0,
        }
        for name, phase in job.algorithm.rate_metrics.items():
            if name in own and phase in seconds:
                costs[f"{name}_per_second"] = float(own[name]) / seconds[phase]
        return costs

    return [costs_of(own) for own in metrics]
