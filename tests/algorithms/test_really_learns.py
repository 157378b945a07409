import os
import subprocess
import sys

import pytest

import jaxzero as jz
from benchmarks.solve_tic_tac_toe import solved_tic_tac_toe


@pytest.mark.slow
def test_the_tic_tac_toe_preset_learns_perfect_play(tmp_path):
    """With XLA's usual optimisations, and against OpenSpiel's solution of every position."""
    file, out = tmp_path / "solved.tsv", tmp_path / "run"
    file.write_text("".join(f"{moves}\t{each}\n" for moves, each in solved_tic_tac_toe().items()))
    arguments = ["train", "tic-tac-toe", "--evaluation.every", "0", "--out", out]
    subprocess.check_call(
        [sys.executable, "-m", "jaxzero", *arguments], env=os.environ | {"XLA_FLAGS": ""}
    )
    run = jz.load(out)
    solved = jz.SolvedPositions.read(run.env, file)
    assert len(solved) == 4520
    assert solved.mistake_rate(run.agent(0)) < 0.005
    assert solved.mistake_rate(run.agent(32)) == 0
