"""The entry point of the command line, which finds the command and runs it."""

import contextlib
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from jaxzero.cli.errors import UNFINISHED, exit_code
from jaxzero.cli.output import reserved_for_json
from jaxzero.errors import unknown
from jaxzero.training.signals import FROM_SCHEDULERS, handling

SHOW_CURSOR = b"\x1b[?25h\n"
COMMANDS = {
    "list": "show the presets, envs and shipped networks",
    "check": "test that a game is valid, and say which algorithms can train it",
    "train": "train a preset, a .toml config or your own algorithm",
    "resume": "continue a run from its last checkpoint",
    "eval": "play an agent against opponents, or score it on solved positions",
    "analyse": "give an agent's best move, value and policy for positions",
    "play": "play against an agent, such as connect-four",
    "engine": "serve an agent over GTP or UCI, for programs such as Sabaki and Cute Chess",
    "tournament": "play a round-robin tournament, and fit Elo ratings",
    "exploit": "train a best response to an agent, for a lower bound on its exploitability",
    "report": "compare runs in one HTML page",
    "export": "write a run's weights, examples or policy to a file",
    "bench": "measure speed against baselines",
}
FILL_THE_DEVICE = ("train", "resume", "exploit", "bench")
"""The commands that let JAX take most of a GPU's memory. The others may run beside one of them."""
COMPUTE_BRIEFLY = ("check", "eval", "analyse", "play", "engine", "tournament", "report", "export")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command in `arguments`, or by default in `sys.argv`, and returns its exit code."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print("usage: jaxzero COMMAND [--help] ...\n")
        print("\n".join(f"  {name:12}{purpose}" for name, purpose in COMMANDS.items()))
        return 0
    if command == "--version":
        print("jaxzero", importlib.import_module("importlib.metadata").version("jaxzero"))
        return 0

    def run() -> int | None:
        if command not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        if command not in FILL_THE_DEVICE:
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        # The commands that fill the device warn later, once they have made their virtual devices.
        helping = bool({"-h", "--help"} & set(rest))
        if command in COMPUTE_BRIEFLY and not helping:
            importlib.import_module("jaxzero._utils.hardware").warn_of_unused_gpu()
        with reserved_for_json() if "--json" in rest and not helping else contextlib.nullcontext():
            return importlib.import_module(f"jaxzero.cli.{command}").main(rest)

    # Until the run loop takes these signals over, there is nothing to save.
    early = [signal.SIGINT, *FROM_SCHEDULERS] if command in ("train", "resume") else []
    with handling(early, _exit_unfinished):
        return exit_code(run, [command, *rest])


def _exit_unfinished(*_: object) -> None:
    """Exits at once, because an exception would wait for the compiler's threads."""
    if os.isatty(2):
        os.write(2, SHOW_CURSOR)  # The progress bar has hidden it.
    os._exit(UNFINISHED)
