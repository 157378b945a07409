"""The lines that an engine exchanges with the program that controls it."""

import collections
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO


class Console:
    """Reads lines in a thread of its own, so that a search can see that a command has come.

    Args:
        lines: The controller's lines. Taking the next one may block.
        output: Where the answers go.
        now: The clock, in seconds.

    Attributes:
        asked_at: When the controller began to wait for the answer to the line that was last read.
    """

    def __init__(
        self, lines: Iterable[str], output: TextIO, now: Callable[[], float] = time.monotonic
    ) -> None:
        self.now, self._output = now, output
        self.asked_at = self._answered_at = now()
        self._inbox: collections.deque[tuple[str | None, float]] = collections.deque()
        self._arrival, self._writing = threading.Condition(), threading.Lock()
        threading.Thread(target=self._receive, args=(lines,), daemon=True).start()

    def __iter__(self) -> Iterator[str]:
        """Yields each line as it comes, until the input ends."""
        while True:
            self.wait_for_input()
            line, arrived_at = self._inbox.popleft()
            if line is None:
                return
            # A command that was sent ahead is not charged for the work on those before it.
            self.asked_at = max(arrived_at, self._answered_at)
            yield line

    def has_input(self) -> bool:
        """Returns whether another line, or the end of the input, is waiting."""
        return bool(self._inbox)

    def wait_for_input(self) -> None:
        """Waits until `has_input` is true."""
        with self._arrival:
            self._arrival.wait_for(self.has_input)

    def write(self, *lines: str) -> None:
        """Sends some lines at once. Any thread may call it."""
        with self._writing:
            self._answered_at = self.now()
            self._output.write("".join(f"{line}\n" for line in lines))
            self._output.flush()

    def _receive(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                self._deliver(line)
        finally:
            self._deliver(None)

    def _deliver(self, line: str | None) -> None:
        with self._arrival:
            self._inbox.append((line, self.now()))
            self._arrival.notify()


@contextlib.contextmanager
def reserved_standard_output() -> Iterator[TextIO]:
    """Yields the real standard output, while all that Python or a library prints goes to stderr."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace") as output:
        os.dup2(2, 1)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield output
        finally:
            sys.stdout.flush()
            os.dup2(output.fileno(), 1)


def standard_input() -> Iterator[str]:
    """Yields the lines of standard input. Only a line feed ends one, as GTP specifies."""
    # Python aborts at its exit if a thread is still reading `sys.stdin` itself.
    with open(0, encoding="utf-8-sig", errors="replace", newline="\n", closefd=False) as lines:
        yield from lines
