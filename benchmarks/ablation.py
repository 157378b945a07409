"""Measures what each trick in the Connect Four preset gains, by leaving it out of a short run."""

import statistics
import tempfile
from pathlib import Path
from typing import Any

import tyro

import jaxzero as jz

WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "lines": {"network": {"torso": "mlp", "width": 192}},
    "muon": {"optimizer": {"name": "adamw"}},
    "prior-temperature": {"search": {"prior_temperature": 1.0}},
    "small-search": {"search": {"simulations": 16, "considered_actions": 7}},
    "forks": {"self_play": {"fork_share": 0.0}},
    "random-openings": {"self_play": {"opening_moves": 0}},
    "best-moves": {"self_play": {"sampled_moves": 42}},
    "search-values": {"search_value_share": 0.0},
    "average": {"learn": {"average": 0.0}},
    "symmetries": {"learn": {"symmetries": False}},
    "growing-window": {"replay": {"initial_window": 1.0}},
}


def main(positions: list[Path], minutes: float = 2, only: tuple[str, ...] = tuple(WITHOUT)) -> None:
    """Prints a row of mistake rates, raw and at 64 simulations, for each trick left out.

    Args:
        positions: files of solved positions, as `label_positions.py` writes them.
        minutes: the budget of each run.
        only: the tricks to leave out, one in each run.
    """
    for trick in only:
        with tempfile.TemporaryDirectory() as folder:
            settings: dict[str, Any] = {"evaluation": {"every": 0}, "progress": False}
            settings |= WITHOUT[trick]
            # One iteration fills the compilation cache, so that every row starts equally warm.
            jz.train("connect-four", out=Path(folder, "warm"), minutes=1e-6, **settings)
            run = jz.train("connect-four", out=Path(folder, "run"), minutes=minutes, **settings)
            files = [jz.SolvedPositions.read(run.env, path) for path in positions]
            raw, searching = (
                statistics.mean(file.mistake_rate(run.agent(simulations)) for file in files)
                for simulations in (0, 64)
            )
            played = run.metrics[-1]["env_steps"]
        print(
            f"without {trick}: {raw:.2%} raw, {searching:.2%} at 64, {played:,} positions",
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)
