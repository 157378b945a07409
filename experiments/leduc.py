"""Trains Deep CFR on Leduc poker, and scores the exported policy with OpenSpiel's NashConv.

It needs `pip install open-spiel`.
"""

import json
from pathlib import Path

import pyspiel
import tyro
from open_spiel.python import policy

import jaxzero as jz


def open_spiel_nash_conv(game: pyspiel.Game, table: dict[str, dict[str, float]]) -> float:
    """Returns the NashConv of a jaxzero policy table in OpenSpiel's Kuhn or Leduc poker.

    OpenSpiel's Leduc has two suits, which jaxzero's names for information states leave out.
    """
    theirs, leduc = policy.TabularPolicy(game), game.num_distinct_actions() == 3
    letters, suits = ("fcr", 2) if leduc else ("pb", 1)
    for state, row in zip(theirs.states, theirs.action_probability_array, strict=True):
        history = state.full_history()
        cards, moves = "JQK"[history[state.current_player()].action // suits], ""
        for move in history[2:]:
            if move.player == pyspiel.PlayerId.CHANCE:
                cards, moves = cards + "JQK"[move.action // suits], moves + "/"
            else:
                moves += letters[move.action]
        row[:] = [table[f"{cards}:{moves}"].get(letter, 0) for letter in letters]
    return pyspiel.nash_conv(game, policy.python_policy_to_pyspiel_policy(theirs))


def main(
    preset: str = "deep-cfr-leduc",
    seed: int = 0,
    out: Path = Path("runs/leduc"),
    iterations: int | None = None,
) -> None:
    """Trains, exports the policy, and prints its NashConv.

    Args:
        preset: deep-cfr-leduc, deep-cfr-leduc-classic or deep-cfr-kuhn.
        seed: the random seed of the run.
        out: a new folder, for the run, its policy and its curves.
        iterations: a budget to use in place of the preset's own.
    """
    budget = {"iterations": iterations} if iterations else {}
    run = jz.train(preset, seed=seed, out=out, **budget)
    run.export(out / "policy.json")
    run.plot(out / "curves.png")
    table, lines = json.loads((out / "policy.json").read_text()), run.metrics
    nash_conv = open_spiel_nash_conv(pyspiel.load_game(f"{run.env.name}_poker"), table)
    seconds = [sum(line[f"{phase}_seconds"] for line in lines) for phase in run.algorithm.phases]
    print(
        f"NashConv {nash_conv:.4f} after {len(lines)} iterations and {lines[-1]['seconds']:.0f} s; "
        f"traversal took {seconds[0] / sum(seconds):.1%} of an iteration"
    )


if __name__ == "__main__":
    tyro.cli(main)
