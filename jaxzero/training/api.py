"""`train` and `resume`: check everything, then drive the run loop."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import blaming
from jaxzero.config.base import settings as settings_of
from jaxzero.config.errors import UserError
from jaxzero.training.agents import make_agent
from jaxzero.training.devices import (
    make_mesh,
    require_room,
    reserve_cpu_devices,
    use_compilation_cache,
)
from jaxzero.training.folder import RunFolder
from jaxzero.training.loop import Job, iterate
from jaxzero.training.metrics import Line
from jaxzero.training.recipes import Recipe, pointing_into
from jaxzero.training.run import Run, saved_progress, state_shapes, stored_recipe
from jaxzero.training.terminal import progress_bar, stop_requests

OnIteration = Callable[[Line], object]


def train(
    source: str | Path | Algorithm,
    *,
    out: str | Path | None = None,
    on_iteration: OnIteration | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Trains a new run to the end of its budget. Ctrl-C saves it and returns early.

    Args:
        source: a preset's name, a `.toml` file, or an algorithm.
        out: the run's folder; by default a fresh one under `runs/`.
        on_iteration: called with each line of metrics.
        progress: whether to show progress on standard error.
        **settings: changes to the config, such as `minutes=10` or `search={"simulations": 64}`.
            An algorithm is already built, so it takes only those of `RunConfig`.
    """
    started = time.monotonic()
    use_compilation_cache()
    if out is not None:
        RunFolder(Path(out)).require_unused()
    if isinstance(source, Algorithm):
        config = _with_run_settings(source, settings)
        reserve_cpu_devices(config)
        job = _checked_job(source, config)
    else:
        recipe = Recipe.named(source).changed(settings)
        reserve_cpu_devices(recipe.config())  # Before pgx can start the backend.
        with pointing_into(source):
            algorithm = recipe.build()
            job = _checked_job(algorithm, algorithm.config)
    label = job.algorithm.env.name.replace(":", "-")
    folder = RunFolder.fresh(label) if out is None else RunFolder(Path(out))
    with folder.locked():
        folder.require_unused()  # Another process may have had the lock meanwhile.
        folder.write_config(job.config, job.algorithm.name, job.algorithm.own_parts)
        return _drive(job, folder, started, on_iteration, progress)


def resume(
    path: str | Path,
    algorithm: Algorithm | None = None,
    *,
    minutes: float | None = None,
    iterations: int | None = None,
    devices: int | None = None,
    on_iteration: OnIteration | None = None,
    progress: bool = True,
) -> Run:
    """Continues a run from its last checkpoint, to the end of its budget or of a new total.

    Args:
        algorithm: needed for a run that was made with your own env, network or other part.
    """
    started = time.monotonic()
    use_compilation_cache()
    given = {"minutes": minutes, "iterations": iterations, "devices": devices}
    changes = {name: value for name, value in given.items() if value is not None}
    folder = RunFolder(Path(path))
    recipe = stored_recipe(folder.path, algorithm)
    before, config = recipe.config(), recipe.changed(changes).config()
    new_budget = (config.minutes, config.iterations) != (before.minutes, before.iterations)
    reserve_cpu_devices(config)
    if new_budget and saved_progress(folder, config) == 1:
        raise UserError(
            f"{path} has already spent that budget, which is a total; give a larger one"
        )
    job = _checked_job(algorithm or recipe.build(), config)
    with folder.locked():
        if config != before:
            folder.write_config(config, job.algorithm.name, job.algorithm.own_parts)
        return _drive(job, folder, started, on_iteration, progress)


def _with_run_settings(algorithm: Algorithm, settings: dict[str, Any]) -> RunConfig:
    config = algorithm.config.replace(**settings)
    for name in settings:
        if name == "env" or name not in settings_of(RunConfig):
            raise UserError(f"{name} is built into this algorithm; set it when you build it")
    return config


def _checked_job(algorithm: Algorithm, config: RunConfig) -> Job:
    if config.minutes is None and config.iterations is None:
        raise UserError("the run has no budget; give minutes or iterations")
    mesh = make_mesh(config)
    algorithm.check_devices(mesh.size)
    shapes = state_shapes(algorithm)
    require_room(shapes, mesh)
    names = config.evaluation.opponents if config.evaluation.every else ()
    with blaming("evaluation.opponents"):
        opponents = {name: make_agent(name, algorithm.env) for name in names}
    with blaming("evaluation.simulations"):
        learner = algorithm.agent(None, config.evaluation.simulations)
    return Job(algorithm, config, mesh, shapes, learner, opponents)


def _drive(
    job: Job, folder: RunFolder, started: float, on_iteration: OnIteration | None, progress: bool
) -> Run:
    with (
        stop_requests() as stopped,
        progress_bar(job.algorithm.env.name, shown=progress) as show,
        contextlib.closing(iterate(job, folder, started, stopped)) as lines,
    ):
        for line in lines:
            show(line)
            if on_iteration is not None:
                on_iteration(line)
    return Run(folder.path, job.algorithm, job.config)
