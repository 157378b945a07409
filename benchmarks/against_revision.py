"""Times this checkout's search and self-play against an earlier revision's, in one process.

    python benchmarks/against_revision.py 1c2dced

Each side runs the jaxzero half of its own `bench search` or `bench self-play`, and they take turns.
"""

import importlib
from collections.abc import Callable
from unittest import mock

import tyro

from benchmarks.revisions import importable_revision
from jaxzero.benchmarks.timing import median_seconds


def main(revision: tyro.conf.Positional[str], runs: int = 31) -> None:
    """Prints each case's median times, and how many times faster this checkout is.

    Args:
        revision: any name that git has for the earlier code.
        runs: the number of timed calls on each side.
    """
    with importable_revision(revision) as package:
        for bench in ("search", "self_play"):
            earlier, present = capture_timed(package, bench), capture_timed("jaxzero", bench)
            for case in present:
                before, now = median_seconds(earlier[case], present[case], runs=runs)
                times = f"{1e3 * now:,.1f} ms against {1e3 * before:,.1f}"
                print(f"{bench} {case}: {times}, {before / now:.2f}x", flush=True)


def capture_timed(package: str, bench: str) -> dict[int | str, Callable[[], object]]:
    """Returns the function that a benchmark would time as jaxzero's, for each of its cases."""
    module = importlib.import_module(f"{package}.benchmarks.{bench}")
    with mock.patch.object(module, "median_seconds") as timer:
        timer.side_effect = lambda *functions: [1.0] * len(functions)
        return {row.case: timer.call_args.args[0] for row in module.bench()}


if __name__ == "__main__":
    tyro.cli(main)
