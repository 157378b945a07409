"""`train` and `resume`: check everything, then drive the run loop."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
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
from jaxzero.training.recipes import Recipe
from jaxzero.training.run import Run, state_shapes, stored_recipe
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
    if isinstance(source, Algorithm):
        algorithm, config = source, _with_run_settings(source, settings)
        reserve_cpu_devices(config)
    else:
        recipe = Recipe.named(source).changed(settings)
        reserve_cpu_devices(recipe.config())  # Before pgx can start the backend.
        algorithm = recipe.build()
        config = algorithm.config
    label = algorithm.env.name.replace(":", "-")
    folder = RunFolder.fresh(label) if out is None else RunFolder(Path(out))
    folder.require_unused()
    job = _checked_job(algorithm, config, folder)
    with folder.locked():
        folder.require_unused()  # Another process may have had the lock meanwhile.
        return _drive(job, started, on_iteration, progress)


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
    recipe = stored_recipe(Path(path), algorithm).changed(changes)
    reserve_cpu_devices(recipe.config())
    job = _checked_job(algorithm or recipe.build(), recipe.config(), RunFolder(Path(path)))
    with job.folder.locked():
        return _drive(job, started, on_iteration, progress)


def _with_run_settings(algorithm: Algorithm, settings: dict[str, Any]) -> RunConfig:
    config = algorithm.config.replace(**settings)
    for name in settings:
        if name == "env" or name not in settings_of(RunConfig):
            raise UserError(f"{name} is built into this algorithm; set it when you build it")
    return config


def _checked_job(algorithm: Algorithm, config: RunConfig, folder: RunFolder) -> Job:
    if config.minutes is None and config.iterations is None:
        raise UserError("the run has no budget; give minutes or iterations")
    mesh = make_mesh(config)
    algorithm.check_devices(mesh.size)
    shapes = state_shapes(algorithm)
    require_room(shapes, mesh)
    names = config.evaluation.opponents if config.evaluation.every else ()
    opponents = {name: make_agent(name, algorithm.env) for name in names}
    return Job(algorithm, config, folder, mesh, shapes, opponents)


def _drive(job: Job, started: float, on_iteration: OnIteration | None, progress: bool) -> Run:
    job.folder.write_config(job.config, job.algorithm.name, job.algorithm.own_parts)
    with (
        stop_requests() as stopped,
        progress_bar(job.algorithm.env.name, shown=progress) as show,
        contextlib.closing(iterate(job, started, stopped)) as lines,
    ):
        for line in lines:
            show(line)
            if on_iteration is not None:
                on_iteration(line)
    return Run(job.folder.path, job.algorithm, job.config)
