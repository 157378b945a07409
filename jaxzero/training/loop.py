"""The one run loop. It knows no algorithm by name."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Generator, Mapping

import jax
import numpy as np
from jax.sharding import Mesh

from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import Algorithm, Clock, Metrics, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.errors import DivergedError
from jaxzero.evaluation.arena import play_match
from jaxzero.training.checkpoints import Checkpoints
from jaxzero.training.devices import CompiledPhase, compile_phases, shardings
from jaxzero.training.folder import RunFolder
from jaxzero.training.metrics import Line, MetricsLog, Totals

CHECKPOINT_SECONDS = 120


@dataclasses.dataclass(frozen=True)
class Job:
    """A run that has passed every check that can be made before it starts."""

    algorithm: Algorithm
    config: RunConfig
    """The algorithm's own, but for the budget, seed, devices and evaluation."""
    mesh: Mesh
    shapes: TrainState
    learner: Agent
    """The agent for matches during training, still without its weights."""
    opponents: Mapping[str, Agent]

    def progress(self, totals: Totals) -> float:
        return self.config.progress(totals.iteration, totals.seconds)


def iterate(
    job: Job, folder: RunFolder, started: float, stopped: Callable[[], bool]
) -> Generator[Line, None, None]:
    """Trains from the last checkpoint, if any, until the budget is spent or `stopped()`.

    Args:
        started: `time.monotonic()` when this part of the run began.

    Yields:
        Each iteration's line, once it is logged. The last iteration is always saved.
    """
    config = job.config
    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(folder.checkpoints)))
        saved = checkpoints.latest()
        totals = Totals() if saved is None else Totals(**checkpoints.read_totals(saved))
        if job.progress(totals) == 1:
            return
        origin = started - totals.seconds
        phases, state = compile_phases(
            job.algorithm, job.shapes, job.mesh, lambda: _first_state(job, checkpoints, saved)
        )
        log = stack.enter_context(contextlib.closing(MetricsLog(folder, totals.iteration)))
        saved_at, last = time.monotonic(), False
        while not last:
            state, metrics = _run_phases(phases, _at_progress(job, state, totals))
            if metrics.pop("diverged"):
                raise DivergedError(
                    f"the loss is not finite at iteration {totals.iteration + 1}; earlier "
                    "checkpoints are kept; lower the learning rate, or check your own parts"
                )
            line = totals.add(metrics)
            if job.opponents and totals.iteration % config.evaluation.every == 0:
                line |= _matches(job, state)
            line["seconds"] = totals.seconds = time.monotonic() - origin
            line["progress"] = job.progress(totals)
            log.write(line)
            last = line["progress"] == 1 or stopped()
            if config.checkpoint_every is None:
                due = time.monotonic() - saved_at > CHECKPOINT_SECONDS
            else:
                due = totals.iteration % config.checkpoint_every == 0
            if due or last:
                checkpoints.save(totals.iteration, state, dataclasses.asdict(totals))
                saved_at = time.monotonic()
            yield line


def _first_state(job: Job, checkpoints: Checkpoints, iteration: int | None) -> TrainState:
    if iteration is None:
        # It runs once, so optimising it would cost more time than it saves.
        hasty = {"xla_backend_optimization_level": 0}
        init = jax.jit(
            job.algorithm.init, out_shardings=shardings(job.mesh), compiler_options=hasty
        )
        return init(jax.random.key(job.config.seed))
    return jax.device_put(checkpoints.read_state(iteration, job.shapes), shardings(job.mesh))


def _at_progress(job: Job, state: TrainState, totals: Totals) -> TrainState:
    """The loop keeps the time itself, so it stops the state's own clock."""
    clock = Clock(*np.array([job.progress(totals), 0], np.float32))
    clock = jax.device_put(clock, shardings(job.mesh).shared)
    return state._replace(shared=state.shared._replace(clock=clock))


def _run_phases(
    phases: Mapping[str, CompiledPhase], state: TrainState
) -> tuple[TrainState, Metrics]:
    metrics: Metrics = {}
    seconds = {}
    for name, phase in phases.items():
        start = time.perf_counter()
        state, new_metrics = jax.block_until_ready(phase(state))
        seconds[f"{name}_seconds"] = np.float64(time.perf_counter() - start)
        metrics |= jax.device_get(new_metrics)
    rate = metrics["env_steps"] / sum(seconds.values())
    return state, metrics | seconds | {"positions_per_second": rate}


def _matches(job: Job, state: TrainState) -> Line:
    learner = job.learner._replace(params=jax.device_get(state.shared.params))
    start, key = time.perf_counter(), jax.random.key(job.config.seed)
    games = job.config.evaluation.games
    scores = {
        f"score/{name}": play_match(job.algorithm.env, learner, opponent, games, key).score
        for name, opponent in job.opponents.items()
    }
    return scores | {"evaluation_seconds": time.perf_counter() - start}
