import re

import numpy as np
import pyspiel
import pytest

from jaxzero.engines.server import handicaps
from tests.engines.serving import (
    FakeTime,
    first_move_agent,
    game,
    piped,
    running,
    served,
    think_for_all_the_time_given,
)

GO = "go(size=5)"
KO = "b B5, w C5, b A4, w D4, b B3, w C3, b C4, w B4"
WALLS = "b B1, b B2, b B3, b B4, b B5, b C1, b C2, b C3, b C4, b C5, b A3, w E2"


def answers(commands, env=GO, **settings):
    """Returns the response to each of some commands, which are separated by semicolons."""
    text = piped(served(env, **settings), commands.replace(";", "\n") + "\n")
    assert text.endswith("\n\n")
    return [response.rstrip() for response in text.split("\n\n")[:-1]]


def plays(moves):
    return ";".join(f"play {move}" for move in moves.split(","))


def test_lines_are_preprocessed_and_answered_as_gtp_specifies():
    text = (
        "# a comment\n\n \t \r\n7\tna\x01m\re # another\r\nNAME\n12\n003 protocol_version\n"
        "known_command play\nknown_command fly\n\ufffd\n9 play BLACK a1\nquit now\n1 quit\nname\n"
    )
    assert piped(served(GO), text) == (
        "=7 jaxzero\n\n? unknown command\n\n?12 unknown command\n\n=003 2\n\n= true\n\n= false\n\n"
        "? unknown command\n\n=9 \n\n? syntax error\n\n=1 \n\n"
    )
    assert piped(served(GO), "name") == "= jaxzero\n\n"


@pytest.mark.parametrize(
    ("error", "commands"),
    [
        ("syntax error", "play;play b;play red A1;play b I1;play b A0;play b A1 A2;genmove x"),
        ("syntax error", "boardsize;boardsize -5;boardsize \u0665;boardsize 2147483648"),
        ("syntax error", "komi;komi nan;komi 1e999;komi six;final_status_list ill;lz-analyze x"),
        ("syntax error", "time_settings 1 2;time_left b x 0;kgs-time_settings sand;loadsgf a b"),
        ("illegal move", "play b F1;play b A6;play w Z25"),
        ("unacceptable size", "boardsize 0;boardsize 1;boardsize 26;boardsize 5 6"),
        ("cannot undo", "undo"),
        ("invalid number of stones", "fixed_handicap 2;place_free_handicap 1"),
        ("invalid number of stones", "place_free_handicap 25"),
        ("bad vertex list", "set_free_handicap A1;set_free_handicap A1 a1;set_free_handicap A1 F9"),
        ("bad vertex list", "set_free_handicap;set_free_handicap A1 B1 pass"),
        ("cannot load file", "loadsgf missing.sgf;loadsgf ."),
    ],
)  # fmt: skip
def test_errors_have_their_specified_texts_and_change_nothing(error, commands):
    before, *errors, after = answers(f"showboard;{commands};showboard")
    assert errors == [f"? {error}"] * len(commands.split(";"))
    assert before == after


def test_only_simple_ko_suicide_and_taken_points_are_illegal():
    tries = "play b C4;play b B4;play b E1;undo;play b C4;play w E5;play b C4;play w B4;play b C4"
    results = answers(f"{plays(KO)};{tries}")[8:]
    refused = [place for place, result in enumerate(results) if result == "? illegal move"]
    assert refused == [0, 1, 4, 7, 8]
    # Two passes lift the ban, so this repeats a position for longer than the game's move limit.
    cycle = "b pass, w pass, b C4, w pass, b pass, w B4"
    assert set(answers(";".join([plays(KO), *[plays(cycle)] * 20]))) == {"="}
    assert answers(plays("b A2, b B1, w A1"))[-1] == "? illegal move"


