"""SGF files, against GNU Go and sgfmill's own reader of Go."""

import dataclasses
import os
import shutil
import subprocess

import numpy as np
import pytest
from sgfmill import sgf, sgf_moves

import jaxzero as jz
from jaxzero.games.notations import board_game_of
from jaxzero.records.base import GameRecord
from jaxzero.records.files import read_games, write_games
from jaxzero.records.replay import first_state, replay, state_after

GO = jz.make_env("go")
GNU_GO = shutil.which("gnugo", path=f"{os.environ['PATH']}:/usr/games")


@pytest.fixture
def read(tmp_path):
    def read(contents, env=None):
        path = tmp_path / "in.sgf"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_games(path, env)

    return read


@pytest.fixture
def written(tmp_path):
    def written(*records):
        write_games(tmp_path / "out.sgf", records)
        return (tmp_path / "out.sgf").read_bytes()

    return written


def names(record):
    return " ".join(record.env.action_names[action] for action in record.actions)


def vertices(record, position=-1):
    """Returns the names of Black's stones and of White's."""
    stones = board_game_of(record.env).stones(replay(record)[position])
    return [{record.env.action_names[point] for point in np.flatnonzero(each)} for each in stones]


def random_game(env, seed, start=None):
    rng, state, actions = np.random.default_rng(seed), start or first_state(env), []
    while not state.finished:
        actions.append(int(rng.choice(np.flatnonzero(state.legal))))
        state = state_after(env, state, actions[-1])
    return GameRecord(env, tuple(actions), start, ("Ann [1d]", "Bö\\"), tuple(state.rewards))


def handicap_game():
    black = np.zeros((9, 9), bool)
    black[2, 6] = black[6, 1] = True
    return random_game(GO, 0, GO.set_up(black, np.zeros_like(black), 1))


@pytest.mark.slow
@pytest.mark.skipif(not GNU_GO, reason="GNU Go is not installed")
def test_gnu_go_loads_our_file_and_we_read_its_files(tmp_path, written):
    record = handicap_game()
    written(record)
    commands = "loadsgf out.sgf\nlist_stones black\nlist_stones white\nget_komi\nprintsgf p.sgf\n"
    run = [GNU_GO, "--level", "0", "--seed", "1"]
    options = {"cwd": tmp_path, "text": True, "capture_output": True, "check": True, "timeout": 60}
    answers = subprocess.run([*run, "--mode", "gtp"], input=commands, **options).stdout.split("=")
    assert [set(answer.split()) for answer in answers[2:5]] == [*vertices(record), {"7.5"}]
    [position] = read_games(tmp_path / "p.sgf")
    assert (position.actions, vertices(position)) == ((), vertices(record))

    match = "--mode ascii --boardsize 9 --komi 7.5 --handicap 2 --color black --outfile g.sgf"
    subprocess.run([*run, *match.split()], input="A1\npass\nJ8\nquit\n", **options)
    [game] = read_games(tmp_path / "g.sgf")
    assert (game.env, names(game).split()[1::2]) == (GO, ["A1", "pass", "J8"])
    assert vertices(game, 0) == [{"C3", "G7"}, set()]


def test_sgfmill_reads_our_game_of_go(written):
    record = handicap_game().with_comments({0: "all] of\nit", 2: "é: \\"})
    game = sgf.Sgf_game.from_bytes(written(record))
    board, moves = sgf_moves.get_setup_and_moves(game)
    assert [81 if at is None else 9 * (8 - at[0]) + at[1] for _, at in moves] == [*record.actions]
    for colour, point in moves:
        if point:
            board.play(*point, colour)
    lead = board.area_score() - game.get_komi()
    assert game.root.get("RE") == f"{'B' if lead > 0 else 'W'}+{abs(lead)}"
    assert (game.get_handicap(), *map(game.get_player_name, "bw")) == (2, *record.players)
    comments = [node.get("C") for node in game.get_main_sequence()[:3:2]]
    assert comments == ["all] of\nit", "é: \\"]


@pytest.mark.parametrize("name", ["go", "othello(size=4)", "hex(size=4)", "gomoku"])
def test_a_collection_reads_back_the_same(name, read, written):
    env = jz.make_env(name)
    records = [random_game(env, seed).with_comments({1: "a", 3: "b"}) for seed in range(4)]
    short = GameRecord(env, records[0].actions[:3])
    records += [
        short,
        dataclasses.replace(short, result=(-1, 1), ending="resignation"),
        dataclasses.replace(short, result=(0, 0), ending="move limit"),
    ]
    fields = ("env", "actions", "start", "players", "result", "ending", "comments")
    for ours, again in zip(records, read(written(*records)), strict=True):
        assert [getattr(again, each) for each in fields] == [getattr(ours, each) for each in fields]


