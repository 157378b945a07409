"""Solves every move of Connect Four positions, for `jaxzero eval --positions`.

It reads the moves in the first column, as in the test sets (Test_L1_R1 to Test_L3_R1) that Pascal
Pons published with his solver. It needs `pip install bitbully`, which is under the AGPL; jaxzero
itself never imports it.
"""

import sys
from pathlib import Path

import bitbully
import tyro

import jaxzero as jz
from jaxzero.evaluation.positions import read_positions, timesteps


def results(solver: bitbully.BitBully, moves: str) -> str:
    """Returns `W`, `D` or `L` for each column under perfect play, and `x` for a full one."""
    board = bitbully.Board([int(move) - 1 for move in moves.replace("-", "")])
    scores = solver.score_all_moves(board)
    letters = {column: "W" if s > 0 else "L" if s < 0 else "D" for column, s in scores.items()}
    return "".join(letters.get(column, "x") for column in range(7))


def main(files: list[Path], /, out: Path, count: int = 500) -> None:
    """Writes OUT/NAME.tsv for each file.

    Args:
        files: files of positions, whose moves are the columns 1 to 7.
        out: the folder for the solved files.
        count: how many of each file's first positions to solve.
    """
    env, solver = jz.make_env("connect-four"), bitbully.BitBully(opening_book="12-ply-dist")
    for file in files:
        positions, target = read_positions(env, file)[:count], out / f"{file.stem}.tsv"
        if target.exists():
            raise jz.UserError(f"{target} exists; choose another --out")
        list(timesteps(env, positions))  # Refuses a bad line.
        lines = [f"{moves or '-'}\t{results(solver, moves)}\n" for moves, *_ in positions]
        out.mkdir(parents=True, exist_ok=True)
        target.write_text("".join(lines), encoding="utf-8")
        print(f"{target}: {len(lines)} positions")


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except jz.UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
