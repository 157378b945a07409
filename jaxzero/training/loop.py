"""The one run loop. It knows no algorithm by name."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import psutil

from jaxzero._utils import hosts
from jaxzero.algorithms.base import Clock, Metrics, Stepwise, TrainState, merge_metrics
from jaxzero.envs.faults import game_fault
from jaxzero.errors import DivergedError, UserError
from jaxzero.evaluation.arena import play_matches, usual_opening_moves
from jaxzero.runs.recipes import locating_errors_in
from jaxzero.storage.checkpoints import SHARE_A_DISK
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line
from jaxzero.storage.streaming import DeviceArray, is_streamed
from jaxzero.storage.tables import named_leaves
from jaxzero.training.devices import less_optimised
from jaxzero.training.emulation import emulating
from jaxzero.training.job import Job
from jaxzero.training.recorder import Recorder, restored
from jaxzero.training.signals import stop_requests


def iterate(
    job: Job, folders: Sequence[RunFolder], started: float, report: Callable[[Line], object]
) -> None:
    """Trains from the last checkpoint, if any, until the budget is spent or a signal comes.

    Each seed has a folder, and goes on from its own checkpoint to the end of its own budget. The
    last iteration is always saved, also if a match or `report` raises an exception after it.

    Args:
        started: `time.monotonic()` when this part of the run began.
        report: called with each iteration's line for each seed, once it is logged.
    """
    hosts.require_same((job.config, job.seeds), "settings", "give each the same command")
    totals, saved = zip(*(restored(folder, job.shapes) for folder in folders), strict=True)
    hosts.require_same(totals, "checkpoints", SHARE_A_DISK)
    if all(job.config.progress(own.iteration, own.seconds) == 1 for own in totals):
        return
    with (
        _started(job, saved) as (phases, state),
        stop_requests() as stopped,
        ThreadPoolExecutor(1) as writer,
        contextlib.ExitStack() as stack,
    ):
        runs = [
            stack.enter_context(contextlib.closing(Recorder(folder, job.config, own, writer)))
            for folder, own in zip(folders, totals, strict=True)
        ]
        # A run that starts from other files saves at once, and never needs them again.
        _save(job, state, runs, due=[job.has_sources and own is None for own in saved])
        del saved
        hosts.wait_for_all()
        failures: list[BaseException] = []
        stop = False
        while not stop and any(run.going for run in runs):
            state, metrics = _run_phases(job, phases, _at_progress(job, state, runs))
            for run, own in zip(runs, metrics, strict=True):
                _require_sound(job, run, own)
            sound = [index for index, run in enumerate(runs) if _goes_on(run, metrics[index], runs)]
            for index in sound:
                if runs[index].is_next(job.config.evaluation.every) and hosts.is_lead():
                    with _deferring(failures):
                        metrics[index] |= _matches(
                            job, _params(job, state, index), job.seeds[index]
                        )
            seconds, stop = hosts.agreed(time.monotonic() - started, stopped())
            for index in sound:
                if runs[index].snapshot_is_due(seconds):
                    runs[index].snapshot(_params(job, state, index))
                line = runs[index].record(metrics[index], seconds)
                with _deferring(failures):
                    report(line | {"seed": job.seeds[index]} if len(runs) > 1 else line)
            stop |= bool(hosts.from_each(bool(failures)).any())
            due = [index in sound and (stop or run.save_is_due) for index, run in enumerate(runs)]
            _save(job, state, runs, due)
    hosts.wait_for_all()
    if failures:
        raise failures[0]
    if any(run.diverged for run in runs) and not any(run.going for run in runs):
        causes = (f"{_divergence(run)}, and {run.what_is_kept}" for run in runs if run.diverged)
        raise DivergedError(
            f"{'; '.join(causes)}; check your own parts, or train again with a lower learning rate"
        )
    if hosts.is_lead():
        _warn_if_untrained(runs[0])


@contextlib.contextmanager
def _deferring(failures: list[BaseException]) -> Iterator[None]:
    """Keeps an exception in `failures` until the run is saved. A second Ctrl-C does not wait."""
    try:
        yield
    except (Exception, SystemExit) as error:
        failures.append(error)


def _require_sound(job: Job, run: Recorder, metrics: Metrics) -> None:
    """Stops the run, unsaved, if an iteration has shown a fault in the game or in a setting."""
    # A seed that has diverged plays illegal moves, for which the game is not to blame.
    if (fault := int(metrics.pop("game_fault", 0))) and run.going:
        raise UserError(
            f"{game_fault(job.algorithm.env, fault)} (met in iteration {run.totals.iteration + 1} "
            f"of {run.folder.path}, where {run.what_is_kept})"
        )
    with locating_errors_in(run.folder.config_file):
        job.algorithm.check_metrics(metrics)


def _warn_if_untrained(run: Recorder) -> None:
    if run.going:
        return
    warn = logging.getLogger("jaxzero").warning
    if not run.totals.updates:
        warn(
            "warning: no update was made, so the network has learnt nothing; give a larger budget, "
            "or check that learn.updates is above 0 and that replay.start can be reached"
        )
    elif run.totals.iteration == 1 and run.config.minutes is not None:
        warn(
            "warning: compiling and one iteration used up the budget, so no update was made "
            "after the first %d; give more minutes",
            run.totals.updates,
        )


@contextlib.contextmanager
def _started(job: Job, saved: Sequence[TrainState | None]) -> Iterator[tuple[Any, TrainState]]:
    """The phases, ready to call, and the state."""
    if isinstance(job.algorithm, Stepwise) and job.algorithm.env.emulated:
        with emulating(job.algorithm, job.spread, job.first_state(saved)) as (phase, state):
            del saved
            yield {"play_and_learn": phase}, state
    else:
        started = _compiled(job, saved)
        del saved  # Host copies of arrays, which this frame would keep for the whole run.
        yield started


def _compiled(job: Job, saved: Sequence[TrainState | None]) -> tuple[dict[str, Any], TrainState]:
    """Compiles every phase, and meanwhile makes the state. XLA compiles outside the GIL."""
    shapes = job.spread.for_all_seeds(job.shapes)
    options = less_optimised(1) if job.config.quick_compile else None
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiling = {
            name: pool.submit(job.spread.jit(phase).lower(shapes).compile, options)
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


def _run_phases(
    job: Job, phases: Mapping[str, Any], state: TrainState
) -> tuple[TrainState, list[Metrics]]:
    """One iteration, and each seed's metrics."""
    metrics: Metrics = {}
    seconds = {}
    for name, phase in phases.items():
        start = time.perf_counter()
        state, new_metrics = jax.block_until_ready(phase(state))
        seconds[f"{name}_seconds"] = time.perf_counter() - start
        metrics = merge_metrics(metrics, jax.device_get(new_metrics))
    costs = seconds | {
        "positions_per_second": np.mean(metrics["env_steps"]) / sum(seconds.values()),
        "seconds_per_step": sum(seconds.values()) / np.mean(metrics["env_steps"]),
        "memory_bytes": psutil.Process().memory_info().rss,
        "evaluation_seconds": 0.0,
    }
    if "nodes" in metrics:  # The first phase walks them.
        costs["nodes_per_second"] = np.mean(metrics["nodes"]) / next(iter(seconds.values()))
    return state, [job.spread.of_seed(metrics, index) | costs for index in range(len(job.seeds))]


