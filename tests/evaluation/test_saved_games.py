"""A match's openings, its share of wins, and the games that it saves."""

import json
from pathlib import Path

import jax
import pytest
from scipy.stats import binomtest

import jaxzero as jz
from jaxzero.records.files import read_games
from jaxzero.records.replay import replay


@pytest.mark.parametrize(
    ("env", "opening"),
    [
        ("tic-tac-toe", 7),
        ("kuhn", 0),
        pytest.param("pig", 3, marks=pytest.mark.slow),
    ],  # Some long openings end a game, which restarts.
)
def test_saved_games_replay_to_their_results_and_saving_changes_none(call, env, opening):
    command = f"eval random --env {env} --games 6 --opening-moves {opening} --json"
    code, out, _ = call(f"{command} --save-games games.jsonl")
    assert code == 0
    if env == "kuhn":
        assert out == call(command)[1]
    returns = []
    for number, game in enumerate(read_games("games.jsonl")):
        states = replay(game)
        assert states[-1].terminated
        assert sum(state.rewards for state in states).tolist() == list(game.result)
        returns.append(game.result[number % 2])
    assert json.loads(out)["results"][0]["mean_return"] == pytest.approx(sum(returns) / 6)


def test_openings_keep_to_the_centre_and_are_played_from_both_sides(call):
    code, out, _ = call(
        "eval random --env 'gomoku(size=5)' --games 40 --opening-moves 2 --opening-region 3 "
        "--save-games games.jsonl --json"
    )
    assert code == 0
    openings = [game.actions[:2] for game in read_games("games.jsonl")]
    assert openings[::2] == openings[1::2]
    assert {cell for cells in openings for cell in cells} == {6, 7, 8, 11, 12, 13, 16, 17, 18}
    [result] = json.loads(out)["results"]
    assert result["win_share"] == result["wins"] / 40 < result["score"]
    expected = binomtest(result["wins"], 40).proportion_ci(method="wilson")
    assert result["win_interval"] == pytest.approx(tuple(expected))


def test_a_go_game_that_reaches_the_move_limit_is_no_win():
    def first_legal(params, key, timestep):  # This passes only when it must.
        return jz.Decision(
            timestep.legal.argmax(axis=1), timestep.legal * 1.0, timestep.moves * 0.0
        )

    agent, env = jz.memoryless_agent(first_legal), jz.make_env("go(size=2)")
    match = jz.play_match(env, agent, agent, 2, jax.random.key(0))
    assert (match.truncated, match.wins, match.win_share) == (2, 0, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--save-games old.jsonl", "already exists"),
        ("--save-games new.sgf", "ends in .jsonl"),
        ("--save-games old.jsonl/new.jsonl", "check the path"),
        ("--save-games new.jsonl --games 10001", "1 to 10,000 games"),
        ("--opening-region 1", "give opening_moves too"),
        ("--opening-moves 1 --opening-region 2", "no central 2x2 square"),
        ("--opening-moves 1 --opening-region 5", "no central 5x5 square"),
        ("--opening-moves 1 --opening-region 1 --env connect-four", "not the cells of a grid"),
    ],
)
def test_bad_options_are_refused_before_play(call, options, words):
    Path("old.jsonl").write_text("precious")
    env = "" if "--env" in options else "--env tic-tac-toe"
    code, out, err = call(f"eval random {env} {options}")
    assert (code, out) == (2, "")
    assert words in err
    assert [file.read_text() for file in Path().iterdir()] == ["precious"]
