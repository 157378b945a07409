"""`train` and `resume`: check everything, then drive the run loop."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, overload

import jax

from jaxzero._utils.files import require_local
from jaxzero._utils.hardware import warn_of_unused_gpu
from jaxzero._utils.hosts import is_lead, together
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import Bounds, checked, first_difference
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.recipes import Recipe, locating_errors_in
from jaxzero.runs.run import Run, saved_progress
from jaxzero.runs.stored import ABOUT_THE_RUN, HARDWARE, StoredRun
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.compilation_cache import use_compilation_cache
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line
from jaxzero.storage.streaming import require_storable
from jaxzero.training.continuing import continued_algorithm, require_same_settings
from jaxzero.training.device_log import log_devices, mesh_name
from jaxzero.training.job import Job
from jaxzero.training.loop import iterate
from jaxzero.training.progress import showing_progress

OnIteration = Callable[[Line], object]
Source = str | Path | Algorithm
Seeds = Annotated[int, Bounds(1, 256, "a whole number from 1 to 256")]


@overload
def train(source: Source, *, seeds: None = None, **options: Any) -> Run: ...
@overload
def train(source: Source, *, seeds: int, **options: Any) -> list[Run]: ...
def train(
    source: Source,
    *,
    out: str | Path | None = None,
    seeds: int | None = None,
    resume: bool = False,
    on_iteration: OnIteration | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run | list[Run]:
    """Trains a new run to the end of its budget.

    Ctrl-C or a signal such as SIGTERM saves it and returns early, which `Run.finished` then shows.

    Args:
        source: a preset's name, a `.toml` file, or an algorithm.
        out: the run's folder; by default a fresh one under `runs/`.
        seeds: train this many runs at once, in `out/seed-N` from `seed` up, and return a list.
        resume: if `out` holds a run, continue it with its stored settings. It is refused if its
            algorithm or game is another, or if a setting that you give differs from the stored one.
        on_iteration: called with each line of metrics. If it raises an exception, the run is saved
            before that is passed on.
        progress: whether to show progress on standard error.
        **settings: changes to the config, such as `minutes=10` or `search={"simulations": 64}`.
            `env` is a game's name or an instance.
            An algorithm is already built, so it takes only those of `RunConfig`.
    """
    started = time.monotonic()
    use_compilation_cache()
    count = checked("seeds", seeds, Seeds | None)
    if out is None and (resume or jax.distributed.is_initialized()):
        raise UserError("resuming, and several hosts, need a folder; name one with --out")
    home = None if out is None else RunFolder(Path(out))
    require_local(place := Path("runs" if out is None else out))
    require_storable(place)
    earlier = _stored_run(home, several=count is not None) if home and resume else None
    algorithm, config = _built(source, settings, earlier, any_seed=count is not None)
    numbers = [config.replace(seed=config.seed + step).seed for step in range(count or 1)]

    def folders_in(home: RunFolder) -> list[RunFolder]:
        return [home] if count is None else [home.of_seed(number) for number in numbers]

    def require_usable(home: RunFolder) -> None:
        other_kind = home.seeds if count is None else home.holds_run
        if other_kind or not resume:
            home.require_unused()
        for folder in dict.fromkeys([*folders_in(home), *home.seeds]):
            if folder.holds_run:
                require_same_settings(folder, config, any_seed=count is not None)
                StoredRun.of(folder).require_parts(algorithm.own_parts)
                StoredRun.of(folder).require_game(algorithm.env)

    with contextlib.ExitStack() as locks:
        with together():
            if home is not None and is_lead():
                require_usable(home)
            with locating_errors_in(source):
                begun = home is not None and _begun(folders_in(home))
                job = Job.checked(algorithm, config, numbers, begun=begun)
            home = home or RunFolder.fresh(algorithm.env.name)
            if is_lead():
                _lock(locks, [home, *folders_in(home)])
                require_usable(home)  # Another process may have had the lock meanwhile.
        runs = _drive(job, folders_in(home), started, on_iteration, progress)
    return runs[0] if count is None else runs


def resume(
    path: str | Path,
    algorithm: Algorithm | None = None,
    *,
    env: str | Env | None = None,
    minutes: float | None = None,
    iterations: int | None = None,
    devices: int | None = None,
    on_iteration: OnIteration | None = None,
    progress: bool = True,
) -> Any:
    """Continues a run from its last checkpoint, to the end of its budget or of a new total.

    Args:
        algorithm: needed for a run that was made with your own network, loss or other part.
        env: enough for a run whose only part of your own is the game.

    Returns:
        The `Run`; or, for a folder of several seeds, a list of them.
    """
    started = time.monotonic()
    use_compilation_cache()
    given = {"minutes": minutes, "iterations": iterations, "devices": devices}
    changes = {name: value for name, value in given.items() if value is not None}
    home = RunFolder(Path(path))
    stored = list(map(StoredRun.of, folders := home.runs))
    require_storable(home.path)
    config = stored[0].config.replace(**changes)
    reserve_cpu_devices(config)
    algorithm = stored[0].algorithm(algorithm, env)
    seeds = [run.config.seed for run in stored]
    with contextlib.ExitStack() as locks:
        with together():
            for run in stored:
                _require_resumable(run, run.config.replace(**changes), config)
            job = Job.checked(algorithm, config, seeds, begun=_begun(folders))
            if is_lead():
                _lock(locks, [home, *folders])
        runs = _drive(job, folders, started, on_iteration, progress)
    return runs if home.seeds else runs[0]


def _stored_run(home: RunFolder, *, several: bool) -> RunFolder | None:
    """The run in `home` whose settings are to be continued, if there is one."""
    if several:
        return next(iter(home.seeds), None)
    return home if home.holds_run else None


def _built(
    source: Source, settings: dict[str, Any], earlier: RunFolder | None, *, any_seed: bool
) -> tuple[Algorithm, RunConfig]:
    """The algorithm and the run's config. A preset or file continues the `earlier` run, if any."""
    if isinstance(source, Algorithm):
        config = source.config.replace(**settings)
        if built_in := sorted(settings.keys() - ABOUT_THE_RUN):
            raise UserError(f"{built_in[0]} is built into this algorithm; set it when you build it")
        reserve_cpu_devices(config)
        return source, config
    recipe = Recipe.named(source).changed(settings)
    with locating_errors_in(source):
        if earlier is None:
            reserve_cpu_devices(recipe.config())  # Before a game's code can start the backend.
            algorithm = recipe.build()
        else:
            algorithm = continued_algorithm(recipe, earlier, any_seed=any_seed)
    return algorithm, algorithm.config


