import pytest

import jaxzero as jz
from jaxzero.agents.trained import network_agent
from jaxzero.evaluation.analysis import analyse
from jaxzero.evaluation.positions import Position, read_positions
from tests.support import CONNECT_FOUR, TIC_TAC_TOE, at, constant_network

ROWS = [("", "LLDWDLL"), ("4453", "WDLLLLL"), ("111111", "xLLLLLL")]
LEFTMOST = network_agent(CONNECT_FOUR, constant_network([6, 5, 4, 3, 2, 1, 0], 0.0), None)


def written(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "positions.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("header", "line", "encoding"),
    [
        ("", "{}\t{}\n", "utf-8"),
        ("moves,results\r\n", "{},{}\r\n", "utf-8-sig"),
        ("moves\tresults\r\n", "{}\t{}\r\n\r\n", "utf-16"),
        ("sep=;\nPositions résolues;\n;\n", '"{}";"{}";note\n', "cp1252"),
        ("# 3 positions\n", '  "{}"   {}  \r', "utf-8"),
        ("", "{0}, {1[0]}, {1[1]}, {1[2]}, {1[3]}, {1[4]}, {1[5]}, {1[6]}\n", "utf-8"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, header, line, encoding):
    path = written(tmp_path, header + "".join(line.format(*row) for row in ROWS), encoding)
    assert [position.moves for position in read_positions(CONNECT_FOUR, path)] == [
        "",
        "4453",
        "111111",
    ]
    # The first is a mistake. The last is lost whatever is played, and still counts as a position.
    assert jz.SolvedPositions.read(CONNECT_FOUR, path).mistake_rate(LEFTMOST) == 1 / 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("4483 LLLLLLL", "'8' in '4483' is not a move; moves are 1 to 7"),
        ("four LLLLLLL", "'f' in 'four' is not a move"),
        ("1111111 xLLLLLL", r"move 7 \(1\) is illegal"),
        ("1212121 LLLLLLL", "over after move 7"),
        ("12121213 LLLLLLL", "over after move 7"),
        ("\t4453 LLLLLLL", "the first column is empty"),
        ('"4 4 5 3" LLLLLLL', "' ' in '4 4 5 3' is not a move"),
        ("4\u202f453 LLLLLLL", "is not a move"),
        ("44 LLL", "write 7 results"),
        ("44", "write 7 results"),
        ("44 xLLLLLL", "x for every illegal move"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    path = written(tmp_path, f"moves results\n4 LLLLLLL\n\n{line}\n")
    with pytest.raises(jz.UserError, match=f"positions.csv, line 4: .*{message}"):
        jz.SolvedPositions.read(CONNECT_FOUR, path)


@pytest.mark.parametrize("text", ["", "moves\n\n"])
def test_a_file_with_no_positions_is_refused(tmp_path, text):
    with pytest.raises(jz.UserError, match="no positions"):
        read_positions(CONNECT_FOUR, written(tmp_path, text))


def test_answers_keep_their_order_across_batches():
    positions = [Position("111111" if number % 7 == 3 else "-") for number in range(600)]
    answers = list(analyse(CONNECT_FOUR, LEFTMOST, positions))
    assert [best for _, best, *_ in answers] == ["1" if p.moves == "-" else "2" for p in positions]
    with pytest.raises(jz.UserError, match="9"):
        next(analyse(CONNECT_FOUR, LEFTMOST, [*positions, Position("9")]))


def test_long_action_names_are_joined_by_dashes():
    class Named(type(TIC_TAC_TOE)):
        action_names = tuple(column + row for row in "123" for column in "abc")

    assert (at(Named(), "b2-a1").observation == at(TIC_TAC_TOE, "51").observation).all()


def test_moves_with_no_digit_are_not_taken_for_a_heading(tmp_path):
    (tmp_path / "pig.txt").write_text("moves\nh\nr4h\n")
    positions = read_positions(jz.make_env("pig"), tmp_path / "pig.txt")
    assert [position.moves for position in positions] == ["h", "r4h"]
