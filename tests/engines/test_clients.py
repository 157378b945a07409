"""Matches, tournaments and play against mock engines, which may fail in every way."""

import gc
import io
import json
import shlex
import signal
import subprocess
import sys

import jax
import pytest

import jaxzero as jz
from jaxzero.agents.outside import RESIGN, Turn
from jaxzero.engines.uci_client import UciClient, UciSettings
from jaxzero.evaluation.game import Game
from jaxzero.records.files import read_games
from tests.engines.mocks import assert_all_ended, mock_name, transcripts

GOMOKU = "gomoku(size=5)"
ONE_AT_A_TIME = f"--env '{GOMOKU}' --engine.games 1"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "processes"


def test_each_move_is_sent_once_to_a_process_that_stays_with_its_game(call, folder):
    name = mock_name(folder, "chatty")
    code, out, err = call(
        f"eval random --env '{GOMOKU}' --opponent random {shlex.quote(name)} --games 6 "
        "--opening-moves 2 --engine.games 3 --save-games games.sgf --json"
    )
    assert code == 0, err
    assert [row["games"] for row in json.loads(out)["results"]] == [6, 6]
    assert len(err.splitlines()) == 6
    records = read_games("games.sgf")
    assert [game.actions[:2] for game in records[:6]] == [game.actions[:2] for game in records[6:]]
    assert [game.players.index(name) for game in records[6:]] == [1, 0] * 3
    trial, *processes = transcripts(folder)
    assert (trial, len(processes)) == (["boardsize 5", "quit"], 3)
    sent = [line.split()[0] for lines in processes for line in lines]
    moves = sum(len(game.actions) for game in records[6:])
    assert sent.count("clear_board") == 6
    assert moves - 6 <= sent.count("play") + sent.count("genmove") <= moves
    assert_all_ended(folder)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crash", "exited with code 1 before it answered 'genmove black', and its last line"),
        ("hang", "did not answer 'genmove black' in 2 seconds"),
        ("babble", "answered 'genmove black' with 'I have a lot to say', which is not GTP"),
        ("endless", "with an endless line"),
        ("refuse", "with 'I would rather not'"),
        ("illegal", "played the illegal move 'A1'"),
        ("nonsense", r"played the illegal move '\x1b[2Jbanana'"),
    ],
)
def test_a_fault_is_one_line_and_the_finished_games_are_kept(call, folder, fault, words):
    name = mock_name(folder, fault, game=4)
    timeout = 2 if fault == "hang" else 60
    code, out, err = call(
        f"eval random --opponent {shlex.quote(name)} {ONE_AT_A_TIME} --engine.timeout {timeout} "
        "--save-games games.sgf --json"
    )
    *progress, error = err.splitlines()
    assert (code, len(progress)) == (2, 3)
    assert error.startswith(
        f"jaxzero: at move {3 if fault in ('refuse', 'illegal') else 1} of game 4"
    )
    assert name in error
    assert words in error
    assert ("out of cheese" in error) == (fault == "crash")
    assert json.loads(out)["unfinished"]
    assert json.loads(out)["results"][0]["games"] == len(read_games("games.sgf")) == 3
    assert_all_ended(folder)


