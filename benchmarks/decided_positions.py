"""Counts how often a Connect Four agent misses a win in one, or allows one needlessly.

    python benchmarks/decided_positions.py connect-four --simulations 64

The positions come from random games, and bitbully solves them (`pip install bitbully`).
"""

from collections.abc import Callable, Iterator
from itertools import islice

import bitbully
import numpy as np
import tyro

import jaxzero as jz
from jaxzero.evaluation.analysis import analyse
from jaxzero.evaluation.positions import Position

MIN_MOVES = 12
"""Positions with fewer moves than this take the solver too long."""
Case = tuple[str, set[int]]
"""A position's moves, and the columns that are right in it, counted from 0."""


def main(
    agent: tyro.conf.Positional[str],
    simulations: int | None = None,
    count: int = 1000,
    seed: int = 0,
) -> None:
    """Prints the mistakes in `count` positions of each kind.

    Args:
        agent: any agent that `jaxzero eval` takes.
        simulations: the search budget of a trained agent. The default is that of its config.
        count: the number of positions of each kind.
        seed: the random seed for the games that the positions come from.
    """
    env = jz.make_env("connect-four")
    player = jz.make_agent(agent, env, simulations)
    kinds = {"wins in one passed over": winning_moves, "wins in one allowed": delaying_moves}
    for kind, right_moves in kinds.items():
        cases = list(islice(random_cases(right_moves, seed), count))
        answers = analyse(env, player, [Position(moves) for moves, _ in cases])
        wrong = [
            moves
            for (moves, right), (_, best, *_) in zip(cases, answers, strict=True)
            if int(best) - 1 not in right
        ]
        print(f"{kind}: {len(wrong)} in {count}", *wrong[:3], flush=True)


def random_cases(right_moves: Callable[[bitbully.Board], set[int]], seed: int) -> Iterator[Case]:
    """Yields at most one position from each random game, with both right and wrong moves."""
    rng = np.random.default_rng(seed)
    while True:
        board, moves = bitbully.Board(), ""
        for _ in range(rng.integers(MIN_MOVES, 38)):
            if going_on := [x for x in board.legal_moves() if x not in winning_moves(board)]:
                board.play(column := int(rng.choice(going_on)))
                moves += str(column + 1)
        if 0 < len(right := right_moves(board)) < len(board.legal_moves()):
            yield moves, right


def winning_moves(board: bitbully.Board) -> set[int]:
    return {column for column in board.legal_moves() if board.play_on_copy(column).has_win()}


def delaying_moves(board: bitbully.Board) -> set[int]:
    """Returns the moves of a lost position after which the other player cannot win at once."""
    if winning_moves(board):
        return set()
    safe = {x for x in board.legal_moves() if not winning_moves(board.play_on_copy(x))}
    return safe if 0 < len(safe) < len(board.legal_moves()) and SOLVER.mtdf(board) < 0 else set()


SOLVER = bitbully.BitBully()

if __name__ == "__main__":
    tyro.cli(main)
