"""Keeps standard output for results alone, when a command is given `--json`."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from typing import TextIO

_reserved: list[TextIO] = []
"""The real standard output, while other printing is sent to standard error."""


@contextlib.contextmanager
def reserved_for_json() -> Iterator[None]:
    """Sends to standard error whatever a user's code or a library prints."""
    _reserved.append(sys.stdout)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _reserved.pop().flush()


def print_json(value: object, *, flush: bool = False) -> None:
    """Prints `value` as one line of JSON, on the real standard output."""
    stream = _reserved[-1] if _reserved else sys.stdout
    print(json.dumps(value, default=int) + "\n", end="", file=stream, flush=flush)


def divert_native_output() -> None:
    """For the rest of the process, sends to standard error what compiled libraries print."""
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if _reserved:
        _reserved[-1] = results
    else:
        sys.stdout = results
