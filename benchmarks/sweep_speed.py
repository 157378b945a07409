"""Times a sweep of Muon's learning rate under one `vmap`, against the same runs trained in turn.

    python benchmarks/sweep_speed.py

Each side runs in a new process with an empty compilation cache, and its time includes compiling.
The runs that are trained in turn share their process and its cache. The sweep should be at least
1.5 times as fast, and the goal is 3 times.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal

import tyro

import jaxzero as jz

RATES = (0.0025, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.08)


def main(
    source: str = "tic-tac-toe",
    rates: tuple[float, ...] = RATES,
    side: Literal["sweep", "in-turn"] | None = None,
) -> None:
    """Prints each run's last loss, the seconds that each side took, and their ratio.

    Args:
        source: A preset or a .toml file whose optimiser is Muon.
        rates: The values of optimizer.muon_learning_rate.
        side: Train only this side, in this process.
    """
    if side is not None:
        train_side(side, source, rates)
        return
    sweep, in_turn = (time_side(each, source, rates) for each in ("sweep", "in-turn"))
    print(
        f"{len(rates)} rates: one sweep {sweep:.1f} s, in turn {in_turn:.1f} s; "
        f"the sweep is {in_turn / sweep:.2f} times as fast"
    )


def time_side(side: str, source: str, rates: tuple[float, ...]) -> float:
    """Returns the seconds that a new process takes to train one side, from its start to its end."""
    command = [sys.executable, __file__, "--side", side, "--source", source, "--rates"]
    with tempfile.TemporaryDirectory() as cache:
        # jaxzero sets this threshold itself only for its own cache folder.
        cache_settings = {
            "JAX_COMPILATION_CACHE_DIR": cache,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
        }
        start = time.monotonic()
        subprocess.run([*command, *map(str, rates)], env=os.environ | cache_settings, check=True)
        return time.monotonic() - start


def train_side(side: str, source: str, rates: tuple[float, ...]) -> None:
    """Trains a run for each rate, and prints its last loss so that the sides can be compared."""
    with tempfile.TemporaryDirectory() as out:
        if side == "sweep":
            sweep = {"optimizer.muon_learning_rate": rates}
            runs = jz.train(source, out=out, sweep=sweep, progress=False)
        else:
            runs = [
                jz.train(
                    source,
                    out=Path(out, str(rate)),
                    optimizer={"muon_learning_rate": rate},
                    progress=False,
                )
                for rate in rates
            ]
        if not all(run.finished for run in runs):
            raise SystemExit("a run did not finish, so the times cannot be compared")
        print(f"{side}: last losses", *(f"{run.metrics[-1]['loss']:.3f}" for run in runs))


if __name__ == "__main__":
    tyro.cli(main)
