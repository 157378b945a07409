"""Plots the time of a MuZero update, and of its sampling, as the replay buffer grows."""

from pathlib import Path

import tyro
from matplotlib.figure import Figure

from jaxzero.benchmarks.prioritised_replay import measure


def main(
    games: tuple[int, ...] = (100, 1_000, 10_000, 100_000), out: Path = Path("replay_scaling.png")
) -> None:
    """Times Connect Four with a buffer of each size, and plots the result. It needs flashbax.

    Args:
        games: about how many games each buffer holds. Each size must be 100 or more.
        out: the plot's file.
    """
    sizes = measure(games)
    for costs in sizes:
        print(
            f"{costs.games:,} games: an update {1e3 * costs.update:.2f} ms, of which the replay "
            f"{1e3 * costs.replay:.3f}; flashbax {1e3 * costs.flashbax:.3f}"
        )

    figure = Figure(figsize=(8, 3.2), dpi=130, layout="constrained")
    whole, alone = figure.subplots(1, 2)
    stored = [costs.games for costs in sizes]
    whole.plot(stored, [1e3 * costs.update for costs in sizes], "o-", label="jaxzero")
    alone.plot(stored, [1e3 * costs.replay for costs in sizes], "o-", label="jaxzero")
    alone.plot(stored, [1e3 * costs.flashbax for costs in sizes], "o-", label="flashbax")
    for axes, title in [(whole, "A whole update"), (alone, "Drawing, and updating priorities")]:
        axes.set(title=title, xscale="log", xlabel="games stored", ylabel="ms")
        axes.set_ylim(0, 1.15 * axes.dataLim.ymax)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, loc="best")
    figure.savefig(out)
    print(f"Saved the plot in {out}")


if __name__ == "__main__":
    tyro.cli(main)
