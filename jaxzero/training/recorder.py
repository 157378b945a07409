"""One run's side of the loop: its totals, and what it writes in its folder."""

import dataclasses
from collections.abc import Mapping
from concurrent.futures import Executor, Future
from typing import Any

from jaxzero._utils.hosts import is_lead
from jaxzero.algorithms.base import Metrics, TrainState
from jaxzero.algorithms.config import RunConfig
from jaxzero.errors import UserError
from jaxzero.runs.config_history import record_config
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line, MetricsLog, Totals, read_lines
from jaxzero.storage.streaming import DeviceArray
from jaxzero.storage.weights import save_snapshot, snapshots

CHECKPOINT_SECONDS = 120
USUAL_SNAPSHOTS = 10


def restored(folder: RunFolder, shapes: TrainState) -> tuple[Totals, TrainState | None]:
    """The totals and state of the last whole checkpoint, or of a run that has yet to save one.

    The state's streamed arrays are still on disk. Every host must call this.
    """
    if (checkpoint := Checkpoints(folder.checkpoints).newest_to_resume()) is not None:
        return Totals(**checkpoint.totals), checkpoint.state(shapes)
    if read_lines(folder.metrics_file) and not folder.unsaved_mark.exists():
        raise UserError(
            f"the checkpoints of {folder.path} are gone, and starting again would erase its "
            "metrics; put them back, or train in another --out"
        )
    return Totals(), None


class Recorder:
    """Every host keeps the totals, so that all decide alike; only the lead logs them.

    An iteration's line and snapshot are written before its checkpoint. So a run that is killed
    never lacks one that its checkpoint should have, and those that it has too many are dropped.
    """

    def __init__(
        self, folder: RunFolder, config: RunConfig, totals: Totals, writer: Executor
    ) -> None:
        self.folder, self.config, self.totals = folder, config, totals
        self.diverged = False
        self._earlier_seconds = self._saved_seconds = totals.seconds
        self._checkpoints, self._writer = Checkpoints(folder.checkpoints), writer
        self._saving: Future[None] | None = None
        self._log: MetricsLog | None = None
        if is_lead() and self.going:
            folder.upgrade_format()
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
        return self.config.progress(self.totals.iteration, self.totals.seconds)

    @property
    def going(self) -> bool:
        return self.progress < 1 and not self.diverged

    def is_next(self, every: int) -> bool:
        """Whether the iteration about to be recorded is a multiple of `every`, 0 being never."""
        return every > 0 and (self.totals.iteration + 1) % every == 0

    def snapshot_is_due(self, seconds: float) -> bool:
        """For the iteration about to be recorded, with `seconds` as `record` will have them."""
        if self.config.snapshot_every is not None:
            return self.is_next(self.config.snapshot_every)
        reached = self.config.progress(self.totals.iteration + 1, self._earlier_seconds + seconds)
        return int(reached * USUAL_SNAPSHOTS) > int(self.progress * USUAL_SNAPSHOTS)

    def snapshot(self, params: Any) -> None:
        """Keeps the weights of the iteration about to be recorded."""
        if is_lead():
            save_snapshot(self.folder, self.totals.iteration + 1, params)

    def record(self, metrics: Metrics, seconds: float) -> Line:
        """Counts and logs an iteration, which ended `seconds` after this part of the run began."""
        if self._saving is not None and self._saving.done():
            self.wait()  # A save that has failed stops the run now, and not at the next one.
        self.totals.seconds = self._earlier_seconds + seconds
        line = self.totals.add(metrics)
        line["progress"] = self.progress
        if self._log is not None:
            self._log.write(line)
        return line

    @property
    def save_is_due(self) -> bool:
        if self.progress == 1:
            return True
        if self.config.checkpoint_every is None:
            return self.totals.seconds - self._saved_seconds > CHECKPOINT_SECONDS
        return self.totals.iteration % self.config.checkpoint_every == 0

    def save(self, streamed: Mapping[str, DeviceArray], rest: TrainState) -> None:
        """Saves a checkpoint. Every host must call this, after `wait`.

        Args:
            streamed: large arrays of `state.lanes` by their paths. They are written before this
                returns, because the next phase overwrites them.
            rest: a host copy of the other arrays, which the lead writes in the background.
        """
        self._saved_seconds, totals = self.totals.seconds, dataclasses.asdict(self.totals)
        listed = self._checkpoints.begin(self.totals.iteration, streamed)

        def write(log: MetricsLog) -> None:
            log.sync()
            self._checkpoints.finish(rest, totals, listed)
            self.folder.unsaved_mark.unlink(missing_ok=True)

        if self._log is not None:
            self._saving = self._writer.submit(write, self._log)

    @property
    def what_is_kept(self) -> str:
        """For the message of a run that has failed."""
        self.wait()
        saved = self._checkpoints.iterations()
        return f"the checkpoint of iteration {saved[-1]} is kept" if saved else "nothing was saved"

    def wait(self) -> None:
        """Waits for the last save, and raises its error if it failed."""
        saving, self._saving = self._saving, None
        if saving is not None:
            saving.result()

    def close(self) -> None:
        try:
            self.wait()
        finally:
            if self._log is not None:
                self._log.close()
