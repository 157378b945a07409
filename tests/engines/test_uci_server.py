import re
import threading

import pytest

from jaxzero.engines.server.uci_search import Go
from jaxzero.errors import UserError
from tests.engines.serving import (
    FakeTime,
    first_move_agent,
    piped,
    running,
    served,
    think_for_all_the_time_given,
)

GARDNER = "pgx:gardner_chess"
MATE_IN_ONE = "position fen k4/5/1K3/5/4R w - - 0 1"


def test_the_handshake_lists_the_options_and_thinks_about_nothing():
    asked = []
    agent = served(GARDNER, first_move_agent(on_move=lambda: asked.append(1)), simulations=50)
    name, author, *options, last = piped(agent, "\n joho\tuci \r\nquit\nuci\n").splitlines()
    assert (name[:15], author[:9], last, asked) == ("id name jaxzero", "id author", "uciok", [])
    assert "option name UCI_Variant type combo default gardner var gardner" in options
    assert "option name Simulations type spin default 50 min 0 max 20000" in options


@pytest.mark.parametrize(
    "command",
    [
        "fly \ufffd",
        "setoption",
        "setoption name Hash value 16",
        "setoption name MultiPV value 0",
        "setoption name UCI_Variant value chess",
        "position",
        "position fen 8/8 w",
        "position startpos moves a2a3 a2a3",
    ],
)
def test_bad_input_is_reported_and_a_bad_position_has_no_move(command):
    lines = piped(served(GARDNER), f"{command}\ngo\n").splitlines()
    assert lines[0].startswith("info string ")
    assert (lines[-1] == "bestmove 0000") == command.startswith("position")


def test_piped_searches_are_all_answered_with_their_scores():
    commands = [
        *("stop", "ponderhit", "debug on", "ucinewgame", "go nodes 5 searchmoves b2b3"),
        *(MATE_IN_ONE, "go searchmoves e1e5 depth 2", f"{MATE_IN_ONE} moves e1e5", "go"),
        *("position fen k4/2Q2/1K3/5/5 b - - 0 1", "go infinite"),
    ]
    lines = piped(served(GARDNER, first_move_agent(0.5)), "\n".join(commands)).splitlines()
    work = r"nodes \d+ nps \d+ time \d+"
    assert re.fullmatch(f"info depth 1 seldepth 1 multipv 1 score cp 191 {work} pv b2b3", lines[0])
    assert re.search(f"score mate 1 {work} pv e1e5", lines[2])
    assert [lines[1], *lines[3:]] == [
        *("bestmove b2b3", "bestmove e1e5", "info depth 0 score mate 0", "bestmove 0000"),
        *("info depth 0 score cp 0", "bestmove 0000"),
    ]


def test_it_plays_on_past_repetition_fifty_moves_and_the_move_limit():
    games = [
        "startpos moves " + "b1c3 b5a3 c3b1 a3b5 " * 70,
        "fen k4/5/5/5/4K w - - 120 300 moves e1e2",
    ]
    with running(served(GARDNER)) as engine:
        for position in games:
            *_, info, best = lines = engine.uci(f"position {position}", "go")
            assert "info string" not in "".join(lines)
            assert info.endswith(f" pv {best.split()[1]}")
        assert best.split()[1] in ("a5a4", "a5b4", "a5b5")
        lines = engine.uci("setoption name multipv value 2", "go")
        assert [line.split()[6] for line in lines[:-1]] == ["1", "2"]


@pytest.mark.parametrize(("go", "release"), [("infinite", "stop"), ("ponder wtime 9", "ponderhit")])
def test_isready_is_answered_during_a_search_which_holds_its_move_back(go, release):
    may_finish = threading.Event()
    with running(served(GARDNER, first_move_agent(on_move=may_finish.wait))) as engine:
        assert engine.uci(f"go {go}", "isready", until="readyok") == ["readyok"]
        may_finish.set()
        engine.uci(until="info depth")
        assert engine.uci("isready", until="readyok") == ["readyok"]
        assert engine.uci(release) == ["bestmove a2a3"]


def test_an_agents_fault_is_reported_and_the_engine_goes_on():
    def fail():
        raise UserError("the bot\nbroke")

    text = piped(served(GARDNER, first_move_agent(on_move=fail)), "isready\ngo\n")
    assert text == "info string the bot broke\nreadyok\ninfo string the bot broke\nbestmove 0000\n"


@pytest.mark.parametrize(("start", "increment", "session"), [(20, 0, 0), (1, 1, 0), (10, 0, 10)])
def test_a_long_game_uses_its_time_and_never_runs_out(monkeypatch, start, increment, session):
    think_for_all_the_time_given(monkeypatch, now := FakeTime())
    left = start
    with running(served(GARDNER), now) as engine:
        engine.uci("position startpos moves a2a3", "isready", until="readyok")
        for move in range(100):
            clock = f"wtime 9000000 btime {int(1000 * left)} winc 9000 binc {1000 * increment}"
            to_go = session - move % session if session else 0
            began = now()
            engine.uci(f"go {clock} movestogo {to_go}")
            left -= now() - began + 0.01
            assert left > 0
            left += increment + start * (to_go == 1)
    assert now() > 2 * left


def test_the_arguments_of_go_become_limits():
    go = Go.parse(
        [
            "junk",
            "depth",
            "3",
            "nodes",
            "100",
            "junk",
            "movetime",
            "1000",
            "wtime",
            "-5",
            "btime",
            "x",
        ]
    )
    assert go.simulations == 32
    assert (go.allowance(0, margin=0.1).target, go.allowance(1, margin=0.1).target) == (0, 0.9)
    assert go.faults == ["btime needs a whole number, and is ignored"]
    assert Go.parse(["depth", "9" * 19]).simulations == 20_000
    assert (Go.parse([]).simulations, Go.parse([]).allowance(0, 0.1)) == (None, None)
