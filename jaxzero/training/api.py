"""Defines `train` and `resume`, which check everything that they can and then start the loop."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, overload

import jax

from jaxzero._utils.files import require_local
from jaxzero._utils.hosts import is_lead, together
from jaxzero.algorithms.base import Algorithm
from jaxzero.config.base import Bounds, checked
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.runs.recipes import Source, locating_errors_in
from jaxzero.runs.run import Run
from jaxzero.runs.user_algorithms import GivenAlgorithm
from jaxzero.storage.compilation_cache import use_compilation_cache
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.streaming import require_storable
from jaxzero.training.callbacks import Callback, Observers, OnIteration, checked_callbacks
from jaxzero.training.job import Job
from jaxzero.training.launch import have_checkpoints, launch, lock_folders
from jaxzero.training.planning import plan_training
from jaxzero.training.recorder import restore
from jaxzero.training.resuming import plan_resumption
from jaxzero.training.sweeps import MAX_RUNS, Grid

Seeds = Annotated[int, Bounds(1, MAX_RUNS, f"a whole number from 1 to {MAX_RUNS}")]


@overload
def train(  # type: ignore[overload-overlap]
    source: Source, *, sweep: Grid, **options: object
) -> list[Run]: ...
@overload
def train(source: Source | Algorithm, *, seeds: int, **options: object) -> list[Run]: ...
@overload
def train(source: Source | Algorithm, *, seeds: None = None, **options: object) -> Run: ...
def train(  # type: ignore[misc]
    source: Source | Algorithm,
    *,
    out: str | Path | None = None,
    seeds: int | None = None,
    sweep: Grid | None = None,
    resume: bool = False,
    on_iteration: OnIteration | None = None,
    callbacks: Iterable[Callback] | None = None,
    progress: bool = True,
    **settings: object,
) -> Run | list[Run]:
    """Trains a new run until it has spent its budget.

    Ctrl-C or a signal such as SIGTERM saves the run and returns early. `Run.finished` is then
    false, and `resume` continues the run.

    Args:
        source: A preset's name, a `.toml` file, an `Algorithm`, or your own code that builds one:
            a function `make(env, config)`, a subclass of `Algorithm`, or a name `FILE.py:NAME`.
        out: The run's folder. By default it is a new folder under `runs/`.
        seeds: The number of runs to train at once under `vmap`. They go in `out/seed-N`, where N
            counts up from the setting `seed`.
        sweep: The values to try for some float settings, as in
            `{"optimizer.learning_rate": [1e-3, 2e-3]}`. A run for each combination and seed, up to
            256 in all, is trained in `out/NAME=VALUE` under one `vmap`, with one compilation. A
            value may also be text such as `"1e-3"`, which then names its folder. A run that
            diverges is returned unfinished, with a warning, and does not stop the others.
        resume: Whether to continue the run in `out`, if there is one, with its stored settings. It
            is refused if its algorithm or game is another, or if a setting that you give differs
            from the stored one.
        on_iteration: A function that is called with each line of metrics after it is logged. With
            several runs, the line also holds the run's `seed` and swept settings.
        callbacks: Functions that are called in order with an `Iteration`, for each iteration of
            each run, before it is logged. They can read the weights, add metrics and stop the
            run. With several hosts, only the first calls them.
        progress: Whether to show progress on standard error.
        **settings: Changes to the config, such as `minutes=10` or `search={"simulations": 64}`.
            `env` is a game's name or an instance. An `Algorithm` instance is already built, so it
            takes only the settings of `RunConfig`.

    Returns:
        The `Run`. With `seeds` or `sweep` it returns a list of runs, in the order of the values
        and then of the seeds.

    Raises:
        UserError: If the source or a setting is invalid, or if `out` holds another run.
        DivergedError: If a loss stops being finite; in a sweep, only if that happens in every run.
        Exception: Whatever `on_iteration` or a callback raises, after the run has been saved.

    Example:
        >>> import jaxzero as jz
        >>> small = {"network": {"width": 8}, "learn": {"updates": 1}, "quick_compile": True}
        >>> run = jz.train("dqn-cartpole", iterations=2, out="runs/first", progress=False, **small)
        >>> run.finished, len(run.metrics)
        (True, 2)
    """
    started = time.monotonic()
    use_compilation_cache()
    count = checked("seeds", seeds, Seeds | None)
    observers = Observers(checked_callbacks(callbacks), on_iteration, progress)
    if out is None and (resume or jax.distributed.is_initialized()):
        raise UserError("resuming, and several hosts, need a folder; name one with --out")
    home = None if out is None else RunFolder(Path(out))
    require_local(place := Path("runs" if out is None else out))
    require_storable(place)
    plan = plan_training(source, settings, count, sweep, home if resume else None)
    with contextlib.ExitStack() as locks:
        with together():
            if home is not None and is_lead():
                plan.require_usable(home, resume=resume)
            with locating_errors_in(source):
                begun = home is not None and have_checkpoints(plan.folders_in(home))
                job = Job.checked(plan.runs, plan.swept, begun=begun)
            home = home or RunFolder.fresh(job.algorithm.env.name)
            folders = plan.folders_in(home)
            if is_lead():
                lock_folders(locks, [home, *folders])
                # Another process may have held the lock since the first check.
                plan.require_usable(home, resume=resume)
        runs = launch(job, folders, restore(job, folders), started, observers)
    return runs[0] if count is None and sweep is None else runs


def resume(
    path: str | Path,
    algorithm: GivenAlgorithm | None = None,
    *,
    env: str | Env | None = None,
    minutes: float | None = None,
    iterations: int | None = None,
    devices: int | None = None,
    on_iteration: OnIteration | None = None,
    callbacks: Iterable[Callback] | None = None,
    progress: bool = True,
    **settings: object,
) -> Run | list[Run]:
    """Continues a run from its last checkpoint, until it has spent its budget or a new one.

    Args:
        path: The folder of a run, of several seeds, or of a sweep.
        algorithm: Your own algorithm, or the code that builds it as `train` takes it. It is needed
            for a run that was made with your own algorithm, network, loss or other part.
        env: The run's game, which is needed if that is your own.
        minutes: A new total budget, which counts the minutes already spent.
        iterations: A new total budget, which counts the iterations already made.
        devices: The number of devices on each host. By default it is the stored one.
        on_iteration: A function that is called with each line of metrics, as in `train`.
        callbacks: Functions that are called with each `Iteration`, as in `train`.
        progress: Whether to show progress on standard error.
        **settings: Changes to the config that hold from this checkpoint on, such as
            `optimizer={"learning_rate": 1e-4}`. Earlier snapshots and their exports keep the
            settings that trained them. An `Algorithm` instance must be built with these changes.

    Returns:
        The `Run`, or a list of runs for a folder of several seeds or of a sweep.

    Raises:
        UserError: If the checkpoint does not fit a changed setting, or if the change could have no
            effect, as for `seed` and `init_from`. The folder is then left as it was.
        DivergedError: If a loss stops being finite; in a sweep, only if that happens in every run.
    """
    started = time.monotonic()
    use_compilation_cache()
    observers = Observers(checked_callbacks(callbacks), on_iteration, progress)
    given = {"minutes": minutes, "iterations": iterations, "devices": devices}
    changes = {name: value for name, value in given.items() if value is not None} | settings
    home = RunFolder(Path(path))
    plan = plan_resumption(home, algorithm, env, changes)
    with contextlib.ExitStack() as locks:
        with together():
            plan.require_resumable()
            job = Job.checked(plan.runs, plan.swept, begun=have_checkpoints(plan.folders))
            if is_lead():
                lock_folders(locks, [home, *plan.folders])
        runs = launch(job, plan.folders, plan.restore(job), started, observers)
    return runs[0] if plan.folders == [home] else runs
