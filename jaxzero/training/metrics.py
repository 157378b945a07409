"""A run's numbers: totals kept on the host, and their log in JSON Lines and TensorBoard."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import Tally
from jaxzero.training.folder import RunFolder, replace_text

Line = dict[str, Any]
"""One iteration's numbers, by name. A statistic of nothing is `None`."""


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
        line: Line = {}
        for name, value in metrics.items():
            if isinstance(value, Tally):
                new = Tally(*map(float, value))
                whole = _merged(Tally(*self.tallies[name]), new) if name in self.tallies else new
                if whole.number:
                    self.tallies[name] = list(whole)
                line |= _statistics(name, new) | _statistics(f"run_{name}", whole)
            else:
                line[name] = value.item()
        counts = {"iteration": self.iteration, "env_steps": self.env_steps, "updates": self.updates}
        return counts | {"seconds": self.seconds} | line | counts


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
    """Every whole line of a `metrics.jsonl`. A run that was killed may leave half of one."""
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1] if line.strip()]


class MetricsLog:
    """Appends lines after `iteration`. Later ones, which no checkpoint kept, are run again."""

    def __init__(self, folder: RunFolder, iteration: int) -> None:
        import tensorboardX

        kept = (line for line in read_lines(folder.metrics_file) if line["iteration"] <= iteration)
        replace_text(folder.metrics_file, "".join(json.dumps(line) + "\n" for line in kept))
        self._file = folder.metrics_file.open("a", encoding="utf-8", buffering=1)
        self._board = tensorboardX.SummaryWriter(
            str(folder.tensorboard.absolute()),
            purge_step=iteration + 1,
            flush_secs=10,
            filename_suffix=f".{iteration}",
        )

    def write(self, line: Line) -> None:
        self._file.write(json.dumps(line) + "\n")
        for name, value in line.items():
            if value is not None and name != "iteration":
                self._board.add_scalar(name, value, line["iteration"])

    def close(self) -> None:
        self._file.close()
        self._board.close()
