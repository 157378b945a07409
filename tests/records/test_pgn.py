"""PGN files, against python-chess."""

import io

import chess.pgn
import pytest

import jaxzero as jz

CHESS = jz.make_env("pgx:chess")
COLLECTION = r"""[Event "A \"friendly\" game"]
[White "Réti"]
[Black "Tartakower"]
[Result "1-0"]

{Vienna} 1. e4 c6 2.d4 d5 3. Nc3 dxe4 4. Nxe4 Nf6 5. Qd3 e5?! {Dubious; é (1-0).}
(5... Nxe4 $1 6. Qxe4 (6. Be3 {a ) in a comment}) Qd5 =) 6. dxe5 Qa5+ 7. Bd2 Qxe5 ; a note
% an escaped line
8. 0-0-0 $14 Nxe4 9. Qd8+!! Kxd8 10. Bg5+ Kc7 11. Bd8# 1-0

[SetUp "1"]
[FEN "1k6/8/8/8/4Q2Q/8/p7/2K4Q b - - 0 40"]

40... a1=N 41. Qh4e1 Ka7

[Variant "From Position"]

1. Nf3 Nf6 2. Ng1 Ng8 3. Nf3 Nf6 4. Ng1 Ng8 5. Nf3 Nf6 6. Ng1 Ng8 7. e2-e4 1/2-1/2
"""


def oracle(text):
    """Returns the games as python-chess reads them."""
    file = io.StringIO(text)
    games = list(iter(lambda: chess.pgn.read_game(file), None))
    assert not any(game.errors for game in games)
    return games


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_a_collection_is_read_and_written_back_whole(tmp_path, encoding):
    (path := tmp_path / "games.PGN").write_text(COLLECTION, encoding, newline="\r\n")
    first, second, third = records = jz.read_games(path)
    assert [len(record.actions) for record in records] == [21, 3, 13]
    assert [record.result for record in records] == [(1, -1), None, (0, 0)]
    assert first.players == ("R\ufffdti" if encoding == "latin-1" else "Réti", "Tartakower")
    assert (first.comments.keys(), first.comments[14]) == ({0, 10, 14}, "a note")
    assert first.start is third.start is None
    assert second.start.player == 1

    jz.write_games(path, [first.with_comments({10: "Added}"}), second, third])
    written = oracle(path.read_text("latin-1" if encoding == "latin-1" else "utf-8"))
    expected = COLLECTION.replace("(1-0).}", "(1-0).\nAdded)}").replace("; a note", "{a note}")
    assert list(map(str, written)) == list(map(str, oracle(expected)))


def test_a_comment_after_the_result_stays_with_its_game(tmp_path):
    text = '1. e4 1-0 {Resigned}\n\n{Next}\n[Event "b"]\n\n1. d4 d5 *\n{Adjourned}\n'
    (path := tmp_path / "games.pgn").write_text(text)
    comments = [record.comments for record in jz.read_games(path)]
    assert comments == [{1: "Resigned"}, {0: "Next", 2: "Adjourned"}]


def test_a_new_record_is_written_as_python_chess_reads_it(tmp_path):
    state, actions = CHESS.start(), []
    for move in ["f3", "e5", "g4", "Qh4"]:
        actions.append(CHESS.action_of(state, move))
        state = CHESS.after(state, actions[-1])
    record = jz.GameRecord(CHESS, actions, players=['a"]\n[b', "c\\"], result=state.rewards)
    jz.write_games(path := tmp_path / "new.pgn", [record])
    assert path.read_text().endswith("\n\n1. f3 e5 2. g4 Qh4# 0-1\n\n")
    assert oracle(path.read_text())[0].end().board().is_checkmate()
    assert jz.read_games(path)[0].players == ('a"] [b', "c\\")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no games"),
        ("1. e4 e5\n2. Ke3", "line 2: 'Ke3' is not a legal move"),
        ("1. e4 -- 2. d4", "'--' is not a legal move"),
        ("1. e4 e5 2. Sf3", "'Sf3' is not a legal move"),
        ("1. e4 e5 2. ♘f3", "'♘f3' is not a legal move"),
        ("1. f3 e5 2. g4 Qh4 3. a3", "follows the end"),
        ("1. e4\n\n{open", "line 3: a comment is never closed"),
        ("1. e4 (1. d4", "a variation is never closed"),
        ("1. e4 )", "closes no variation"),
        ('[White "a "b" c"]\n1. e4', "a tag is malformed"),
        ('[Variant "Chess960"]\n1. e4', "its variant is 'Chess960'"),
        ('[Variant "Gardner"]\n1. b3', "of pgx:gardner_chess, not of pgx:chess"),
        ("e4 " * 10_001, "over the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "bad.pgn").write_text(text, "utf-8")
    with pytest.raises(jz.UserError, match=message):
        jz.read_games(path, CHESS)


@pytest.mark.slow
def test_gardner_chess_has_a_variant_tag(tmp_path):
    (path := tmp_path / "small.pgn").write_text('[Variant "gardner"]\n1. b3 cxb3 2. axb3 *')
    jz.write_games(path, jz.read_games(path))
    assert '[FEN "rnbqk/ppppp/5/PPPPP/RNBQK w - - 0 1"]\n\n1. b3 cxb3 2. axb3 *' in path.read_text()
    assert jz.read_games(path)[0].env.name == "pgx:gardner_chess"
