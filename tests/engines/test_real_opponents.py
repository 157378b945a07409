"""Short matches against Debian's engines, which also check every move that they are sent."""

import json

import pytest

from jaxzero.records.files import read_games
from tests.engines.mocks import require_program

pytestmark = pytest.mark.slow


def play(call, env, engine, options, agent="random"):
    require_program(engine.partition(":")[2].split()[0])
    code, out, err = call(f"eval '{agent}' --env '{env}' --opponent '{engine}' {options} --json")
    assert code == 0, err
    return json.loads(out)["results"][0]


def test_gnu_go(call):
    engine = "gtp:gnugo --mode gtp --level 0 --chinese-rules --capture-all-dead --seed 1"
    options = "--games 2 --opening-moves 2 --opening-region 3"
    assert play(call, "go(size=5, komi=0.5)", engine, options)["losses"] == 2


def test_rhino_with_forced_passes_on_both_sides(call):
    engine = "gtp:gtp-rhino -m 1 -e 1 -w 1 -b 0"
    options = "--games 12 --opening-moves 6 --engine.games 2 --save-games games.jsonl"
    assert play(call, "othello", engine, options, agent=engine)["score"] == 0.5
    assert any(64 in game.actions for game in read_games("games.jsonl"))


def test_fairy_stockfish_at_gardner_chess(call):
    options = "--games 2 --opening-moves 2 --save-games games.pgn"
    assert play(call, "pgx:gardner_chess", "uci:fairy-stockfish depth=2", options)["losses"] == 2
    assert [tuple(game.result) for game in read_games("games.pgn")] == [(-1, 1), (1, -1)]


def test_stockfish_plays_chess_and_not_gardner_chess(call):
    assert play(call, "pgx:chess", "uci:stockfish depth=4 Hash=1", "--games 2")["losses"] == 2
    code, _, err = call("eval random --env pgx:gardner_chess --opponent uci:stockfish")
    assert code == 2
    assert "has no UCI_Variant gardner" in err