def _goes_on(run: Recorder, metrics: Metrics, runs: Sequence[Recorder]) -> bool:
    """Whether to record this iteration for `run`. If it has diverged, that is its end."""
    if metrics.pop("diverged") and run.going:
        run.diverged = True
        if any(other.going for other in runs):
            logging.getLogger("jaxzero").warning("%s; the other seeds go on", _divergence(run))
    return run.going


def _divergence(run: Recorder) -> str:
    return f"the loss is not finite at iteration {run.totals.iteration + 1} of {run.folder.path}"


def _params(job: Job, state: TrainState, index: int) -> Any:
    return job.spread.of_seed(hosts.on_host(state.shared.params), index)


def _matches(job: Job, params: Any, seed: int) -> Metrics:
    start, learner = time.perf_counter(), job.learner._replace(params=params)
    env, games, scores = job.algorithm.env, job.config.evaluation.games, {}
    opponents, key = list(job.opponents.values()), jax.random.key(seed)
    matches = play_matches(
        env, learner, opponents, games, key, opening_moves=usual_opening_moves(env)
    )
    for name, match in zip(job.opponents, matches, strict=True):
        if env.num_players > 1:
            scores[f"score/{name}"] = match.score
        if env.num_players == 1 or env.max_return != 1:
            scores[f"return/{name}"] = match.mean_return
    if job.tree is not None:
        scores["nash_conv"] = job.tree.nash_conv(job.tree.policy_of(learner))
    return scores | {"evaluation_seconds": time.perf_counter() - start}


def _save(job: Job, state: TrainState, runs: Sequence[Recorder], due: Sequence[bool]) -> None:
    """Saves a checkpoint for each run that is `due`. Only small arrays are copied to the host."""
    if not any(due):
        return
    for run in runs:  # Before the copy, so that there is only ever one.
        run.wait()
    lanes = named_leaves(state.lanes)
    large = {name: array for name, array in lanes.items() if is_streamed(array)}
    small = {name: array for name, array in lanes.items() if name not in large}
    rest = hosts.on_host(TrainState(state.shared, small))
    for index, run in enumerate(runs):
        if due[index]:
            seed_index = index if len(runs) > 1 else None
            streamed = {name: DeviceArray(array, seed_index) for name, array in large.items()}
            run.save(streamed, job.spread.of_seed(rest, index))
