"""Saves a run's checkpoints safely, and finds the newest one that is undamaged."""

import contextlib
import dataclasses
import errno
import logging
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from jaxzero._utils import hosts
from jaxzero.algorithms.state import TrainState
from jaxzero.errors import UserError
from jaxzero.storage.checkpoint_files import (
    Checkpoint,
    StreamedEntry,
    read_checkpoint,
    streamed_path,
    write_tables,
)
from jaxzero.storage.metrics import SavedTotals
from jaxzero.storage.streaming import CHUNK_BYTES, DeviceArray, DiskArray

KEPT = 2
SHARE_A_DISK = "put the run on a disk that they share"
LOST_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR)
"""The system errors that mean a checkpoint is damaged. Others, such as `ESTALE`, can clear up."""


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """The newest few checkpoints in a folder, each named by its iteration.

    A checkpoint gets that name only once it is complete, and is renamed before it is deleted.
    """

    path: Path

    def iterations(self) -> list[int]:
        """Returns the iterations that have a checkpoint, in order."""
        entries = self.path.iterdir() if self.path.is_dir() else ()  # `glob` hides I/O errors.
        return sorted(int(entry.name) for entry in entries if entry.name.isdecimal())

    def newest(self, parts: Sequence[str] = TrainState._fields) -> Checkpoint | None:
        """Returns the newest checkpoint whose `parts` are undamaged, or `None` if none was saved.

        It reads those parts into NumPy arrays, and does not touch the others.
        """
        return self._newest(lambda path: read_checkpoint(path, parts, DiskArray.read))

    def newest_to_resume(self) -> Checkpoint | None:
        """Returns the newest undamaged checkpoint, with its streamed arrays left on disk.

        Every host must call this. The hosts share the work of verifying the streamed arrays, and
        all get the same checkpoint.
        """
        hosts.require_same(self.iterations(), "checkpoints", SHARE_A_DISK)
        at_most = math.inf
        while True:
            with hosts.reading_together(self.path):
                found = self._newest(
                    lambda path: read_checkpoint(path, TrainState._fields, _verify), at_most
                )
            iterations = hosts.from_each(0 if found is None else int(found.path.name))
            if iterations.min() == iterations.max():
                return found
            at_most = iterations.min()

    def set_aside_after(self, iteration: int) -> None:
        """Moves any later checkpoint, which must be damaged, to the folder `damaged`."""
        for other in self.iterations():
            if other > iteration:
                self._move(other, "damaged")

    def save(self, state: TrainState, totals: SavedTotals) -> None:
        """Writes a checkpoint of a whole `state` that one host holds as NumPy arrays."""
        self.finish(state, totals, self.begin(totals["iteration"], {}))

    def begin(self, iteration: int, arrays: Mapping[str, DeviceArray]) -> list[StreamedEntry]:
        """Starts a checkpoint by streaming `arrays` of `state.lanes`, which are named by path.

        Every host must call this, and writes its own shards. It returns once all of them have, or
        raises `OSError` on all of them.

        Returns:
            The name, shape and dtype of each array, for `finish`.
        """
        draft = self._draft(iteration)
        with _removed_on_failure(draft):
            with hosts.failing_together(self._failure), self._one_line_errors():
                if hosts.is_lead():
                    for abandoned in self.path.glob(".new*"):
                        shutil.rmtree(abandoned, ignore_errors=True)
                    draft.mkdir(parents=True)
                    for number, array in enumerate(arrays.values()):
                        array.create(streamed_path(draft, number))
            with hosts.failing_together(self._failure), self._one_line_errors():
                if not draft.exists():
                    raise OSError(f"the hosts see different folders; {SHARE_A_DISK}")
                for number, array in enumerate(arrays.values()):
                    array.write(streamed_path(draft, number))
        return [
            {"name": name, "shape": array.shape, "dtype": array.array.dtype.name}
            for name, array in arrays.items()
        ]

    def finish(self, rest: TrainState, totals: SavedTotals, streamed: list[StreamedEntry]) -> None:
        """Completes the checkpoint that `begin` started, and deletes the oldest one.

        Only the lead host calls this.

        Args:
            rest: The state without the streamed arrays, as NumPy arrays.
            totals: The run's totals.
            streamed: What `begin` returned.
        """
        draft = self._draft(totals["iteration"])
        with _removed_on_failure(draft), self._one_line_errors():
            write_tables(draft, rest, totals, streamed)
        draft.rename(self.path / str(totals["iteration"]))
        self._drop_old()

    def _drop_old(self) -> None:
        """Deletes all but the newest few. One that cannot be deleted is tried again next time."""
        faults = []
        for old in self.iterations()[:-KEPT]:
            try:
                self._move(old, f".old-{old}")
            except OSError as error:
                faults.append(error)
        for leftover in self.path.glob(".old*"):
            try:
                shutil.rmtree(leftover)
            except OSError as error:
                faults.append(error)
        if faults:
            message = "warning: an old checkpoint in %s cannot be deleted (%s); training goes on"
            logging.getLogger("jaxzero").warning(message, self.path, faults[0])

    def _newest(
        self, read: Callable[[Path], Checkpoint], at_most: float = math.inf
    ) -> Checkpoint | None:
        damaged: list[str] = []
        for iteration in reversed([each for each in self.iterations() if each <= at_most]):
            path = self.path / str(iteration)
            try:
                checkpoint = _read_twice(read, path)
            except (ImportError, MemoryError, PermissionError):
                raise
            except Exception as error:  # The libraries raise all types, even plain `Exception`.
                if not path.exists():  # The run is still training, and has just deleted it.
                    return self._newest(read, at_most)
                if cause := _io_error(error):
                    raise OSError(
                        f"cannot read {path} now ({cause}); nothing was changed"
                    ) from error
                damaged.append(f"{path} is damaged ({type(error).__name__})")
                continue
            if damaged:
                message = "the checkpoint %s; falling back to iteration %d"
                logging.getLogger("jaxzero").warning(message, damaged[0], iteration)
            return checkpoint
        if damaged:
            raise UserError(
                f"no checkpoint is whole: {', and '.join(damaged)}; "
                "restore one from a copy, or train again in another --out"
            )
        return None

    def _draft(self, iteration: int) -> Path:
        # If drafts shared a name, a host's NFS cache could lead it to the previous checkpoint.
        return self.path / f".new-{iteration}"

    @property
    def _failure(self) -> str:
        return f"cannot save a checkpoint in {self.path}"

    @contextlib.contextmanager
    def _one_line_errors(self) -> Iterator[None]:
        """Turns whatever a library raises into an `OSError` that names the cause."""
        try:
            yield
        except Exception as error:
            cause = str(error).partition(" [source locations")[0]
            raise OSError(f"{self._failure} ({cause})") from error

    def _move(self, iteration: int, name: str) -> Path:
        shutil.rmtree(self.path / name, ignore_errors=True)
        return (self.path / str(iteration)).rename(self.path / name)


@contextlib.contextmanager
def _removed_on_failure(draft: Path) -> Iterator[None]:
    try:
        yield
    except Exception:
        if hosts.is_lead():
            shutil.rmtree(draft, ignore_errors=True)
        raise


def _read_twice(read: Callable[[Path], Checkpoint], path: Path) -> Checkpoint:
    """Tries again after a failure, if the system can then read every file.

    A library may report an I/O error as anything, so only a second failure is evidence of damage.
    """
    with contextlib.suppress(Exception):
        return read(path)
    for file in filter(Path.is_file, path.rglob("*")):
        with file.open("rb") as opened:
            while opened.read(CHUNK_BYTES):
                pass
    return read(path)


def _io_error(error: BaseException | None) -> str | None:
    """Returns the system's message, if `error` comes from failing to read a file that exists."""
    while error is not None:
        in_tensorstore = re.search(r"os_error_code='(\w+)'", str(error))
        code = getattr(error, "errno", None)
        if in_tensorstore:
            code = getattr(errno, in_tensorstore[1], None) or int(in_tensorstore[1])
        if code and code not in LOST_FILE:
            return os.strerror(code)
        error = error.__cause__
    return None


def _verify(array: DiskArray) -> DiskArray:
    array.verify()
    return array
