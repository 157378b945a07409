"""Trains a few seeds at each value of one setting, and plots their curves together.

    python experiments/sweep.py --setting search.simulations --values 4 8 16

Running it again continues where it stopped.
"""

import functools
import json
from pathlib import Path
from typing import Any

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
        setting: a dotted name, such as search.simulations.
        values: to try.
        source: a preset or a .toml file.
        seeds: for each value, trained at once.
        metric: to compare.
        out: gets a folder for each value, and curves.png.
    """
    axes = Figure(layout="constrained").add_subplot(xlabel="iteration", ylabel=metric)
    for value in values:
        change = functools.reduce(
            lambda inner, name: {name: inner}, setting.split(".")[::-1], parsed(value)
        )
        runs = jz.train(source, out=out / f"{setting}={value}", seeds=seeds, resume=True, **change)
        if not all(run.finished for run in runs):
            raise SystemExit(75)
        iteration, mean, low, high = jz.curves(runs)[metric]
        print(f"{setting} = {value}: {metric} {mean[-1]:.3f} ({low[-1]:.3f} to {high[-1]:.3f})")
        axes.plot(iteration, mean, ".-", label=f"{setting} = {value}")
        axes.fill_between(iteration, low, high, alpha=0.2)
    axes.legend()
    axes.figure.savefig(out / "curves.png")


def parsed(value: str) -> Any:
    """A number, true or false; and otherwise the text itself."""
    try:
        return json.loads(value)
    except ValueError:
        return value


if __name__ == "__main__":
    tyro.cli(main)
