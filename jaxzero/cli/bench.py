"""The command `jaxzero bench`."""

import dataclasses
import importlib
from collections.abc import Iterator
from pathlib import Path

import tyro

from jaxzero.benchmarks import accelerator
from jaxzero.benchmarks.rows import Fields, as_text, fields_of
from jaxzero.cli.errors import FAILED
from jaxzero.cli.flags import parse
from jaxzero.cli.output import print_json
from jaxzero.config.base import Count
from jaxzero.errors import UserError, unknown

USUAL = ("search", "self-play", "replay", "prioritised-replay", "traversal", "arena")
NAMES = (*USUAL, "games", "convolution", "mario", "accelerator")


@dataclasses.dataclass(frozen=True)
class Options:
    """Measures jaxzero's speed against a baseline, as the median of alternating runs after warm-up.

    `jaxzero bench accelerator` also checks that each algorithm learns on the device, and agrees
    with the CPU.
    """

    name: tyro.conf.Positional[str | None] = None
    """search, self-play, replay, prioritised-replay, traversal, arena, games, convolution, mario
    or accelerator."""
    json: bool = False
    """Print a line of JSON for each result."""
    positions: tuple[Path, ...] = ()
    """For accelerator, the files of solved Connect Four positions."""
    only: tuple[str, ...] = ()
    """For accelerator, some of: learns, agrees, search, self-play, determinism, connect-four."""
    jobs: Count | None = None
    """For accelerator, how many untimed checks share the device at once."""


def main(arguments: list[str]) -> int:
    options, statuses = parse(Options, "bench", arguments), []

    def report(row: Fields) -> None:
        statuses.append(row["status"])
        if options.json:
            print_json(row, flush=True)
        else:
            print(as_text(row) + "\n", end="", flush=True)

    if options.name not in (None, *NAMES):
        raise unknown("benchmark", str(options.name), NAMES)
    if options.name == "accelerator":
        accelerator.bench(report, positions=options.positions, only=options.only, jobs=options.jobs)
    elif options.positions or options.only or options.jobs:
        raise UserError("--positions, --only and --jobs are for `jaxzero bench accelerator` alone")
    else:
        for name in [options.name] if options.name else USUAL:
            for row in _measure(name):
                report(row)
    return FAILED if "failed" in statuses else 0


def _measure(name: str) -> Iterator[Fields]:
    # These import JAX and the algorithms, which `bench accelerator` leaves to its own processes.
    from jaxzero._utils.hardware import device_name, warn_of_unused_gpu
    from jaxzero.storage.compilation_cache import use_compilation_cache

    use_compilation_cache()
    for row in importlib.import_module(f"jaxzero.benchmarks.{name.replace('-', '_')}").bench():
        warn_of_unused_gpu()  # Only now, because a benchmark may first make virtual devices.
        yield fields_of(row) | {"device": device_name()}
