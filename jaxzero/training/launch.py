"""Starts a checked job: it locks the runs' folders, writes their configs and enters the loop."""

import contextlib
from collections.abc import Iterable, Sequence

from jaxzero._utils.hardware import warn_of_unused_gpu
from jaxzero._utils.hosts import is_lead
from jaxzero.runs.run import Run
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line
from jaxzero.training.callbacks import Observers
from jaxzero.training.device_log import log_devices, mesh_name
from jaxzero.training.dotted_names import read_values
from jaxzero.training.job import Job
from jaxzero.training.loop import iterate
from jaxzero.training.progress import showing_progress
from jaxzero.training.recorder import Restored


def have_checkpoints(folders: Iterable[RunFolder]) -> bool:
    """Returns whether every one of the runs has saved a checkpoint."""
    return all(Checkpoints(folder.checkpoints).iterations() for folder in folders)


def lock_folders(locks: contextlib.ExitStack, folders: Iterable[RunFolder]) -> None:
    """Creates the folders, and keeps other processes out of them until `locks` is closed."""
    for folder in dict.fromkeys(folders):
        locks.enter_context(folder.locked())


def launch(
    job: Job, folders: Sequence[RunFolder], restored: Restored, started: float, observers: Observers
) -> list[Run]:
    """Trains the job's runs in their locked `folders`, and returns them. Every host calls this.

    Args:
        job: The runs to train.
        folders: Each run's folder.
        restored: Each run's totals and state, from its last checkpoint.
        started: The value of `time.monotonic()` when `train` or `resume` was called.
        observers: Whom to tell about each iteration.
    """
    runs = [
        Run(folder.path, planned.algorithm, planned.config)
        for folder, planned in zip(folders, job.runs, strict=True)
    ]
    new = [folder for folder in folders if is_lead() and not folder.holds_run]
    for folder, run in zip(folders, runs, strict=True):
        if folder in new:
            folder.write_config(run.config, run.algorithm)
    warn_of_unused_gpu()

    def report(index: int, line: Line) -> None:
        # Only a run's first line shows that it has really started on these devices.
        if is_lead() and line["iteration"] == first_iterations[index] + 1:
            log_devices(folders[index], job.layout.mesh, first_iterations[index])
        show(index, line)
        if observers.on_iteration is not None:
            observers.on_iteration(line | _identify(job, index))

    first_iterations = [totals.iteration for totals in restored.totals]
    device, shown = mesh_name(job.layout.mesh), observers.progress and is_lead()
    try:
        with showing_progress(runs[0], device, shown=shown) as show:
            iterate(job, folders, restored, started, observers.callbacks, report)
    except Exception:
        for folder in new:  # A run that could not be compiled must not block the corrected one.
            if not folder.metrics_file.exists():
                folder.config_file.unlink()
        raise
    return runs


def _identify(job: Job, index: int) -> dict[str, float]:
    """Returns the entries that tell `on_iteration` which of several runs a line belongs to."""
    config = job.runs[index].config
    if job.swept:
        return {"seed": config.seed} | read_values(config, job.swept)
    return {"seed": config.seed} if len(job.runs) > 1 else {}
