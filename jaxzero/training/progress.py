"""Shows a run's progress in a terminal, a log or a notebook."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TextIO, cast

import rich.console
import rich.progress

from jaxzero.runs.run import Run
from jaxzero.storage.metrics import Line, columns_of
from jaxzero.viz.curves import plot_curves
from jaxzero.viz.figures import render_png

PLAIN_LINE_SECONDS = 15
DRAWING_SHARE = 0.04
"""The largest share of the time that drawing a notebook's curves may take."""

Show = Callable[[int, Line], None]
"""A function that shows a line of metrics, given the index of its run among the job's runs."""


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

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


def showing_progress(
    run: Run, device: str, *, shown: bool
) -> contextlib.AbstractContextManager[Show]:
    """Names the game and the device at once, and yields a function that shows each line.

    Args:
        run: The job's first run, which is the only one whose curves a notebook draws.
        device: A description of the devices.
        shown: Whether to show anything.
    """
    console = rich.console.Console(
        file=cast(TextIO, _Unfailing(sys.stderr)), markup=False, highlight=False
    )
    if not shown:
        return contextlib.nullcontext(lambda index, line: None)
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
        first = _number(lines[0], "iteration")
        kept = [line for line in earlier if _number(line, "iteration") < first]
        title = f"{heading}  {_status(lines[0], lines[-1])}"
        picture = render_png(plot_curves(columns_of(kept + lines), title))
        place.update({"image/png": picture, "text/plain": title}, raw=True)
        due = start + min((time.monotonic() - start) / DRAWING_SHARE, PLAIN_LINE_SECONDS)

    def show(index: int, line: Line) -> None:
        if index == 0:
            lines.append(line)
            if time.monotonic() > due:
                draw()

    yield show
    if lines:
        draw()


@contextlib.contextmanager
def _bar(label: str, console: rich.console.Console) -> Iterator[Show]:
    """Shows a progress bar, or a plain line now and then where there is no terminal."""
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

    def show(index: int, line: Line) -> None:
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
    """Describes `line`. The time left comes from the pace since `first`, so without compiling."""
    left, progress = "-:--", _number(line, "progress")
    if (gained := progress - _number(first, "progress")) > 0:
        elapsed = _number(line, "seconds") - _number(first, "seconds")
        seconds = round((1 - progress) * elapsed / gained)
        left = f"{seconds // 60}:{seconds % 60:02}"
    loss = f"  loss {line['loss']:.3f}" if line.get("loss") is not None else ""
    speed = f"  {rate:,.0f} positions/s" if (rate := line["positions_per_second"]) else ""
    return f"{progress:4.0%}  {left} left{loss}{speed}"


def _number(line: Line, name: str) -> float:
    return line[name] or 0
