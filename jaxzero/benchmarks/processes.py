"""Runs a benchmark in a process of its own, so that even a crash does not stop the next one."""

import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping

from jaxzero.benchmarks.rows import Fields, fields_of
from jaxzero.errors import UserError

ROW_MARK = "row: "
"""The prefix that tells a row from anything that a library prints."""


def rows_from_new_process(
    function: str, arguments: Mapping[str, object], max_seconds: float, *, share_gpu: bool
) -> Iterator[Fields]:
    """Calls a function in a new process with an empty compilation cache, and yields its rows.

    Each row gains the `seconds` since the process began. If the function fails or lacks a package,
    the last row has only a `status` and a `reason` besides.

    Args:
        function: The function that yields the rows, written as `module:name`.
        arguments: Its keyword arguments, which must be JSON values.
        max_seconds: The time after which the process is killed.
        share_gpu: Whether to leave the GPU's free memory to other processes.
    """
    command = [sys.executable, "-P", "-m", __name__, function, json.dumps(arguments)]
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as cache:
        changes = {"PYTHONPATH": os.pathsep.join(sys.path), "JAX_COMPILATION_CACHE_DIR": cache}
        if share_gpu:
            changes["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        for row in _read_rows(command, os.environ | changes, max_seconds):
            yield row | {"seconds": round(time.monotonic() - start, 1)}


def _read_rows(
    command: list[str], environment: Mapping[str, str], max_seconds: float
) -> Iterator[Fields]:
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        (timer := threading.Timer(max_seconds, process.kill)).start()
        try:
            for line in process.stdout or ():
                if line.startswith(ROW_MARK):
                    yield json.loads(line.removeprefix(ROW_MARK))
            code, timed_out = process.wait(), timer.finished.is_set()
        finally:
            timer.cancel()
            process.kill()
    if code and timed_out:
        yield {"status": "failed", "reason": f"it was stopped after {max_seconds} seconds"}
    elif code:
        yield {"status": "failed", "reason": f"its process ended with exit code {code}"}


def _run_in_this_process(function: str, arguments: Mapping[str, object]) -> Iterator[Fields]:
    try:
        for row in pkgutil.resolve_name(function)(**arguments):
            yield row if isinstance(row, dict) else fields_of(row)
    except ModuleNotFoundError as error:
        yield {"status": "skipped", "reason": f"it needs the package {error.name}; install that"}
    except UserError as error:
        yield {"status": "failed", "reason": str(error)}
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        first_line = str(error).partition("\n")[0]
        yield {"status": "failed", "reason": f"{type(error).__name__}: {first_line}"}


if __name__ == "__main__":
    for fields in _run_in_this_process(sys.argv[1], json.loads(sys.argv[2])):
        print(f"\n{ROW_MARK}{json.dumps(fields)}", flush=True)
