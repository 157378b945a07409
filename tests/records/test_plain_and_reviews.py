"""The plain format, and the marks that `analyse` gives to a record's moves."""

import json

import jax.numpy as jnp
import pytest

import jaxzero as jz
from jaxzero.records.replay import is_replayable

TIC_TAC_TOE, PIG = jz.make_env("tic-tac-toe"), jz.make_env("pig")
# After 5, an edge loses. The first player's 8 then gives up the win, and the second's 4 the draw.
GAME = {"env": "tic-tac-toe", "moves": list("52841"), "comments": {"2": "Mine."}, "site": "home"}
ANALYSE = "analyse minimax:9 --env tic-tac-toe"


def test_a_record_with_dice_is_written_by_name_and_read_back(tmp_path):
    record = jz.GameRecord(PIG, (0, 3, 1, 0, 0), None, ("é", "b"), (1, -1), "time", {2: "A\nB"})
    jz.write_games(path := tmp_path / "pig.jsonl", [record] * 2)
    assert json.loads(path.read_text().split("\n")[0])["moves"] == list("r4hr1")
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    for read in jz.read_games(path):
        assert vars(read) == vars(record) | {"original": {}}


def test_a_game_with_a_random_start_is_kept_but_not_reviewed(tmp_path):
    env = jz.make_env("cartpole")
    assert is_replayable(PIG)
    jz.write_games(path := tmp_path / "cartpole.jsonl", [jz.GameRecord(env, [0, 1])])
    [record] = jz.read_games(path)
    assert record.actions == (0, 1)
    with pytest.raises(jz.UserError, match="moves alone do not fix"):
        jz.review_game(jz.Agent(None), record)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"moves": ["5", "5"]}, r"line 1: move 2 \(5\) is illegal"),
        ({"moves": ["5", "x"]}, "move 2 is an unknown move 'x'"),
        ({"moves": list("142536")}, "follows the end"),
        ({"moves": "52"}, "as a list"),
        ({"comments": {"9": "late"}}, "number of its move"),
        ({"result": [1]}, "list of 2 numbers"),
        ({"env": "mine.py:Game"}, "not a built-in game"),
    ],
)
def test_a_bad_line_is_refused(tmp_path, change, message):
    (path := tmp_path / "bad.jsonl").write_text(json.dumps(GAME | change))
    with pytest.raises(jz.UserError, match=message):
        jz.read_games(path)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (jz.GameRecord(TIC_TAC_TOE, [4, -1]), "move 2 of the record is illegal"),
        (jz.GameRecord(TIC_TAC_TOE, [4, 4]), "move 2 of the record is illegal"),
        (jz.GameRecord(jz.make_env("cartpole"), [2]), "a move that cartpole lacks"),
        (jz.GameRecord(TIC_TAC_TOE, [4], players=["a"]), "players must have an entry for each"),
        (jz.GameRecord(TIC_TAC_TOE, [4], comments={2: "late"}), "has a comment at 2"),
        (jz.GameRecord("tic-tac-toe", [4]), "env is a str"),
    ],
)
def test_a_bad_record_leaves_the_file_as_it_was(tmp_path, record, message):
    (path := tmp_path / "games.jsonl").write_text(json.dumps(GAME))
    with pytest.raises(jz.UserError, match=message):
        jz.write_games(path, [record])
    assert json.loads(path.read_text()) == GAME


def test_games_may_come_from_a_generator_and_go_on_after_two_passes(tmp_path):
    record = jz.GameRecord(jz.make_env("go(size=5)"), (12, 25, 25, 6))
    jz.write_games(path := tmp_path / "go.jsonl", (record for _ in range(2)))
    assert [each.actions for each in jz.read_games(path)] == [record.actions] * 2


def test_a_move_before_dice_is_worth_their_mean():
    def always_hold(params, key, now):
        hold = jnp.ones_like(now.player)
        return jz.Decision(hold, jnp.eye(2)[hold], jnp.full(len(hold), 0.6))

    # Each position is worth 0.6 to its player, and one roll in six passes the turn.
    review = jz.review_game(jz.memoryless_agent(always_hold), jz.GameRecord(PIG, [0, 3, 0, 0]))
    assert [move.number for move in review.moves] == [1, 3]
    for move in review.moves:
        assert (move.value, move.best_value, move.loss) == pytest.approx((0.4, -0.6, 0))


def test_analyse_marks_the_moves_that_change_the_result(call, tmp_path):
    text = json.dumps(GAME | {"moves": ["5"], "comments": {}}) + "\n" + json.dumps(GAME)
    (path := tmp_path / "games.jsonl").write_text(text)
    code, out, _ = call(f"{ANALYSE} games.jsonl --game 2 --json --out marked.jsonl")
    rows = list(map(json.loads, out.splitlines()))
    assert (code, path.read_text()) == (0, text)
    assert [row["value"] for row in rows[:3]] == [0, -1, 0]
    assert [row["mark"] for row in rows[:3]] == ["", "blunder", "blunder"]
    marked = json.loads((tmp_path / "marked.jsonl").read_text())
    assert marked["comments"]["2"].startswith("Mine.\nBlunder: 2 is worth -1.00, and ")
    assert marked["site"] == "home"

    for _ in range(2):
        code, out, _ = call(f"{ANALYSE} --record games.jsonl --out games.jsonl --overwrite")
        assert "Game 2 of 2" in out
        assert json.loads(path.read_text().splitlines()[1]) == marked


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (ANALYSE, "give one thing"),
        (f"{ANALYSE} games.jsonl --game 3", "from 1 to 2"),
        (f"{ANALYSE} games.jsonl --out games.jsonl", "already exists"),
        (f"{ANALYSE} games.jsonl --game 1 --out games.jsonl --overwrite", "lose its other games"),
        (f"{ANALYSE} games.pgn", "cannot hold games of tic-tac-toe"),
        (f"{ANALYSE} --fen 8/8", "not of tic-tac-toe"),
        ("analyse minimax:1 --env connect-four games.jsonl", "tic-tac-toe, not of connect-four"),
        ("analyse random --env tic-tac-toe games.jsonl", "does not estimate"),
    ],
)
def test_analyse_refuses(call, tmp_path, command, message):
    (path := tmp_path / "games.jsonl").write_text(text := (json.dumps(GAME) + "\n") * 2)
    code, out, error = call(command)
    assert (code, out, path.read_text()) == (2, "", text)
    assert message in error
