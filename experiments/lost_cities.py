"""Trains Lost Cities from self-play alone, and then plays it against the bots and itself."""

from pathlib import Path

import jax
import tyro

import jaxzero as jz

BOTS = ("random", "discard-only", "heuristic")


def main(
    minutes: float = 10,
    seed: int = 0,
    games: int = 2000,
    env: str = "lost-cities",
    out: Path = Path("runs/lost-cities"),
    preset: str = "lost-cities",
) -> None:
    """Trains a preset, and prints a line for each opponent.

    Args:
        minutes: the budget for training, compilation included.
        seed: the random seed of the run.
        games: the number of games against each opponent, played in pairs with the same deal.
        env: lost-cities or lost-cities-small.
        out: a new folder, for the run and its curves.
        preset: lost-cities, or the weaker deep-cfr-lost-cities, whose agent samples its moves.
    """
    run = jz.train(preset, env=env, minutes=minutes, seed=seed, out=out)
    run.plot(out / "curves.png")
    opponents = {name: jz.make_agent(name, run.env) for name in BOTS} | {"itself": run.agent()}
    matches = jz.play_matches(run.env, run.agent(), [*opponents.values()], games, jax.random.key(1))
    for name, match in zip(opponents, matches, strict=True):
        low, high = match.return_interval
        print(
            f"{name}: {match.mean_return:+.1f} points ({low:+.1f} to {high:+.1f}), "
            f"{match.statistics['expeditions']:.2f} expeditions, {match.truncated} hit the limit"
        )


if __name__ == "__main__":
    tyro.cli(main)