@pytest.mark.parametrize(
    ("env", "moves", "rows", "score"),
    [
        (GO, "w A5, w B5, b C5, b D5", "OOXX.", None),
        ("gomoku(size=5)", "w A5, w B5, b A1, w C5, w D5, w E5", "OOOOO", "W+"),
        ("hex(size=3)", "w b1, b a1, b a2, b a3", "XO.", "B+"),
        ("othello(size=4)", "w c1, w a3", "..O.", None),
    ],
)
def test_either_colour_may_play_at_any_time(env, moves, rows, score):
    *played, board, result, _, last = answers(
        f"{plays(moves)};showboard;final_score;genmove b;genmove b", env
    )
    assert set(played) == {"="}
    assert "".join(board.splitlines()[2].split()[1:]) == rows
    assert last.startswith("= ")
    if score:
        assert (result, last) == (f"= {score}", "= pass")


@pytest.mark.parametrize("sends_passes", [True, False])
def test_othello_takes_forced_passes_sent_or_left_out(sends_passes):
    rng, moves = np.random.default_rng(0), []
    while "pass" not in "".join(moves):
        state, moves = pyspiel.load_game("othello").new_initial_state(), []
        while not state.is_terminal():
            action = rng.choice(state.legal_actions())
            moves.append(f"{'bw'[state.current_player()]} {state.action_to_string(action)}")
            state.apply_action(action)
    sent = [move for move in moves if sends_passes or "pass" not in move]
    early, unscored, *played, score = answers(
        f"play b pass;final_score;{plays(','.join(sent))};final_score", "othello"
    )
    cells = "".join(str(state).splitlines()[2:10])
    lead = cells.count("x") - cells.count("o")
    assert (early, unscored, set(played)) == ("? illegal move", "? cannot score", {"="})
    assert score == f"= {'B' if lead > 0 else 'W'}+{abs(lead)}"


def test_fixed_handicaps_are_those_in_the_specification():
    corners = "D4 Q16 D16 Q4"
    table = ["D4 Q16", "D4 Q16 D16", corners, f"{corners} K10", f"{corners} D10 Q10"]
    table += [f"{table[4]} K10", f"{table[4]} K4 K16", f"{table[4]} K4 K16 K10"]
    names = game("go(size=19)").action_names
    for count, vertices in enumerate(table, 2):
        assert [names[point] for point in handicaps.fixed_handicap(19, count)] == vertices.split()
    assert [handicaps.most_fixed_stones(size) for size in (6, 7, 8, 9, 12)] == [0, 4, 4, 9, 4]
    assert len(set(handicaps.free_handicap(9, 80))) == 80


def test_handicap_stones_need_an_empty_board_and_cannot_be_undone():
    placed, again, undo, side, _, given, board = answers(
        "place_free_handicap 3;set_free_handicap A1 B1;undo;gogui-rules_side_to_move;clear_board;"
        "set_free_handicap a5 E5;gogui-rules_board"
    )
    assert len(set(placed.split()[1:])) == 3
    assert (again, undo, side, given) == ("? board not empty", "? cannot undo", "= white", "=")
    assert board.startswith("= X . . . X\n. .")


def test_dead_stones_are_listed_scored_and_captured_before_a_cleanup_passes():
    with running(served(GO)) as engine:
        for move in f"{WALLS}, b pass, w pass".split(","):
            engine.gtp(f"play {move}")
        assert engine.gtp("final_status_list dead") == "E2"
        assert len(engine.gtp("final_status_list alive").split()) == 11
        assert engine.gtp("final_score") == "B+17.5"
        engine.gtp("komi 7.25")
        assert engine.gtp("final_score") == "B+17.75"
        while engine.gtp("final_status_list dead"):
            assert engine.gtp("kgs-genmove_cleanup b") != "pass"


def test_the_agent_is_made_again_for_each_size_and_komi():
    asked = []

    def agent_for(env):
        asked.append((env.size, env.komi))
        return first_move_agent()

    agent = served(GO)._replace(agent_for=agent_for)
    text = piped(agent, "play b A1\nkomi -3.2\nshowboard\nboardsize 3\nkomi 1e9\nshowboard\n")
    assert asked == [(5, 7.5), (5, -3.5), (3, -3.5), (3, 999.5)]
    assert " 1 X . . . .\n" in text
    assert text.endswith("= \n   A B C\n 3 . . .\n 2 . . .\n 1 . . .\n\n")