def _require_resumable(run: StoredRun, config: RunConfig, first_seeds: RunConfig) -> None:
    if difference := first_difference(first_seeds, config, {"seed", *HARDWARE}):
        raise UserError(f"the seeds beside {run.path} differ: {difference}; resume each alone")
    new_budget = (config.minutes, config.iterations) != (run.config.minutes, run.config.iterations)
    if new_budget and saved_progress(RunFolder(run.path), config) == 1:
        raise UserError(
            f"{run.path} has already spent that budget, which is a total; give a larger one"
        )


def _begun(folders: Sequence[RunFolder]) -> bool:
    return all(Checkpoints(folder.checkpoints).iterations() for folder in folders)


def _lock(locks: contextlib.ExitStack, folders: Sequence[RunFolder]) -> None:
    for folder in dict.fromkeys(folders):
        locks.enter_context(folder.locked())


def _drive(
    job: Job,
    folders: Sequence[RunFolder],
    started: float,
    on_iteration: OnIteration | None,
    progress: bool,
) -> list[Run]:
    runs = [
        Run(folder.path, job.algorithm, job.config.replace(seed=seed))
        for folder, seed in zip(folders, job.seeds, strict=True)
    ]
    new = [folder for folder in folders if is_lead() and not folder.holds_run]
    for folder, run in zip(folders, runs, strict=True):
        if is_lead() and (folder in new or StoredRun.of(folder).config != run.config):
            folder.write_config(run.config, job.algorithm)
    warn_of_unused_gpu()
    unlogged = dict(zip(job.seeds, folders, strict=True)) if is_lead() else {}

    def report(line: Line) -> None:
        # Only a seed's first line shows that it has started, and from which checkpoint.
        if starting := unlogged.pop(line.get("seed", job.seeds[0]), None):
            log_devices(starting, job.spread.mesh, line["iteration"] - 1)
        show(line)
        if on_iteration is not None:
            on_iteration(line)

    device = mesh_name(job.spread.mesh)
    try:
        with showing_progress(runs[0], device, shown=progress and is_lead()) as show:
            iterate(job, folders, started, report)
    except Exception:
        for folder in new:  # A run that could not be compiled must not block the mended one.
            if not folder.metrics_file.exists():
                folder.config_file.unlink()
        raise
    return runs
