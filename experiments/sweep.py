"""Trains a few seeds at each value of one setting, and plots their curves together.

    python experiments/sweep.py --setting optimizer.muon_learning_rate --values 0.01 0.02 0.04
    python experiments/sweep.py --setting search.simulations --values 4 8 16

All values of a float setting are trained at once, with one compilation. Those of any other setting
are trained in turn. Running the script again continues where it stopped.
"""

import json
import sys
from pathlib import Path

import tyro
from matplotlib.figure import Figure

import jaxzero as jz


def main(
    setting: str,
    values: list[str],
    source: str = "tic-tac-toe",
    seeds: int = 3,
    metric: str = "score/random",
    out: Path = Path("runs/sweep"),
) -> None:
    """Sweeps one setting.

    Args:
        setting: The setting's dotted name, such as search.simulations.
        values: The values to try.
        source: A preset or a .toml file.
        seeds: The number of seeds for each value, which are trained at once.
        metric: The metric to compare.
        out: The folder that gets a folder for each value, and curves.png.
    """
    try:
        runs = jz.train(source, sweep={setting: values}, out=out, seeds=seeds, resume=True)
        groups = [runs[start : start + seeds] for start in range(0, len(runs), seeds)]
    except jz.UserError as refusal:
        print(f"Training the values in turn ({refusal}).", file=sys.stderr)
        groups = [train_value(source, setting, value, seeds, out) for value in values]

    axes = Figure(layout="constrained").add_subplot(xlabel="iteration", ylabel=metric)
    for value, runs in zip(values, groups, strict=True):
        if any((run.path / "diverged.txt").exists() for run in runs):
            print(f"{setting} = {value}: diverged")
            continue
        exit_if_interrupted(runs)
        iteration, mean, low, high = jz.curves(runs)[metric]
        print(f"{setting} = {value}: {metric} {mean[-1]:.3f} ({low[-1]:.3f} to {high[-1]:.3f})")
        axes.plot(iteration, mean, ".-", label=f"{setting} = {value}")
        axes.fill_between(iteration, low, high, alpha=0.2)
    axes.legend()
    axes.figure.savefig(out / "curves.png")


def train_value(source: str, setting: str, value: str, seeds: int, out: Path) -> list[jz.Run]:
    """Trains the seeds of one value, in the folder that a sweep would give them."""
    change = parse_value(value)
    for name in reversed(setting.split(".")):
        change = {name: change}
    runs = jz.train(source, out=out / f"{setting}={value}", seeds=seeds, resume=True, **change)
    exit_if_interrupted(runs)
    return runs


def exit_if_interrupted(runs: list[jz.Run]) -> None:
    """Exits with the code that `jaxzero train` gives after a signal, if a run is unfinished."""
    if not all(run.finished for run in runs):
        raise SystemExit(75)


def parse_value(value: str) -> object:
    """Returns the number or the bool that `value` spells, or else the text itself."""
    try:
        return json.loads(value)
    except ValueError:
        return value


if __name__ == "__main__":
    tyro.cli(main)
