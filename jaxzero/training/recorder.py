"""Keeps one run's totals, and writes its metrics, snapshots and checkpoints to its folder."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

from jaxzero._utils.aliases import Params
from jaxzero._utils.hosts import is_lead, require_same
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.state import TrainState
from jaxzero.errors import UserError
from jaxzero.runs.config_history import record_config
from jaxzero.runs.stored import StoredRun
from jaxzero.storage.checkpoints import SHARE_A_DISK, Checkpoints
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line, MetricsLog, Totals, divergence_file, read_lines
from jaxzero.storage.streaming import DeviceArray
from jaxzero.storage.weights import save_snapshot, snapshots
from jaxzero.training.job import Job

CHECKPOINT_SECONDS = 120
USUAL_SNAPSHOTS = 10


class Restored(NamedTuple):
    """What each of a job's runs goes on from."""

    totals: list[Totals]
    states: list[TrainState | None]
    """Each run's state, whose streamed arrays are still on disk, or `None` if it has saved none."""


def restore(job: Job, folders: Sequence[RunFolder]) -> Restored:
    """Reads each run's last undamaged checkpoint, and writes nothing. Every host must call this.

    Raises:
        MismatchError: If a checkpoint does not have the shapes of the job's state.
    """
    require_same([run.config for run in job.runs], "settings", "give each the same command")
    restored = Restored([], [])
    for folder in folders:
        checkpoint = Checkpoints(folder.checkpoints).newest_to_resume()
        if not checkpoint and read_lines(folder.metrics_file) and not folder.unsaved_mark.exists():
            raise UserError(
                f"the checkpoints of {folder.path} are gone, and starting again would erase its "
                "metrics; put them back, or train in another --out"
            )
        restored.totals.append(Totals(**checkpoint.totals) if checkpoint else Totals())
        restored.states.append(checkpoint.state(job.plain_shapes) if checkpoint else None)
    require_same(restored.totals, "checkpoints", SHARE_A_DISK)
    return restored


def update_configs(job: Job, folders: Sequence[RunFolder], restored: Restored) -> None:
    """Rewrites the `config.toml` of each run that goes on with other settings than it stored."""
    for folder, run, totals in zip(folders, job.runs, restored.totals, strict=True):
        if is_lead() and (stored := StoredRun.of(folder).config_like(run.config)) != run.config:
            if totals.iteration and not folder.config_history.exists():
                record_config(folder, stored, 0)  # Format 1 did not record its first settings.
            folder.write_config(run.config, run.algorithm)