def test_loadsgf_stops_before_a_move_and_keeps_the_history(tmp_path):
    first, illegal = "(;GM[1]SZ[5]KM[7.5];B[aa];W[ba];B[ca];W[da])", "(;B[aa];W[aa])"
    (file := tmp_path / "game.sgf").write_text(first + illegal)
    (other := tmp_path / "hex.sgf").write_text("(;GM[11]SZ[3])")
    show = "gogui-rules_board"
    results = answers(f"loadsgf {file};{show};loadsgf {file} 3;{show};undo;loadsgf {other};{show}")
    assert [results[place][2:9] for place in (1, 3, 6)] == ["X O X O", "X O . .", "X . . ."]
    assert results[5] == "? cannot load file"


def test_it_resigns_only_when_asked_to_and_reg_genmove_plays_nothing():
    losing, commands = first_move_agent(-0.99), "reg_genmove b;genmove b;genmove b;undo"
    assert answers(commands, agent=losing) == ["= A5", "= A5", "= B5", "="]
    assert answers(commands, agent=losing, resign_below=0.001)[1] == "= A5"
    assert answers(commands, agent=losing, resign_below=0.01)[2:] == ["= resign", "? cannot undo"]


def test_analysis_streams_until_the_next_command():
    line = "info move {0} visits 0 winrate 7500 prior 10000 order 0 pv {0}"
    with running(served(GO, first_move_agent(0.5))) as engine:
        engine.send("4 lz-analyze w 10 avoid w a5,pass 1")
        assert engine.until(lambda text: "info" in text) == ["=4", line.format("B5")]
        assert engine.lines.empty()
        engine.send("name")
        assert engine.until(lambda text: "jaxzero" in text) == ["", "= jaxzero"]
        engine.until(lambda text: not text)
        assert engine.gtp("lz-genmove_analyze b 50") == line.format("A5") + "\nplay A5"
        assert engine.gtp("jaxzero-win_chances") == "B5 75"
        for entry in engine.gtp("gogui-analyze_commands").splitlines():
            engine.gtp(re.fullmatch("[a-z]+/[A-Za-z ]+/(.+)", entry)[1])


@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.parametrize(
    ("settings", "main", "period", "stones"),
    [
        ("time_settings 30 0 0", 30, 0, 0),
        ("time_settings 5 10 4", 5, 10, 4),
        ("time_settings 0 1 1", 0, 1, 1),
        ("kgs-time_settings byoyomi 5 2 3", 5, 2, 1),
    ],
)
def test_a_long_game_uses_its_time_and_never_runs_out(
    monkeypatch, settings, main, period, stones, reports
):
    think_for_all_the_time_given(monkeypatch, now := FakeTime())
    left, to_play = main, 0
    with running(served(GO), now) as engine:
        engine.gtp(settings)
        for _ in range(60):
            if reports:
                count = 3 if to_play and "kgs" in settings else to_play
                engine.gtp(f"time_left b {int(left)} {count}")
            began = now()
            engine.gtp("genmove b")
            left -= now() - began + 0.02  # The controller adds a delay of its own.
            if left < 0 and not to_play:
                left, to_play = left + period, stones
            assert left > 0
            left, to_play = (period, stones) if to_play == 1 else (left, max(to_play - 1, 0))
    assert now() > 0.5 * (main + 50 * period / max(stones, 1))


def test_limits_on_a_move_reach_the_search_and_compilation_comes_first(monkeypatch):
    calls = think_for_all_the_time_given(monkeypatch, now := FakeTime())
    with running(served(GO, simulations=9, seconds=2), now) as engine:
        engine.gtp("name")
        assert not calls
        engine.gtp("time_settings 0 1 0")
        calls.clear()
        engine.gtp("time_left b 0 0")
        engine.gtp("genmove b")
    assert [(call["simulations"], call["seconds"]) for call in calls] == [(9, 1.9)]


def test_a_slow_bot_is_passed_over_when_the_clock_cannot_afford_it():
    now = FakeTime()
    bot = first_move_agent(on_move=lambda: setattr(now, "seconds", now() + 1))
    with running(served(GO, bot), now) as engine:
        engine.gtp("time_settings 30 0 0")
        began = now()
        moves = [engine.gtp("genmove b") for _ in range(50)]
    assert moves[:3] == ["A5", "B5", "C5"]
    assert 10 < now() - began < 30
