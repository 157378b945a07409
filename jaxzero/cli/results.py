"""Prints what `train` and `resume` achieved, and how to continue a run that stopped early."""

import shlex
import sys
from pathlib import Path

from jaxzero._utils.hosts import from_each, is_lead
from jaxzero.cli.errors import UNFINISHED
from jaxzero.cli.output import print_json
from jaxzero.games.own import source_of
from jaxzero.runs.agents import is_user_bot
from jaxzero.runs.run import Run
from jaxzero.storage.folder import RunFolder, algorithm_source


def print_results(trained: Run | list[Run], home: Path, *, as_json: bool) -> int:
    """Prints a line for each run, and returns the exit code. Every host must call this.

    Args:
        trained: What `train` or `resume` returned.
        home: The folder that holds all of those runs.
        as_json: Whether each line is JSON.
    """
    runs = trained if isinstance(trained, list) else [trained]
    finished = is_lead() and _print_runs(runs, home, as_json)
    return 0 if from_each(finished).any() else UNFINISHED


def _print_runs(runs: list[Run], home: Path, as_json: bool) -> bool:
    """Prints a line for each run, and returns whether they are all finished."""
    finished = [run.finished for run in runs]
    for run, done in zip(runs, finished, strict=True):
        last = (run.metrics or [{}])[-1]
        if as_json:
            print_json({"path": str(run.path), "finished": done} | last)
        elif last:
            work = f"{last['iteration']:,} iterations, {last['env_steps']:,} positions"
            print(f"{run.path}: {work}, {last['seconds']:.0f} s")
    if not all(finished):
        print(f"Saved early. To go on: {_resume_command(home, runs[0])}", file=sys.stderr)
    return all(finished)


def _resume_command(home: Path, run: Run) -> str:
    """Returns the command that continues the runs in `home`. It names all the user's code again."""
    flags = []
    if source := algorithm_source(run.algorithm, earlier={}):
        flags += ["--algorithm", source]
    if "env" in run.algorithm.own_parts:
        flags += ["--env", source_of(run.env)]
    if any(map(is_user_bot, opponents := run.config.evaluation.opponents)):
        flags += ["--evaluation.opponents", *opponents]
    return " ".join([RunFolder(home).resume_command, *map(shlex.quote, flags)])