class Recorder:
    """The record of one run while it trains.

    Every host keeps the totals, so that all hosts make the same decisions, but only the lead host
    logs them. An iteration's line and snapshot are written before its checkpoint. A killed run
    therefore has all the lines and snapshots up to its checkpoint, and resuming drops later ones.
    """

    def __init__(
        self, folder: RunFolder, config: RunConfig, totals: Totals, writer: Executor
    ) -> None:
        self.folder, self.config, self.totals = folder, config, totals
        self.diverged = False
        self.stopped = False
        """Whether a callback has ended the run."""
        self._earlier_seconds = self._saved_seconds = totals.seconds
        self._checkpoints, self._writer = Checkpoints(folder.checkpoints), writer
        self._saving: Future[None] | None = None
        self._log: MetricsLog | None = None
        if is_lead() and self.going:
            folder.upgrade_format()
            divergence_file(folder).unlink(missing_ok=True)
            record_config(folder, config, totals.iteration)
            if not self._checkpoints.iterations():
                folder.unsaved_mark.touch()
            self._checkpoints.set_aside_after(totals.iteration)
            for iteration, file in snapshots(folder).items():
                if iteration > totals.iteration:
                    file.unlink()
            self._log = MetricsLog(folder, totals.iteration)

    @property
    def progress(self) -> float:
        """The share of its budget that the run has spent, from 0 to 1."""
        return self.config.progress(self.totals.iteration, self.totals.seconds)

    @property
    def going(self) -> bool:
        """Whether the run is still training."""
        return self.progress < 1 and not self.diverged and not self.stopped

    def is_next(self, every: int) -> bool:
        """Returns whether the next iteration to count is a multiple of `every`; 0 means never."""
        return every > 0 and (self.totals.iteration + 1) % every == 0

    def snapshot_is_due(self, seconds: float) -> bool:
        """Returns whether the next iteration to count needs a snapshot, given its `seconds`."""
        if self.config.snapshot_every is not None:
            return self.is_next(self.config.snapshot_every)
        reached = self.config.progress(self.totals.iteration + 1, self._earlier_seconds + seconds)
        return int(reached * USUAL_SNAPSHOTS) > int(self.progress * USUAL_SNAPSHOTS)

    def snapshot(self, params: Params) -> None:
        """Saves `params` as the snapshot of the next iteration to count."""
        if is_lead():
            save_snapshot(self.folder, self.totals.iteration + 1, params)

    def count(self, metrics: Metrics, seconds: float) -> Line:
        """Adds an iteration to the totals, and returns its line, which is not yet logged.

        Args:
            metrics: The iteration's metrics.
            seconds: The time from the start of this part of the run to the end of the iteration.
        """
        if self._saving is not None and self._saving.done():
            self.wait()  # A save that has failed stops the run now, and not at the next one.
        self.totals.seconds = self._earlier_seconds + seconds
        line = self.totals.add(metrics)
        line["progress"] = self.progress
        return line

    def log(self, line: Line) -> None:
        """Writes the line of the iteration that was last counted."""
        if self._log is not None:
            self._log.write(line)

    def mark_diverged(self) -> None:
        """Ends the run without counting its next iteration, and notes why in its folder."""
        self.diverged = True
        if is_lead():
            divergence_file(self.folder).write_text(f"{self.divergence}\n", "utf-8", "replace")

    @property
    def divergence(self) -> str:
        """The words that say where a run has diverged."""
        iteration = self.totals.iteration + 1
        return f"the loss is not finite at iteration {iteration} of {self.folder.path}"

    @property
    def save_is_due(self) -> bool:
        """Whether the iteration that was last counted needs a checkpoint."""
        if self.progress == 1:
            return True
        if self.config.checkpoint_every is None:
            return self.totals.seconds - self._saved_seconds > CHECKPOINT_SECONDS
        return self.totals.iteration % self.config.checkpoint_every == 0

    def save(self, streamed: Mapping[str, DeviceArray], rest: TrainState) -> None:
        """Saves a checkpoint. Every host must call this, after `wait`.

        Args:
            streamed: The large arrays of `state.lanes` by their paths. They are written before
                this returns, because the next phase overwrites them.
            rest: A host copy of the other arrays, which the lead host writes in the background.
        """
        self._saved_seconds, totals = self.totals.seconds, self.totals.to_saved()
        listed = self._checkpoints.begin(self.totals.iteration, streamed)

        def write(log: MetricsLog) -> None:
            log.sync()
            self._checkpoints.finish(rest, totals, listed)
            self.folder.unsaved_mark.unlink(missing_ok=True)

        if self._log is not None:
            self._saving = self._writer.submit(write, self._log)

    @property
    def what_is_kept(self) -> str:
        """The words that say which checkpoint a failed run leaves behind."""
        self.wait()
        saved = self._checkpoints.iterations()
        return f"the checkpoint of iteration {saved[-1]} is kept" if saved else "nothing was saved"

    def wait(self) -> None:
        """Waits for the last save, and raises its error if it failed."""
        saving, self._saving = self._saving, None
        if saving is not None:
            saving.result()

    def close(self) -> None:
        """Waits for the last save, and closes the log."""
        try:
            self.wait()
        finally:
            if self._log is not None:
                self._log.close()
