"""Measures what MuZero's options gain on Connect Four, in runs of only 51,200 positions."""

import statistics
import tempfile
from pathlib import Path

import jax
import tyro

import jaxzero as jz

LEARN = {"batch": 256, "updates": 16, "return_steps": 3}
SHORT_RUN = {"iterations": 50, "self_play": {"lanes": 64}, "evaluation": {"every": 0}}
ROWS: dict[str, dict[str, float]] = {
    "neither": {},
    "reanalyse": {"reanalyse_share": 0.25},
    "consistency": {"consistency_weight": 2.0},
    "both": {"reanalyse_share": 0.25, "consistency_weight": 2.0},
}


def main(positions: list[Path], seeds: int = 3, only: tuple[str, ...] = tuple(ROWS)) -> None:
    """Prints, for each option, every seed's mistakes, wins against minimax:4 and learning time.

    Args:
        positions: files of solved positions, as `label_positions.py` writes them.
        seeds: the number of runs of each option.
        only: the options to measure.
    """
    env = jz.make_env("connect-four")
    files = [jz.SolvedPositions.read(env, path) for path in positions]
    opponent = jz.make_agent("minimax:4", env)
    for row in only:
        algorithm = jz.make_algorithm("muzero-connect-four", learn=LEARN | ROWS[row], **SHORT_RUN)
        untrained = algorithm.agent(None)
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                run = jz.train(algorithm, seed=seed, out=folder, progress=False)
                agent = untrained._replace(params=run.params)
                seconds = jz.curves(run)["learn_seconds"].mean.sum()
            mistakes = statistics.mean(file.mistake_rate(agent) for file in files)
            wins = jz.play_match(env, agent, opponent, 200, jax.random.key(seed)).wins
            print(
                f"{row}, seed {seed}: {mistakes:.1%} mistakes, {wins} wins in 200, {seconds:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
