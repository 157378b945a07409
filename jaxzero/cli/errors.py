"""From what a command raises to one line and an exit code."""

import contextlib
import errno
import os
import shlex
import sys
from collections.abc import Callable, Sequence

from jaxzero.errors import DivergedError, OwnGameError, UserError

FAILED, MISTAKE, INTERRUPTED = 1, 2, 130
DISK_FULL = errno.ENOSPC, errno.EDQUOT
UNFINISHED = 75
"""EX_TEMPFAIL, which tells a scheduler to try again."""


def exit_code(command: Callable[[], int | None], arguments: Sequence[str]) -> int:
    """Runs `command`, which was typed as `arguments`."""
    try:
        code = command() or 0
        sys.stdout.flush()
    except OwnGameError as error:
        again = shlex.join(["jaxzero", *arguments, "--env", error.source])
        return complain(f"{error.cause}; if you trust that code, run: {again}", MISTAKE)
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
    return code


def complain(message: str, code: int) -> int:
    with contextlib.suppress(OSError):  # The pipe or the terminal may be gone.
        print("jaxzero:", " ".join(message.splitlines()), file=sys.stderr, flush=True)
    return code
