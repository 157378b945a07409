"""Trains Deep CFR on Leduc poker, and scores the exported policy with OpenSpiel's NashConv.

It needs `pip install open-spiel`.
"""

import json
from pathlib import Path

import pyspiel
import tyro
from open_spiel.python import policy

import jaxzero as jz

OPEN_SPIEL_GAMES = {"kuhn": "kuhn_poker", "leduc": "leduc_poker", "liars-dice": "liars_dice"}


def open_spiel_nash_conv(game: pyspiel.Game, table: dict[str, dict[str, float]]) -> float:
    """Returns the NashConv of a jaxzero policy table in OpenSpiel's poker games or Liar's Dice."""
    theirs = policy.TabularPolicy(game)
    names_in = dice_names if game.get_type().short_name == "liars_dice" else poker_names
    for state, row in zip(theirs.states, theirs.action_probability_array, strict=True):
        view, actions = names_in(game, state)
        row[:] = [table[view].get(action, 0) for action in actions]
    return pyspiel.nash_conv(game, policy.python_policy_to_pyspiel_policy(theirs))


def poker_names(game: pyspiel.Game, state: pyspiel.State) -> tuple[str, str]:
    """Returns jaxzero's names for an information state and the actions. They leave out suits."""
    letters, suits = ("fcr", 2) if game.num_distinct_actions() == 3 else ("pb", 1)
    history = state.full_history()
    cards, moves = "JQKA"[history[state.current_player()].action // suits], ""
    for move in history[game.num_players() :]:
        if move.player == pyspiel.PlayerId.CHANCE:
            cards, moves = cards + "JQK"[move.action // suits], moves + "/"
        else:
            moves += letters[move.action]
    return f"{cards}:{moves}", letters


def dice_names(game: pyspiel.Game, state: pyspiel.State) -> tuple[str, list[str]]:
    """Does the same for Liar's Dice with one die each."""
    faces, history = range(1, game.max_chance_outcomes() + 1), state.history()
    bids = [f"{count}x{face}" for count in (1, 2) for face in faces]
    made = ",".join(bids[bid] for bid in history[2:])
    return f"{history[state.current_player()] + 1}:{made}", [*bids, "liar"]


def main(
    preset: str = "deep-cfr-leduc",
    seed: int = 0,
    out: Path = Path("runs/leduc"),
    iterations: int | None = None,
) -> None:
    """Trains, exports the policy, and prints its NashConv.

    Args:
        preset: deep-cfr-leduc, deep-cfr-leduc-classic, deep-cfr-kuhn, ppo-kuhn-3 or ppo-liars-dice.
        seed: the random seed of the run.
        out: a new folder, for the run, its policy and its curves.
        iterations: a budget to use in place of the preset's own.
    """
    budget = {"iterations": iterations} if iterations else {}
    run = jz.train(preset, seed=seed, out=out, **budget)
    run.export(out / "policy.json")
    run.plot(out / "curves.png")
    table, lines = json.loads((out / "policy.json").read_text()), run.metrics
    name = OPEN_SPIEL_GAMES[run.env.name.partition("(")[0]]
    game = pyspiel.load_game(name, {"players": run.env.num_players})
    nash_conv = open_spiel_nash_conv(game, table)
    seconds = [sum(line[f"{phase}_seconds"] for line in lines) for phase in run.algorithm.phases]
    print(f"NashConv {nash_conv:.4f} after {len(lines)} iterations, {lines[-1]['seconds']:.0f} s")
    if run.algorithm.name == "deep-cfr":
        print(f"traversal took {seconds[0] / sum(seconds):.1%} of an iteration")


if __name__ == "__main__":
    tyro.cli(main)
