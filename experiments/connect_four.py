"""Trains Connect Four, plays the result against built-in opponents, and saves its curves."""

from pathlib import Path

import jax
import tyro

import jaxzero as jz

OPPONENTS = ["random", "minimax:4", "mcts:1000"]


def main(minutes: float = 10, seed: int = 0, positions: tuple[Path, ...] = ()) -> None:
    """Trains Connect Four, and measures the result.

    Args:
        minutes: the budget for training, compilation included.
        seed: the random seed for the weights and for self-play.
        positions: files of solved positions, as `benchmarks/label_positions.py` writes them.
    """
    run = jz.train("connect-four", minutes=minutes, seed=seed)
    run.plot(run.path / "curves.png")
    print(f"Saved the run in {run.path}, and its learning curves in {run.path / 'curves.png'}")

    agent = run.agent(simulations=64)
    for name in OPPONENTS:
        opponent = jz.make_agent(name, run.env)
        match = jz.play_match(run.env, agent, opponent, games=20, key=jax.random.key(seed))
        print(f"against {name}: {match.wins} wins, {match.draws} draws, {match.losses} losses")

    for path in positions:
        rate = jz.SolvedPositions.read(run.env, path).mistake_rate(run.agent(simulations=600))
        print(f"{path}: {rate:.1%} mistakes at 600 simulations")


if __name__ == "__main__":
    tyro.cli(main)
