"""Reads a run's metrics to show where its time went, and whether its time or memory grew."""

import statistics
from pathlib import Path

import tyro

import jaxzero as jz


def main(run: tyro.conf.Positional[Path]) -> None:
    """Prints the share of time outside the phases, and compares the last tenth with the second.

    Args:
        run: the folder of a run that was not resumed.
    """
    curves = {name: curve.mean for name, curve in jz.curves(run).items()}
    phases = [name for name in curves if name.endswith("_seconds") and name != "evaluation_seconds"]
    # The first iteration's line includes start-up and compilation.
    each = curves["seconds"][1:] - curves["seconds"][:-1]
    outside = 1 - sum(curves[name][1:].sum() for name in phases) / each.sum()
    evaluation = sum(curves.get("evaluation_seconds", ())) / each.sum()
    print(f"checkpoints, logs and evaluation: {outside:.1%}, of which evaluation {evaluation:.1%}")
    tenth = max(len(each) // 10, 1)
    for name, values in {
        "seconds an iteration": each,
        "MiB": curves["memory_bytes"] / 2**20,
    }.items():
        early, late = (
            statistics.median(values[tenth : 2 * tenth]),
            statistics.median(values[-tenth:]),
        )
        print(f"{name}: {early:.4g} early, {late:.4g} late, {late / early - 1:+.1%}")


if __name__ == "__main__":
    tyro.cli(main)
