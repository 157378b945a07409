"""Running a benchmark in a process of its own, so that not even a crash stops the next one."""

import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

from jaxzero.benchmarks.rows import Fields, fields_of
from jaxzero.errors import UserError

ROW_MARK = "row: "
"""It tells a row from whatever a library prints."""


def rows_from_new_process(
    function: str, arguments: dict[str, Any], most_seconds: float, *, shares: bool
) -> Iterator[Fields]:
    """The rows that `function`, given as `module:name`, yields for these JSON `arguments`.

    If it fails or lacks a package, the last row has only that `status` and a `reason`. Each row
    has the `seconds` since the process began. Nothing is taken from an earlier compilation.

    Args:
        shares: whether to leave the GPU's free memory to other processes.
    """
    command = [sys.executable, "-P", "-m", __name__, function, json.dumps(arguments)]
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as cache:
        changes = {"PYTHONPATH": os.pathsep.join(sys.path), "JAX_COMPILATION_CACHE_DIR": cache}
        if shares:
            changes["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        for row in _rows_of(command, os.environ | changes, most_seconds):
            yield row | {"seconds": round(time.monotonic() - start, 1)}


def _rows_of(command: list[str], environment: Any, most_seconds: float) -> Iterator[Fields]:
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        (timer := threading.Timer(most_seconds, process.kill)).start()
        try:
            for line in process.stdout or ():
                if line.startswith(ROW_MARK):
                    yield json.loads(line.removeprefix(ROW_MARK))
            code, timed_out = process.wait(), timer.finished.is_set()
        finally:
            timer.cancel()
            process.kill()
    if code and timed_out:
        yield {"status": "failed", "reason": f"it was stopped after {most_seconds} seconds"}
    elif code:
        yield {"status": "failed", "reason": f"its process ended with exit code {code}"}


def _rows_here(function: str, arguments: dict[str, Any]) -> Iterator[Fields]:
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
    for fields in _rows_here(sys.argv[1], json.loads(sys.argv[2])):
        print(f"\n{ROW_MARK}{json.dumps(fields)}", flush=True)
