"""The one run loop. It knows no algorithm by name."""

import contextlib
import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import psutil

from jaxzero.algorithms.base import Clock, Metrics, TrainState
from jaxzero.config.errors import DivergedError
from jaxzero.evaluation.arena import play_match
from jaxzero.training import hosts
from jaxzero.training.checkpoints import Checkpoints
from jaxzero.training.folder import RunFolder
from jaxzero.training.job import Job
from jaxzero.training.metrics import Line, Totals
from jaxzero.training.recorder import Recorder


def iterate(
    job: Job, folders: Sequence[RunFolder], started: float, stopped: Callable[[], bool]
) -> Generator[Line, None, None]:
    """Trains from the last checkpoint, if any, until the budget is spent or `stopped()`.

    Each seed has a folder, and goes on from its own checkpoint to the end of its own budget.

    Args:
        started: `time.monotonic()` when this part of the run began.

    Yields:
        Each iteration's line for each seed, once it is logged. The last iteration is always saved.
    """
    totals, saved = zip(*(_restored(job, folder) for folder in folders), strict=True)
    hosts.require_same(job.config, "settings", "give each the same command")
    hosts.require_same(totals, "checkpoints", "put the run on a disk that they share")
    with ThreadPoolExecutor(1) as writer, contextlib.ExitStack() as stack:
        runs = [
            stack.enter_context(contextlib.closing(Recorder(folder, job.config, own, writer)))
            for folder, own in zip(folders, totals, strict=True)
        ]
        if stop := not any(run.going for run in runs):
            return
        phases, state = _compiled(job, saved)
        # A run that starts from other files saves at once, and never needs them again.
        _save(job, state, [job.has_sources and own is None for own in saved], runs)
        del saved
        hosts.wait_for_all()
        while not stop and any(going := [run.going for run in runs]):
            state, metrics = _run_phases(phases, _at_progress(job, state, runs))
            reports = {
                index: _report(job, index, run, state, metrics)
                for index, run in enumerate(runs)
                if going[index]
            }
            seconds, stop = hosts.agreed(time.monotonic() - started, stopped())
            lines = {
                index: runs[index].record(report[0], seconds, report[1])
                for index, report in reports.items()
                if not runs[index].diverged
            }
            due = [index in lines and (stop or run.save_is_due) for index, run in enumerate(runs)]
            _save(job, state, due, runs)
            for index, line in lines.items():
                yield line | {"seed": job.seeds[index]} if len(runs) > 1 else line
    hosts.wait_for_all()
    if diverged := [run for run in runs if run.diverged]:
        places = (f"{run.folder.path} at iteration {run.totals.iteration + 1}" for run in diverged)
        raise DivergedError(
            f"the loss is not finite in {', and '.join(places)}; earlier checkpoints are kept; "
            "lower the learning rate, or check your own parts"
        )


def _restored(job: Job, folder: RunFolder) -> tuple[Totals, TrainState | None]:
    if (checkpoint := Checkpoints(folder.checkpoints).newest()) is None:
        return Totals(), None
    return Totals(**checkpoint.totals), checkpoint.state(job.shapes)


def _compiled(job: Job, saved: Sequence[TrainState | None]) -> tuple[dict[str, Any], TrainState]:
    """Compiles every phase, and meanwhile makes the state. XLA compiles outside the GIL."""
    shapes = job.spread.for_all_seeds(job.shapes)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiling = {
            name: pool.submit(job.spread.jit(phase).lower(shapes).compile)
            for name, phase in job.algorithm.phases.items()
        }
        state = job.first_state(saved)
        phases = {name: future.result() for name, future in compiling.items()}
    for phase in phases.values():  # Now XLA knows what was only estimated before.
        job.require_room(getattr(phase.memory_analysis(), "temp_size_in_bytes", 0))
    return phases, state


def _at_progress(job: Job, state: TrainState, runs: Sequence[Recorder]) -> TrainState:
    """The loop keeps the time itself, so it stops the state's own clock."""
    clocks = job.spread.stacked([Clock.stopped(np.float32(run.progress)) for run in runs])
    clock = job.spread.placed(TrainState(shared=clocks, lanes=None)).shared
    return state._replace(shared=state.shared._replace(clock=clock))


def _run_phases(phases: Mapping[str, Any], state: TrainState) -> tuple[TrainState, Any]:
    """One iteration: the state, and then all seeds' metrics with the seconds of each phase."""
    metrics: Metrics = {}
    seconds = {}
    for name, phase in phases.items():
        start = time.perf_counter()
        state, new_metrics = jax.block_until_ready(phase(state))
        seconds[f"{name}_seconds"] = time.perf_counter() - start
        metrics |= jax.device_get(new_metrics)
    return state, (metrics, seconds)


def _report(
    job: Job, index: int, run: Recorder, state: TrainState, measured: Any
) -> tuple[Metrics, Any]:
    """One seed's metrics for the iteration just made, and its weights if a snapshot is due."""
    metrics, seconds = dict(job.spread.of_seed(measured[0], index)), measured[1]
    run.diverged = bool(metrics.pop("diverged"))
    metrics |= seconds | {
        "positions_per_second": metrics["env_steps"] / sum(seconds.values()),
        "memory_bytes": psutil.Process().memory_info().rss,
    }
    evaluate, snapshot = map(run.is_next, (job.config.evaluation.every, job.config.snapshot_every))
    if run.diverged or not hosts.is_lead() or not (evaluate or snapshot):
        return metrics, None
    params = job.spread.of_seed(hosts.on_host(state.shared.params), index)
    if evaluate:
        metrics |= _matches(job, params, job.seeds[index])
    return metrics, params if snapshot else None


def _matches(job: Job, params: Any, seed: int) -> Metrics:
    start, learner = time.perf_counter(), job.learner._replace(params=params)
    env, games, scores = job.algorithm.env, job.config.evaluation.games, {}
    for name, opponent in job.opponents.items():
        match = play_match(env, learner, opponent, games, jax.random.key(seed))
        scores[f"score/{name}"] = match.mean_return if opponent is None else match.score
    return scores | {"evaluation_seconds": time.perf_counter() - start}


def _save(job: Job, state: TrainState, due: Sequence[bool], runs: Sequence[Recorder]) -> None:
    if any(due):
        for run in runs:  # Before the copy, so that there is only ever one.
            run.wait()
        copy = hosts.on_host(state)
        for index in np.flatnonzero(due):
            runs[index].save(job.spread.of_seed(copy, int(index)))
