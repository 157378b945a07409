"""Adds up a run's metrics on the host, and logs them as JSON Lines and for TensorBoard."""

import dataclasses
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import numpy as np
import orjson

from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import Tally
from jaxzero.errors import UserError
from jaxzero.storage.folder import RunFolder

BOARD_FLUSH_SECONDS = 5
COUNTS = ("iteration", "env_steps", "updates", "seconds")
NUMBER_TYPES = {int, float, bool, type(None)}

Line = dict[str, float | None]
"""One iteration's metrics by name, with `None` for a metric that the iteration does not have."""


class SavedTotals(TypedDict):
    """The fields of `Totals`, as a checkpoint stores them."""

    iteration: int
    env_steps: int
    updates: int
    seconds: float
    tallies: dict[str, list[float]]


@dataclasses.dataclass
class Totals:
    """A run's totals so far. They are Python numbers, so they do not overflow."""

    iteration: int = 0
    env_steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    tallies: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    def add(self, metrics: Metrics) -> Line:
        """Counts one more iteration, and returns its line for the log."""
        self.iteration += 1
        self.env_steps += int(metrics["env_steps"])
        self.updates += int(metrics["updates"])
        line: Line = {name: getattr(self, name) for name in COUNTS}
        for name, value in metrics.items():
            if isinstance(value, Tally):
                new = Tally(*map(float, value))
                whole = _merge(Tally(*self.tallies[name]), new) if name in self.tallies else new
                if whole.number:
                    self.tallies[name] = list(whole)
                line |= _statistics(name, new) | _statistics(f"run_{name}", whole)
            elif name not in COUNTS:
                line[name] = np.asarray(value).item() if np.isfinite(value) else None
        return line

    def to_saved(self) -> SavedTotals:
        """Returns a copy for a checkpoint, which later iterations do not change."""
        return {
            "iteration": self.iteration,
            "env_steps": self.env_steps,
            "updates": self.updates,
            "seconds": self.seconds,
            "tallies": dict(self.tallies),
        }


def _merge(a: Tally, b: Tally) -> Tally:
    sums = a.number + b.number, a.sum + b.sum, a.sum_of_squares + b.sum_of_squares
    return Tally(*sums, min(a.min, b.min), max(a.max, b.max))


def _statistics(name: str, tally: Tally) -> Line:
    names = [f"{name}_{statistic}" for statistic in ("min", "mean", "max", "std")]
    if not tally.number:
        return dict.fromkeys(names)
    mean = tally.sum / tally.number
    deviation = math.sqrt(max(tally.sum_of_squares / tally.number - mean**2, 0))
    return dict(zip(names, (tally.min, mean, tally.max, deviation), strict=True))


def divergence_file(folder: RunFolder) -> Path:
    """Returns the file that a run's folder holds if the run ended because it diverged."""
    return folder.path / "diverged.txt"


def read_lines(path: Path) -> list[Line]:
    """Returns the complete lines of a `metrics.jsonl`, or none if the file does not exist."""
    return [line for line, _ in _lines_and_ends(path)]


def columns_of(lines: list[Line]) -> dict[str, np.ndarray]:
    """Returns an array `[lines]` for each metric, with NaN where a line lacks that metric."""
    names = dict.fromkeys(name for layout in dict.fromkeys(map(tuple, lines)) for name in layout)
    table = np.array([[*map(line.get, names)] for line in lines], float)
    return dict(zip(names, table.T, strict=True))


def _lines_and_ends(path: Path) -> Iterator[tuple[Line, int]]:
    """Yields each complete line and the offset of its end. A killed run may leave half a line."""
    end = 0
    for number, text in enumerate(path.read_bytes().splitlines(True) if path.exists() else (), 1):
        end += len(text)
        if not text.strip():
            continue
        try:
            line = orjson.loads(text.decode("utf-8-sig"))
        except ValueError:
            if not text.endswith((b"\n", b"\r")):
                return
            raise UserError(f"{path}, line {number} is not JSON; delete that line") from None
        if fault := _fault_in(line):
            raise UserError(f"{path}, line {number} {fault}; keep notes in another file")
        yield line, end


def _fault_in(line: object) -> str | None:
    if not isinstance(line, dict) or line.get("iteration") is None:
        return "is not an iteration's line"
    if set(map(type, line.values())) <= NUMBER_TYPES:
        return None
    name = next(name for name, value in line.items() if type(value) not in NUMBER_TYPES)
    return f"has something other than a number under {name[:60]!r}"


class MetricsLog:
    """The writer of a run's `metrics.jsonl` and TensorBoard events.

    Opening it drops the lines after `iteration`. No checkpoint kept those iterations, so the run
    will repeat them.
    """

    def __init__(self, folder: RunFolder, iteration: int) -> None:
        # tensorboardX's SummaryWriter has a thread that a full disk kills, which blocks the run.
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event, SessionLog

        self._path, self._event = folder.metrics_file, Event
        lines = _lines_and_ends(self._path)
        ends = [end for line, end in lines if (line["iteration"] or 0) <= iteration]
        self._path.touch()
        os.truncate(self._path, max(ends, default=0))
        if ends and not self._path.read_bytes().endswith(b"\n"):  # An editor has removed it.
            with self._path.open("ab") as file:
                file.write(b"\n")
        folder.tensorboard.mkdir(exist_ok=True)
        self._board = EventsWriter(str(folder.tensorboard.absolute() / "events"), f".{iteration}")
        # This event makes TensorBoard forget what it has read from this step on.
        restart = SessionLog(status=SessionLog.START)
        self._board.write_event(
            Event(wall_time=time.time(), step=iteration + 1, session_log=restart)
        )
        self._flushed_at = 0.0

    def write(self, line: Line) -> None:
        """Appends one iteration's line to both logs."""
        size = self._path.stat().st_size
        try:
            with self._path.open("ab") as file:
                file.write(orjson.dumps(line, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")
        except OSError:
            os.truncate(self._path, size)  # A full disk may have taken half of the line.
            raise
        event = self._event(wall_time=time.time(), step=line["iteration"])
        for name, value in line.items():
            if value is not None and name != "iteration":
                event.summary.value.add(tag=name, simple_value=value)
        self._board.write_event(event)
        if event.wall_time - self._flushed_at > BOARD_FLUSH_SECONDS:
            self._board.flush()
            self._flushed_at = event.wall_time

    def sync(self) -> None:
        """Flushes the lines to disk, so that a power cut leaves no checkpoint without them."""
        with self._path.open("ab") as file:
            os.fsync(file.fileno())

    def close(self) -> None:
        """Flushes and closes the TensorBoard file."""
        self._board.close()
