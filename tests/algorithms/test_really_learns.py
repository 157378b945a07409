import json
import os
import subprocess
import sys

from experiments.solve_tic_tac_toe import solved_tic_tac_toe


def jaxzero(*arguments):
    """Runs a command as a user would, with XLA's usual optimisations."""
    command = [sys.executable, "-m", "jaxzero", *map(str, arguments), "--json"]
    environment = os.environ | {"XLA_FLAGS": ""}
    return json.loads(subprocess.check_output(command, env=environment))


def test_the_tic_tac_toe_preset_learns_perfect_play(tmp_path):
    """Against OpenSpiel's solution of every position."""
    solved, run = tmp_path / "solved.tsv", tmp_path / "run"
    solved.write_text("".join(f"{moves}\t{each}\n" for moves, each in solved_tic_tac_toe().items()))
    assert jaxzero("train", "tic-tac-toe", "--out", run)["finished"]
    [raw], [searching] = (
        jaxzero("eval", run, "--positions", solved, "--simulations", simulations)["positions"]
        for simulations in (0, 32)
    )
    assert raw["count"] == 4520
    assert raw["mistake_rate"] < 0.005
    assert searching["mistake_rate"] == 0