@pytest.mark.parametrize(
    ("contents", "moves"),
    [
        ("(;SZ[9]KM[7.5];B[ab];W[];B[ia];W[tt])", "A8 pass J9 pass"),
        ("junk (;SZ[9:9]KM[7.50]\r\n;B[aa](;W[bb](;B[cc])(;B[dd]))(;W[ee]))", "A9 B8 C7"),
        ("(;SZ[9]KM[7.5]HA[2];B[aa];B[bb];W[cc])", "A9 pass B8 C7"),
        ("(;SZ[9]KM[7.5];B[];W[];B[aa];W[];W[bb])", "pass pass A9 pass pass B8"),
        ("(;SiZe[9]KoMi[7.5];White[aa])", "A9"),
        ("(;GM[2]SZ[4]AB[c2][b3]AW[b2][c3];B[B1];W[aa])", "b1 a1"),
        ("(;GM[11]SZ[4];B[a4];W[D1];B[resign])", "a4 d1"),
        ("(;GM[4]SZ[9];B[ab];W[ii])", "A8 J1"),
    ],
)
def test_moves_are_read_as_programs_write_them(contents, moves, read):
    [record] = read(contents)
    assert names(record) == moves
    assert len(replay(record)) == len(record.actions) + 1


def test_set_up_stones_and_the_player_to_move(read):
    [record] = read("(;SZ[9]KM[7.5]AB[aa:bb]AW[ii];AE[ba]PL[W])")
    assert (vertices(record), record.start.player) == ([{"A9", "A8", "B8"}, {"J1"}], 1)
    assert read("(;SZ[9]KM[7.5]HA[2]AB[cg][gc])")[0].start.player == 1


@pytest.mark.parametrize(
    ("written_result", "result", "ending"),
    [
        ("B+3.5", (1, -1), ""),
        ("W+Resign", (-1, 1), "resignation"),
        ("B+T", (1, -1), "time forfeit"),
        ("Draw", (0, 0), ""),
        ("Void", None, ""),
    ],
)
def test_results(written_result, result, ending, read):
    [record] = read(f"(;SZ[9]RE[{written_result}])", GO)
    assert (record.env, record.result, record.ending) == (GO, result, ending)


@pytest.mark.parametrize(
    ("encoding", "label", "name"),
    [
        ("shift_jis", "CA[Shift_JIS]", "表ゾ"),  # Their second bytes are a backslash and a bracket.
        ("gbk", "CA[gb2312]", "柯洁"),
        ("latin-1", "CA[ISO-8859-1]", "Zoë"),
        ("utf-8-sig", "CA[ISO-8859-1]", "Zoë"),
        ("utf-16", "", "Zoë"),
        ("utf-8", "", "Zoë"),
    ],
)
def test_encodings(encoding, label, name, read, written):
    [record] = read(f"(;PB[{name}]{label}SZ[9];B[aa])".encode(encoding), GO)
    assert record.players == read(written(record), GO)[0].players == (name, "")


def test_adding_comments_keeps_all_else_that_the_file_held(read, written):
    deep = b"(;C[x]" * 2000 + b")" * 2000
    contents = b"(;C[caf\xe9]DT[1846]KM[7.5]RE[B+2]SZ[9];B[aa]TR[bb](;B[cc]%s)(;W[dd]))" % deep
    [record] = read(contents)
    marked = written(record.with_comments({0: "new", 1: "one", 2: "the pass"}))
    expected = contents.replace(b"\xe9", b"\xe9new").replace(b"TR", b"C[onethe pass]TR")
    assert marked.replace(b"\n", b"") == expected
    assert read(written(dataclasses.replace(record, comments={3: "c"})))[0].comments == {3: "c"}


def test_a_game_keeps_its_own_komi_but_must_fit_the_given_board(read):
    assert read("(;SZ[9]KM[6.5])", GO)[0].env.name == "go(komi=6.5)"
    assert read("(;SZ[9]KM[3.25])", GO)[0].env.name == "go(komi=6.5)"
    with pytest.raises(jz.UserError, match=r"a game of go\(size=19\), not of go;"):
        read("(;B[aa])", GO)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("(;SZ[9])(;SZ[9]KM[7.5];B[aa];W[aa])", r"game 2: move 2, W\[aa\], is illegal at A9"),
        ("(;SZ[9]KM[7.5]AW[ab][ba];B[aa])", r"move 1, B\[aa\], is illegal"),
        ("(;SZ[9]KM[7.5];B[aa];W[ja])", "move 2, .* is not on the board"),
        ("(;SZ[9]KM[7.5];B[aa];AW[bb])", "adds or removes stones after move 1"),
        ("(;SZ[9]KM[7.5]AB[zz])", r"\[zz\] is not on the board"),
        ("(;SZ[9]KM[7.5]HA[2];W[aa])", "list them in AB"),
        ("(;GM[11]SZ[4];B[a1];W[swap-pieces])", "move 2, .* is a swap"),
        ("(;GM[11]SZ[4];B[a1];B[a2])", "move 2, .* is out of turn"),
        ("(;GM[11]SZ[4]AB[a1])", "cannot start from set-up stones"),
        ("(;SZ[9:13])", "not square"),
        ("(;SZ[52])", "size=52"),
        ("(;KM[six])", "not a number"),
        ("(;AP[foxwq]KM[375])", "not in points"),
        ("(;GM[6])", "another game"),
        ("(;SZ[9])(;SZ[9];B[aa", r"not valid SGF \(game 2: unexpected end"),
        ("", "not valid SGF"),
        pytest.param("(;SZ[9]" + ";B[]" * 10_001 + ")", "limit of 10,000 moves", id="long"),
    ],
)
def test_faults_are_refused_by_name(contents, message, read):
    with pytest.raises(jz.UserError, match=message):
        read(contents)
