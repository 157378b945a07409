"""Measures how many visits a PUCT search inherits from the last one, and the time saved."""

import time
from pathlib import Path

import jax
import tyro

import jaxzero as jz


def main(
    run: Path, /, simulations: int = 200, lanes: tuple[int, ...] = (1, 8), moves: int = 120
) -> None:
    """Plays a run's network against itself, with root noise, with and without reuse.

    Args:
        run: a trained run's folder.
        simulations: the budget that the root is topped up to.
        lanes: the numbers of games to play in parallel. Each number gives a row.
        moves: the moves to play in each lane, including first moves, which inherit nothing.
    """
    trained = jz.load(run)
    if not isinstance(trained.config, jz.AlphaZeroConfig):
        raise SystemExit(f"{run} is a run of {trained.algorithm.name}; give an AlphaZero run")
    for count in lanes:
        seconds = {}
        for reuse in (False, True):
            config = trained.config.replace(
                search=jz.SearchConfig(policy="puct", simulations=simulations, reuse=reuse),
                self_play={"lanes": count, "moves": moves, "sampled_moves": 10}
                | {"opening_moves": 0, "random_share": 0, "fork_share": 0},
            )
            algorithm = jz.alphazero(trained.env, config)
            state = algorithm.with_params(
                jax.jit(algorithm.init)(jax.random.key(0)), trained.params
            )
            self_play = jax.jit(algorithm.self_play).lower(state).compile()
            start = time.perf_counter()
            _, metrics = jax.block_until_ready(self_play(state))
            seconds[reuse] = (time.perf_counter() - start) / moves
        print(
            f"{count} at once: {metrics['inherited_share']:.1%} of root visits inherited; "
            f"{1e3 * seconds[True]:.1f} ms a move, against {1e3 * seconds[False]:.1f}"
        )


if __name__ == "__main__":
    tyro.cli(main)
