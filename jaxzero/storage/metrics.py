"""A run's numbers: totals kept on the host, and their log in JSON Lines and TensorBoard."""

import dataclasses
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import Tally
from jaxzero.errors import UserError
from jaxzero.storage.folder import RunFolder

BOARD_FLUSH_SECONDS = 5
COUNTS = ("iteration", "env_steps", "updates", "seconds")
NUMBER_TYPES = {int, float, bool, type(None)}

Line = dict[str, Any]
"""One iteration's numbers, by name. One that the iteration does not have is `None`."""


@dataclasses.dataclass
class Totals:
    """What a run has added up so far, in Python's numbers, which do not overflow."""

    iteration: int = 0
    env_steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    tallies: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    def add(self, metrics: Metrics) -> Line:
        """Counts one more iteration, and gives its line."""
        self.iteration += 1
        self.env_steps += int(metrics["env_steps"])
        self.updates += int(metrics["updates"])
        line: Line = {name: getattr(self, name) for name in COUNTS}
        for name, value in metrics.items():
            if isinstance(value, Tally):
                new = Tally(*map(float, value))
                whole = _merged(Tally(*self.tallies[name]), new) if name in self.tallies else new
                if whole.number:
                    self.tallies[name] = list(whole)
                line |= _statistics(name, new) | _statistics(f"run_{name}", whole)
            elif name not in COUNTS:
                line[name] = np.asarray(value).item() if np.isfinite(value) else None
        return line


def _merged(a: Tally, b: Tally) -> Tally:
    sums = a.number + b.number, a.sum + b.sum, a.sum_of_squares + b.sum_of_squares
    return Tally(*sums, min(a.min, b.min), max(a.max, b.max))


def _statistics(name: str, tally: Tally) -> Line:
    names = [f"{name}_{statistic}" for statistic in ("min", "mean", "max", "std")]
    if not tally.number:
        return dict.fromkeys(names)
    mean = tally.sum / tally.number
    deviation = math.sqrt(max(tally.sum_of_squares / tally.number - mean**2, 0))
    return dict(zip(names, (tally.min, mean, tally.max, deviation), strict=True))


def read_lines(path: Path) -> list[Line]:
    return [line for line, _ in _lines_and_ends(path)]


def columns_of(lines: list[Line]) -> dict[str, np.ndarray]:
    """An array `[lines]` for each name, with NaN where a line has no such figure."""
    names = dict.fromkeys(name for layout in dict.fromkeys(map(tuple, lines)) for name in layout)
    table = np.array([[*map(line.get, names)] for line in lines], float)
    return dict(zip(names, table.T, strict=True))


def _lines_and_ends(path: Path) -> Iterator[tuple[Line, int]]:
    """Each whole line, and the offset of its end. A run that was killed may leave half of one."""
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


def _fault_in(line: Any) -> str | None:
    if not isinstance(line, dict) or line.get("iteration") is None:
        return "is not an iteration's line"
    if set(map(type, line.values())) <= NUMBER_TYPES:
        return None
    name = next(name for name, value in line.items() if type(value) not in NUMBER_TYPES)
    return f"has something other than a number under {name[:60]!r}"


class MetricsLog:
    """Appends lines after `iteration`. Later ones, which no checkpoint kept, are run again."""

    def __init__(self, folder: RunFolder, iteration: int) -> None:
        # tensorboardX's own writer has a thread, which a full disk kills and so blocks the run.
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event, SessionLog

        self._path, self._event = folder.metrics_file, Event
        ends = [end for line, end in _lines_and_ends(self._path) if line["iteration"] <= iteration]
        self._path.touch()
        os.truncate(self._path, max(ends, default=0))
        if ends and not self._path.read_bytes().endswith(b"\n"):  # An editor has dropped it.
            with self._path.open("ab") as file:
                file.write(b"\n")
        folder.tensorboard.mkdir(exist_ok=True)
        self._board = EventsWriter(str(folder.tensorboard.absolute() / "events"), f".{iteration}")
        # TensorBoard drops what it has read from this step on.
        restart = SessionLog(status=SessionLog.START)
        self._board.write_event(
            Event(wall_time=time.time(), step=iteration + 1, session_log=restart)
        )
        self._flushed_at = 0.0

    def write(self, line: Line) -> None:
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
        """Puts the lines on the disk itself, so that a power cut leaves a checkpoint with them."""
        with self._path.open("ab") as file:
            os.fsync(file.fileno())

    def close(self) -> None:
        self._board.close()
