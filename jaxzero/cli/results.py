"""Prints what `train` and `resume` achieved, and how to continue a run that stopped early."""

import shlex
import sys
from pathlib import Path

from jaxzero._utils.hosts import from_each, is_lead
from jaxzero.cli.errors import UNFINISHED
from jaxzero.cli.output import print_json
from jaxzero.games.own import source_of
from jaxzero.runs.agents import runs_user_code
from jaxzero.runs.curves import is_headline_metric
from jaxzero.runs.run import Run
from jaxzero.storage.folder import RunFolder, algorithm_source
from jaxzero.storage.metrics import Line, divergence_file


def print_results(runs: list[Run], home: Path, *, as_json: bool) -> int:
    """Prints a line for each run, and returns the exit code. Every host must call this.

    Args:
        runs: The runs that `train` or `resume` returned.
        home: The folder that holds all of those runs.
        as_json: Whether each line is JSON.
    """
    is_over = is_lead() and _print_runs(runs, home, as_json)
    return 0 if from_each(is_over).any() else UNFINISHED


def _print_runs(runs: list[Run], home: Path, as_json: bool) -> bool:
    """Prints a line for each run, and returns whether none of them is worth resuming."""
    is_sweep, is_over = bool(RunFolder(home).sweep_points), True
    for run in runs:
        lines, finished = run.metrics, run.finished
        # Only a sweep goes on after a run has diverged. Resuming it would diverge in the same way.
        diverged = is_sweep and divergence_file(RunFolder(run.path)).exists()
        is_over &= finished or diverged
        last = lines[-1] if lines else {}
        if as_json:
            result = {"path": str(run.path), "finished": finished} | last
            print_json(result | {"diverged": diverged} if is_sweep else result)
        elif diverged:
            print(f"{run.path}: diverged after {last.get('iteration', 0):,} iterations")
        elif last:
            work = f"{last['iteration']:,} iterations, {last['env_steps']:,} positions"
            figures = _latest_figures(lines) if is_sweep else []
            print(f"{run.path}: {work}", f"{last['seconds']:.0f} s", *figures, sep=", ")
    if not is_over:
        print(f"Saved early. To go on: {_resume_command(home, runs[0])}", file=sys.stderr)
    return is_over


def _latest_figures(lines: list[Line]) -> list[str]:
    """Returns the last loss and evaluation results, by which a sweep's runs are compared."""
    latest = {
        name: value
        for line in lines
        for name, value in line.items()
        if value is not None and is_headline_metric(name)
    }
    return [f"{name} {value:.4g}" for name, value in latest.items()]


def _resume_command(home: Path, run: Run) -> str:
    """Returns the command that continues the runs in `home`. It names all the user's code again."""
    flags = []
    if source := algorithm_source(run.algorithm, earlier={}):
        flags += ["--algorithm", source]
    if "env" in run.algorithm.own_parts:
        flags += ["--env", source_of(run.env)]
    if any(map(runs_user_code, opponents := run.config.evaluation.opponents)):
        flags += ["--evaluation.opponents", *opponents]
    return " ".join([RunFolder(home).resume_command, *map(shlex.quote, flags)])
