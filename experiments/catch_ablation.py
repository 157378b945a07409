"""Trains plain, double and dueling DQN on Catch, with several seeds each, and plots them."""

from pathlib import Path

import tyro
from matplotlib.figure import Figure

import jaxzero as jz

VARIANTS = {
    "plain": {"learn": {"double": False}, "network": {"dueling": False}},
    "double": {"learn": {"double": True}, "network": {"dueling": False}},
    "dueling": {"learn": {"double": False}, "network": {"dueling": True}},
    "double and dueling": {"learn": {"double": True}, "network": {"dueling": True}},
}
POINTS = 10
"""The number of evaluations in each run."""


def main(seeds: int = 3, iterations: int = 600, out: Path = Path("runs/catch-ablation")) -> None:
    """Trains each variant of `dqn-catch`, and plots its mean catch rate with a 95% interval.

    Every variant uses 3-step returns and prioritised replay.

    Args:
        seeds: the number of runs of each variant, which are trained in parallel.
        iterations: the budget of each run.
        out: a folder for the runs and the plot. Running the script again resumes the runs.
    """
    axes = Figure(layout="constrained").add_subplot(xlabel="iteration", ylabel="catch rate")
    for name, changes in VARIANTS.items():
        runs = jz.train(
            "dqn-catch",
            out=out / name.replace(" ", "-"),
            seeds=seeds,
            resume=True,
            iterations=iterations,
            evaluation={"every": max(iterations // POINTS, 1), "games": 2000},
            **changes,
        )
        iteration, mean, low, high = jz.curves(runs)["return/alone"]
        print(f"{name}: catches {mean[-1]:.3f} ({low[-1]:.3f} to {high[-1]:.3f})", flush=True)
        axes.plot(iteration, mean, ".-", label=name)
        axes.fill_between(iteration, low, high, alpha=0.2)
    axes.legend()
    axes.figure.savefig(out / "curves.png")


if __name__ == "__main__":
    tyro.cli(main)
