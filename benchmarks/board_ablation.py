"""Measures what each trick in the Go preset gains, by leaving it out of a short run.

Each run then plays the run of the whole preset. Finished runs in `--out` are reused, so several
processes can share the rows with `--only`, once the row `nothing` exists.
"""

import math
import tempfile
from pathlib import Path
from typing import Any

import jax
import tyro

import jaxzero as jz

WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "seed": {"seed": 1},
    "growth": {"growth": {"sizes": []}},
    "ownership": {"network": {"ownership": False}},
    "score": {"search": {"score_share": 0.0}},
    "pooling": {"network": {"pooling": False}},
    "sharp-search": {"search": {"prior_temperature": 2.0, "value_scale": 0.2}},
    "small-search": {"search": {"simulations": 16, "considered_actions": 8}},
    "small-window": {"replay": {"capacity": 2**18}},
    "sensible-moves": {"search": {"sensible_moves": False}},
}


def main(
    out: Path = Path("runs/board-ablation"),
    minutes: float = 3,
    only: tuple[str, ...] = tuple(WITHOUT),
    games: int = 400,
    env: str = "go",
) -> None:
    """Prints how often the raw network beats the whole preset's, for each trick left out.

    Args:
        out: the folder for the runs.
        minutes: the budget of each run.
        only: the tricks to leave out, one in each run. `seed` only changes the seed.
        games: the games in each match, from four random opening moves played from both sides.
        env: the game.
    """

    def trained(trick: str) -> jz.Run:
        settings = {"env": env, "progress": False, "devices": 1, **WITHOUT[trick]}
        if not (out / trick).exists():
            with tempfile.TemporaryDirectory() as folder:  # This fills the compilation cache.
                jz.train("go-9x9", out=Path(folder, "warm"), minutes=1e-6, **settings)
        return jz.train("go-9x9", out=out / trick, minutes=minutes, resume=True, **settings)

    whole = trained("nothing")
    for trick in only:
        run = trained(trick)
        agents, key = (run.agent(0), whole.agent(0)), jax.random.key(0)
        score = jz.play_match(run.env, *agents, games, key, opening_moves=4).score
        bounded = min(max(score, 0.5 / games), 1 - 0.5 / games)
        gain = 400 * math.log10((1 - bounded) / bounded)
        played = run.metrics[-1]["env_steps"]
        print(f"without {trick}: {score:.1%}, {gain:+.0f} Elo, {played:,} positions", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
