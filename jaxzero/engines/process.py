"""Runs an engine as a child process, and exchanges lines of text with it against a deadline."""

import contextlib
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Sequence

MAX_LINE_BYTES = 2**16
QUOTED_CHARACTERS = 120
"""The most characters of an engine's output that an error message repeats."""
GRACE_SECONDS = 1.0
"""How long an engine has to exit by itself, before it is killed."""
POLL_SECONDS = 0.25


class EngineFaultError(Exception):
    """Something that an engine did wrong, worded to follow its name, as in "exited with code 1"."""


def quoted(text: str) -> str:
    """Returns the start of an engine's output in quotes, with any control characters escaped."""
    return repr(text[:QUOTED_CHARACTERS] + ("..." if len(text) > QUOTED_CHARACTERS else ""))


class EngineProcess:
    """A running program, started with no shell, whose standard error is read and thrown away.

    It leads a process group of its own. So a terminal's Ctrl-C reaches only jaxzero, and killing
    the group also ends whatever a wrapper script has started.
    """

    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        try:
            self._child = subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise EngineFaultError(f"could not be started ({error.strerror})") from None
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        self._input, self._output = self._child.stdin, self._child.stdout
        self._unread, self._last_errors, self._killed = b"", b"", False
        self._request, self._seconds, self._deadline = "", 0.0, 0.0
        self._error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self._error_reader.start()

    @property
    def last_error(self) -> str:
        """The last line that the engine wrote to standard error, or an empty string."""
        lines = self._last_errors.decode(errors="replace").strip().splitlines()
        return lines[-1].strip() if lines else ""

    def send(self, line: str, seconds: float) -> None:
        """Writes a line, and allows `seconds` from now for all the lines that answer it."""
        self._request, self._seconds, self._deadline = line, seconds, time.monotonic() + seconds
        data = line.encode(errors="replace") + b"\n"
        with contextlib.suppress(BrokenPipeError):  # The next read reports that the engine exited.
            for start in range(0, len(data), select.PIPE_BUF):
                self._wait_for(self._input.fileno(), select.POLLOUT)
                self._input.write(data[start : start + select.PIPE_BUF])

    def read_line(self) -> str:
        """Returns the next line of output, without the white space around it."""
        while b"\n" not in self._unread:
            if len(self._unread) > MAX_LINE_BYTES:
                raise EngineFaultError(f"answered {quoted(self._request)} with an endless line")
            self._wait_for(self._output.fileno(), select.POLLIN)
            if not (data := self._output.read(MAX_LINE_BYTES)):
                raise self._exit_fault()
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace").strip()

    def kill(self) -> None:
        """Kills the engine and its own children. Another thread may be waiting for its answer."""
        if not self._killed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._killed = True

    def close(self) -> None:
        """Asks the engine to quit, as both GTP and UCI do it, and then kills whatever is left."""
        try:
            if not self._killed:
                with contextlib.suppress(EngineFaultError):
                    self.send("quit", GRACE_SECONDS)
                    self._input.close()
                    while True:
                        self.read_line()
        finally:
            self.kill()
            self._child.wait()
            self._error_reader.join(GRACE_SECONDS)
            self._input.close()
            self._output.close()

    def _wait_for(self, descriptor: int, event: int) -> None:
        poll = select.poll()
        poll.register(descriptor, event)
        while (left := self._deadline - time.monotonic()) > 0:
            if poll.poll(1000 * min(left, POLL_SECONDS)):
                return
            # An engine's child may hold the pipe open after the engine itself has gone.
            if self._killed or self._child.poll() is not None:
                raise self._exit_fault()
        raise EngineFaultError(
            f"did not answer {quoted(self._request)} in {self._seconds:g} seconds "
            "(see --engine.timeout)"
        )

    def _exit_fault(self) -> EngineFaultError:
        try:
            code = self._child.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            ending = "closed its output"
        else:
            ending = f"exited with code {code}" if code >= 0 else f"died of signal {-code}"
        return EngineFaultError(f"{ending} before it answered {quoted(self._request)}")

    def _read_errors(self) -> None:
        assert self._child.stderr is not None
        with self._child.stderr as errors:
            while data := errors.read(MAX_LINE_BYTES):
                self._last_errors = (self._last_errors + data)[-MAX_LINE_BYTES:]
