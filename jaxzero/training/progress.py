"""A run's progress, shown in a terminal, a log or a notebook."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TextIO, cast

import rich.console
import rich.progress

from jaxzero.runs.run import Run
from jaxzero.storage.metrics import Line, columns_of
from jaxzero.viz.curves import plot_curves

PLAIN_LINE_SECONDS = 15
DRAWING_SHARE = 0.04
"""Of the time, at most, for a notebook's curves."""

Show = Callable[[Line], None]


class _Unfailing:
    """A stream that drops what it cannot write, so that training outlives a pipe or a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def showing_progress(
    run: Run, device: str, *, shown: bool
) -> contextlib.AbstractContextManager[Show]:
    """Names the game and the `device` at once, and gives a function that shows each metrics line.

    The lines are those of `run`, or of the seeds beside it.
    """
    console = rich.console.Console(
        file=cast(TextIO, _Unfailing(sys.stderr)), markup=False, highlight=False
    )
    if not shown:
        return contextlib.nullcontext(lambda line: None)
    heading = f"{run.env.name} on {device}"
    if console.is_jupyter:
        return _live_curves(run, heading)
    console.print(heading, soft_wrap=True)
    return _bar(run.env.name, console)


@contextlib.contextmanager
def _live_curves(run: Run, heading: str) -> Iterator[Show]:
    from IPython.display import display

    place = display({"text/plain": f"{heading}: compiling"}, raw=True, display_id=True)
    earlier, lines, due = run.metrics, list[Line](), 0.0

    def draw() -> None:
        nonlocal due
        start = time.monotonic()
        kept = [line for line in earlier if line["iteration"] < lines[0]["iteration"]]
        title = f"{heading}  {_status(lines[0], lines[-1])}"
        picture = plot_curves(columns_of(kept + lines), title)._repr_png_()
        place.update({"image/png": picture, "text/plain": title}, raw=True)
        due = start + min((time.monotonic() - start) / DRAWING_SHARE, PLAIN_LINE_SECONDS)

    def show(line: Line) -> None:
        if line.get("seed", run.config.seed) == run.config.seed:
            lines.append(line)
            if time.monotonic() > due:
                draw()

    yield show
    if lines:
        draw()


@contextlib.contextmanager
def _bar(label: str, console: rich.console.Console) -> Iterator[Show]:
    """Or where there is no terminal, a plain line now and then."""
    live = console.is_terminal
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=20),
        rich.progress.TextColumn("{task.fields[status]}", markup=False),
        console=console,
        disable=not live,
        refresh_per_second=2,
    )
    task = bar.add_task(label, total=None, status="compiling")
    first: Line = {}
    printed_at = -float("inf")

    def show(line: Line) -> None:
        nonlocal first, printed_at
        first = first or line
        status = _status(first, line)
        bar.update(task, total=1, completed=line["progress"], status=status)
        overdue = time.monotonic() - printed_at > PLAIN_LINE_SECONDS
        if not live and (overdue or line["progress"] == 1):
            console.print(f"{label} {status}", soft_wrap=True)
            printed_at = time.monotonic()

    with bar if live else contextlib.nullcontext():
        yield show


def _status(first: Line, line: Line) -> str:
    """Time left is judged from the pace since `first`, which leaves compilation out."""
    left = "-:--"
    if gained := line["progress"] - first["progress"]:
        seconds = round((1 - line["progress"]) * (line["seconds"] - first["seconds"]) / gained)
        left = f"{seconds // 60}:{seconds % 60:02}"
    loss = f"  loss {line['loss']:.3f}" if line.get("loss") is not None else ""
    speed = line["positions_per_second"]
    return f"{line['progress']:4.0%}  {left} left{loss}  {speed:,.0f} positions/s"