def test_ctrl_c_keeps_the_finished_games(call, folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxzero.cli.game_log.GameLog._tally", interrupt)
    code, out, _ = call(f"eval random --opponent {shlex.quote(mock_name(folder))} {ONE_AT_A_TIME}")
    heading, row = out.splitlines()
    assert (code, row[heading.index("games") :].split()[0]) == (130, "1")
    assert_all_ended(folder)


def test_a_resignation_loses_on_either_side(call, folder):
    name = shlex.quote(mock_name(folder, "resign"))
    options = f"--env '{GOMOKU}' --games 2 --json"
    _, out, err = call(f"eval random --opponent {name} {options} --save-games games.sgf")
    assert json.loads(out)["results"][0]["win_share"] == 1
    assert err.count("won by resignation") == 2
    saved = [(len(game.actions), *game.result, game.ending) for game in read_games("games.sgf")]
    assert saved == [(1, 1, -1, "resignation"), (0, -1, 1, "resignation")]
    _, out, _ = call(f"eval {name} --opponent {shlex.quote(mock_name(folder))} {options}")
    assert json.loads(out)["results"][0]["losses"] == 2


def test_a_tournament_keeps_its_finished_matches(call, folder):
    names = ["random", mock_name(folder), mock_name(folder, "crash", game=2)]
    with pytest.raises(jz.EngineError, match="of game 2") as caught:
        jz.tournament(names, env=GOMOKU, games=2, opening_moves=0, engine=jz.EngineConfig(games=1))
    games = {pair: match.games for pair, match in caught.value.matches.items()}
    assert games == {("random", names[1]): 2, ("random", names[2]): 1}
    options = f"{ONE_AT_A_TIME} --games 2 --opening-moves 0"
    code, out, _ = call(f"tournament {shlex.join(names)} {options}")
    assert (code, out.count("random against gtp:")) == (2, 2)
    code, out, _ = call(f"tournament {shlex.join(names[:2])} {options} --json")
    assert (code, len(json.loads(out)["ratings"])) == (0, 2)
    assert_all_ended(folder)


def test_play_has_hints_and_undo(call, folder, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("a1\nhint\nundo\nc3\nquit\n"))
    code, out, _ = call(f"play {shlex.quote(mock_name(folder))} --env '{GOMOKU}'")
    assert code == 0
    for words in ("you: a1.  engine: b1.", "hint: c1", "you: c3.  engine: a1."):
        assert words in out.lower()
    assert_all_ended(folder)


def test_a_single_game_ends_by_resignation_and_its_process_with_it(folder):
    env = jz.make_env(GOMOKU)
    agent = jz.make_agent(mock_name(folder, "resign"), env)
    game = Game.start(env, [agent, agent], seed=0).after(12)
    assert game.choice() == RESIGN
    game = game.after(RESIGN)
    assert (game.finished, game.returns.tolist()) == (True, [1, -1])
    del game
    gc.collect()
    assert_all_ended(folder)


@pytest.mark.parametrize(
    ("name", "env", "words"),
    [
        ("gtp:", GOMOKU, "needs a command"),
        ("gtp:cat 'open", GOMOKU, "check its quotes"),
        ("gtp:no-such-engine --level 1", GOMOKU, "'no-such-engine' is not a program"),
        ("gtp:false", GOMOKU, "exited with code 1"),
        ("gtp:echo $HOME; touch made", GOMOKU, "'$HOME; touch made', which is not GTP"),
        ("gtp:cat", "tic-tac-toe", "cannot play tic-tac-toe"),
        ("uci:cat", GOMOKU, "cannot play gomoku"),
    ],
)
def test_an_engine_that_cannot_start_is_refused_in_one_line(call, name, env, words):
    code, out, err = call(f"eval random --env '{env}' --opponent {shlex.quote(name)}")
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert words in err


def test_no_file_starts_an_engine(call, copy, folder, tmp_path):
    name, stored = json.dumps(mock_name(folder)), copy / "config.toml"
    stored.write_text(stored.read_text().replace('"minimax:1"', name))
    own = tmp_path / "own.toml"
    own.write_text(f'preset = "tic-tac-toe"\n[evaluation]\nevery = 1\nopponents = [{name}]\n')
    for command in (f"resume {copy} --iterations 6", f"train {stored}", f"train {own}"):
        code, _, err = call(command)
        assert code == 2
        assert "names the engine gtp:" in err
    assert transcripts(folder) == []


class ChessStub:
    """Stands for chess, whose rules take long to compile. Its only move is g1f3."""

    variant = "chess"

    def uci_of(self, state, action):
        return "e2e4"

    def action_of(self, state, text):
        return ["g1f3"].index(text)


def uci_client(folder, settings, fault="none", timeout=60):
    name = f"{mock_name(folder, fault, protocol='uci')} {settings}"
    command, settings = UciSettings.split_from(shlex.split(name.removeprefix("uci:")))
    return UciClient(name, command, timeout, ChessStub(), settings)


@pytest.mark.parametrize(
    ("settings", "options", "go"),
    [
        ("", [], "go movetime 100"),
        ("depth=1 skill_level=3", ["Skill Level value 3"], "go depth 1"),
        (
            "'option.Skill Level=0' Ponder=True nodes=9",
            ["Skill Level value 0", "Ponder value true"],
            "go nodes 9",
        ),
    ],
)
def test_uci_limits_and_options_are_sent(folder, settings, options, go):
    client, state = uci_client(folder, settings), jz.State(None, 0, [True], None, False)
    assert client.choose([], state) == 0
    client.choose([Turn(state, 0), Turn(state, 0)], state)
    client.close()
    assert transcripts(folder) == [
        [
            *["uci", *(f"setoption name {option}" for option in options), "isready"],
            *["ucinewgame", "isready", "position startpos", go],
            *["position startpos moves g1f3 e2e4", go, "quit"],
        ]
    ]


@pytest.mark.parametrize(
    ("settings", "fault", "words"),
    [
        ("depth=0", "none", "give a whole number above 0"),
        ("dept=3", "none", "did you mean 'depth'"),
        ("skill_level=21", "none", "from 0 to 20"),
        ("Ponder=yes", "none", "true, false"),
        ("depth=1", "babble", "did not answer 'go depth 1'"),
        ("depth=1", "crash", "out of cheese"),
    ],
)
def test_wrong_uci_settings_and_faults_are_reported(folder, settings, fault, words):
    with pytest.raises(jz.UserError, match=words):
        uci_client(folder, settings, fault, timeout=1 if fault == "babble" else 60).choose([], None)
    if settings != "depth=0":
        assert_all_ended(folder)


@pytest.mark.slow
def test_an_engine_that_waits_for_othellos_forced_passes_gets_them(folder):
    env = jz.make_env("othello")
    engine = jz.make_agent(mock_name(folder, "othello"), env, engine=jz.EngineConfig(games=2))
    match = jz.play_match(env, engine, engine, 12, jax.random.key(0), opening_moves=6)
    assert (match.games, match.score) == (12, 0.5)
    sent = {line for lines in transcripts(folder) for line in lines}
    assert {"play black pass", "play white pass"} <= sent


@pytest.mark.slow
def test_a_signal_keeps_the_finished_games_and_leaves_no_process(folder, tmp_path):
    arguments = ["eval", "random", "--opponent", mock_name(folder, "hang", game=3), "--json"]
    arguments += [*shlex.split(ONE_AT_A_TIME), "--save-games", tmp_path / "games.sgf"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "jaxzero", *arguments], **pipes) as command:
        assert any(line.startswith("game 2 of") for line in command.stderr)
        assert read_games(tmp_path / "games.sgf")  # Even a kill would now leave something.
        command.terminate()
        out, err = command.communicate(timeout=60)
    assert (command.returncode, err) == (128 + signal.SIGTERM, "")
    assert json.loads(out)["results"][0]["games"] == len(read_games(tmp_path / "games.sgf")) == 2
    assert_all_ended(folder)
