"""Turns the exception that a command raises into one line and an exit code."""

import contextlib
import errno
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence

from jaxzero.errors import DivergedError, OwnGameError, UserError, describe_error, place_of
from jaxzero.runs.errors import UnnamedAlgorithmError

FAILED, MISTAKE, INTERRUPTED = 1, 2, 130
DISK_FULL = errno.ENOSPC, errno.EDQUOT
UNFINISHED = 75
"""The exit code EX_TEMPFAIL, which tells a scheduler to start the job again."""


def exit_code(command: Callable[[], int | None], arguments: Sequence[str]) -> int:
    """Runs `command`, which the user typed as `arguments`, and returns its exit code."""
    try:
        code = command() or 0
        sys.stdout.flush()
    except OwnGameError as error:
        return _ask_for_code(error.cause, {"env": error.source}, arguments)
    except UnnamedAlgorithmError as error:
        return _ask_for_code(error.cause, error.sources, arguments)
    except (UserError, DivergedError) as error:
        return complain(str(error), MISTAKE if isinstance(error, UserError) else FAILED)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # As from `| head`. Python would complain again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        code = FAILED if error.filename is None or error.errno in DISK_FULL else MISTAKE
        return complain(f"{error}; check the path, and that its disk has room", code)
    except Exception as error:
        if not place_of(error):  # The fault is in jaxzero or a library, and needs its traceback.
            raise
        advice = "for the whole traceback, make the same call from Python"
        return complain(f"your code raised {describe_error(error)}; {advice}", MISTAKE)
    return code


def _ask_for_code(cause: str, sources: Mapping[str, str], arguments: Sequence[str]) -> int:
    """Prints the command that would also name the missing `sources`, which are keyed by flag."""
    flags = [word for name, source in sources.items() for word in (f"--{name}", source)]
    again = shlex.join(["jaxzero", *arguments, *flags])
    return complain(f"{cause}; if you trust that code, run: {again}", MISTAKE)


def complain(message: str, code: int) -> int:
    """Prints `message` as one line on standard error, and returns the exit code `code`."""
    with contextlib.suppress(OSError):  # The pipe or the terminal may be gone.
        print("jaxzero:", " ".join(message.splitlines()), file=sys.stderr, flush=True)
    return code
