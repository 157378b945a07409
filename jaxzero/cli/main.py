"""Finds the command, and turns what it raises into an exit code."""

import errno
import importlib
import os
import sys
from collections.abc import Sequence

from jaxzero.config.errors import DivergedError, UserError, unknown

COMMANDS = {
    "list": "show the presets and envs",
    "train": "train a preset or a .toml config",
    "resume": "continue a run from its last checkpoint",
    "eval": "play an agent against opponents, or score it on solved positions",
    "analyse": "give an agent's best move, value and policy for positions",
    "bench": "measure speed beside baselines",
}
FAILED, MISTAKE, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print("usage: jaxzero COMMAND [--help] ...\n")
        print("\n".join(f"  {name:9}{purpose}" for name, purpose in COMMANDS.items()))
        return 0
    try:
        if command not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        code = importlib.import_module(f"jaxzero.cli.{command}").main(rest) or 0
        sys.stdout.flush()
    except (UserError, DivergedError) as error:
        print("jaxzero:", " ".join(str(error).splitlines()), file=sys.stderr)
        return MISTAKE if isinstance(error, UserError) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # As from `| head`. Python would complain again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        print(f"jaxzero: {error}; check the path and its disk", file=sys.stderr)
        return FAILED if error.filename is None or error.errno == errno.ENOSPC else MISTAKE
    return code
