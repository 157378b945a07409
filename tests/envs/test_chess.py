"""Chess's notations and pgx's rules, against python-chess, Stockfish and Fairy-Stockfish."""

import os
import random
import re
import shutil
import subprocess

import chess
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.evaluation.analysis import answer
from jaxzero.evaluation.chess_lists import ChessNotation, with_numbered_moves
from jaxzero.evaluation.position_files import Position
from jaxzero.viz.scene import is_dark_square

CHESS = jz.make_env("pgx:chess")
GAMES = int(os.environ.get("CHESS_GAMES", "1"))
"""The number of random games from each start. Raise it for a longer comparison."""
PASSED = re.compile(" [a-h][36] ")
HARD_POSITIONS = [
    chess.STARTING_FEN,
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",  # Castling.
    "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1",  # Promotions.
    "8/8/3p4/KPp4r/1R3p1k/8/4P1P1/8 w - c6 0 2",  # En passant would expose the king.
    "4k3/8/8/8/2pPp3/8/8/4K3 b - d3 0 9",
    "1k6/8/8/8/4Q2Q/8/8/K6Q w - - 0 1",  # SAN needs a file, a rank, or both.
]


def after(moves, game=CHESS, state=None):
    state = game.start() if state is None else state
    for move in moves.split():
        state = game.playable(state)
        state = game.after(state, game.action_of(state, move))
    return state


@pytest.mark.parametrize("fen", HARD_POSITIONS)
def test_moves_names_and_fens_are_those_of_python_chess(fen):
    rng = random.Random(0)
    for _ in range(GAMES):
        board, state = chess.Board(fen), CHESS.state_of(fen)
        for ply in range(min(40 * GAMES, 600)):
            assert CHESS.fen_of(state) == board.fen(en_passant="fen")
            if state.finished:
                is_draw = board.is_insufficient_material() or board.is_stalemate()
                is_claim = board.is_repetition() or board.halfmove_clock >= 100
                assert board.is_checkmate() or is_draw or is_claim
                assert state.rewards[state.player] == -board.is_checkmate()
            state = CHESS.playable(state)
            actions = {move.uci: action for move, action in CHESS.legal_moves(state).items()}
            assert actions.keys() == {move.uci() for move in board.legal_moves}
            if not actions:
                break
            chosen = rng.choice(list(board.legal_moves))
            for move in board.legal_moves if ply == 0 else [chosen]:
                action = actions[move.uci()]
                assert CHESS.move_names(state)[action] == board.san(move)
                for text in (board.san(move), board.lan(move), move.uci()):
                    assert CHESS.action_of(state, text) == action
            board.push(chosen)
            state = CHESS.after(state, actions[chosen.uci()])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "program", "games"),
    [("pgx:chess", "stockfish", 1), ("pgx:gardner_chess", "fairy-stockfish", 6)],
)
def test_random_games_have_the_moves_of_a_real_engine(name, program, games):
    engine = shutil.which(program, path=os.environ["PATH"] + ":/usr/games")
    if engine is None:
        pytest.skip(f"needs {program}")
    game, rng = jz.make_env(name), random.Random(0)
    commands, ours, fens = ["uci", f"setoption name UCI_Variant value {game.variant}"], [], []
    for _ in range(games * GAMES):
        state, played = game.start(), []
        while not state.finished and len(played) < 100 * GAMES:
            actions = {move.uci: action for move, action in game.legal_moves(state).items()}
            commands += [f"position startpos moves {' '.join(played)}", "d", "go perft 1"]
            ours.append(set(actions))
            fens.append(game.fen_of(state))
            np.testing.assert_array_equal(game.state_of(fens[-1]).legal, state.legal)
            played.append(rng.choice(sorted(actions)))
            state = game.after(state, actions[played[-1]])
    script = "\n".join([*commands, "quit\n"])
    said = subprocess.run([engine], input=script, capture_output=True, text=True, timeout=100)
    parts = said.stdout.split("Nodes searched")[:-1]
    assert [set(re.findall(r"^(\w{4,5}): 1$", part, re.MULTILINE)) for part in parts] == ours
    # An engine names the square that a pawn passed only if a capture there is possible.
    theirs = re.findall(r"^Fen: (.*)", said.stdout, re.MULTILINE)
    assert [PASSED.sub(" - ", fen) for fen in theirs] == [PASSED.sub(" - ", fen) for fen in fens]


def test_a_game_goes_on_when_no_draw_is_claimed():
    repeated = after("e3 e6" + " Nf3 Nf6 Ng1 Ng8" * 2)
    fifty = after("Ra2", state=CHESS.state_of("4k3/8/8/8/8/8/8/R3K3 w - - 99 80"))
    bare = CHESS.state_of("4k3/8/8/8/8/8/8/4K3 w - - 0 1")
    for state in (repeated, fifty, bare):
        assert state.terminated
        board = chess.Board(CHESS.fen_of(state))
        assert len(CHESS.legal_moves(CHESS.playable(state))) == board.legal_moves.count()
    late = CHESS.state_of(chess.STARTING_FEN.replace(" 0 1", " 0 250"))
    late = after("Nf3 Nf6 Ng1 Ng8 " * 17 + "b3", state=late)
    assert not late.finished
    assert CHESS.fen_of(late).endswith(" 0 284")
    assert CHESS.playable(after("f3 e5 g4 Qh4")).finished
    assert CHESS.playable(CHESS.state_of("7k/5Q2/8/8/8/8/8/K7 b - - 0 1")).finished


@pytest.mark.parametrize(
    ("fen", "message"),
    [
        ("e4", "is not a FEN"),
        ("rnbqk/ppppp/5/PPPPP/RNBQK w - - 0 1", "8x8"),
        ("8/8/8/8/8/8/8/4K3 w - - 0 1", "Black has 0 kings"),
        ("P3k3/8/8/8/8/8/8/4K3 w - - 0 1", "a pawn is on a8"),
        ("4k3/4R3/8/8/8/8/8/4K3 w - - 0 1", "Black is in check"),
    ],
)
def test_a_bad_fen_is_refused(fen, message):
    with pytest.raises(jz.UserError, match=message):
        CHESS.state_of(fen)


def test_a_fen_loses_impossible_rights_and_may_be_short():
    state = CHESS.state_of(" 4k2r/8/8/8/8/8/8/R3K3  b KQkq e3")
    assert CHESS.fen_of(state) == "4k2r/8/8/8/8/8/8/R3K3 b Qk - 0 1"


def test_unclear_moves_are_refused():
    state = CHESS.state_of("6k1/P7/8/8/8/8/4K3/R6R w - - 0 1")
    with pytest.raises(jz.UserError, match="write Rad1 or Rhd1"):
        CHESS.action_of(state, "Rd1")
    with pytest.raises(jz.UserError, match="write a8=B or a8=N or a8=Q"):
        CHESS.action_of(state, "a8")
    with pytest.raises(jz.UserError, match="is not a legal move"):
        CHESS.action_of(state, "O-O")


def test_the_board_faces_its_viewer_and_marks_the_last_move():
    state = after("e4 c5")
    for seat, corner in enumerate(["a1", "h8"]):
        [grid] = CHESS.scene(state, seat)
        cells = {
            file + rank: cell
            for rank, row in zip(grid.row_labels, grid.rows, strict=True)
            for file, cell in zip(grid.column_labels, row, strict=True)
        }
        assert grid.column_labels[0] + grid.row_labels[-1] == corner
        assert is_dark_square(grid, 7, 0)
        assert {name for name, cell in cells.items() if cell.marked} == {"c7", "c5"}
        pieces = chess.Board(CHESS.fen_of(state)).piece_map().items()
        expected = {chess.square_name(square): piece.symbol() for square, piece in pieces}
        assert {name: cell.text for name, cell in cells.items() if cell.text} == expected
    [grid] = CHESS.scene(CHESS.state_of(HARD_POSITIONS[1]), 0)
    assert not any(cell.marked for row in grid.rows for cell in row)


def test_move_lists_take_names_and_numbers():
    numbers = {name: action for action, name in enumerate(CHESS.action_names)}
    numbered = "2427-2427-3573"
    for moves in (numbered, "e4-e5-Nf3", "1. e4 e5 2.Nf3", "e2e4-2427-g1f3", "e2-e4 e5 nf3"):
        assert with_numbered_moves(CHESS, Position(moves), numbers).moves == numbered
    split = ChessNotation(numbers).split
    assert split("O-O-O-O-Re1-O-O-O+-a3") == ["O-O", "O-O", "Re1", "O-O-O+", "a3"]
    assert split("O-O-O-O-O-O") == ["O-O-O", "O-O-O"]
    for moves, message in [("e4-e4", "at move 2"), ("O-O-O-O-O", "either side")]:
        with pytest.raises(jz.UserError, match=message):
            with_numbered_moves(CHESS, Position(moves), numbers)


def test_a_fen_and_a_record_are_analysed_in_san():
    def first_legal(params, carry, key, now):
        legal = np.asarray(now.legal)
        policy = legal / legal.sum(axis=1, keepdims=True)
        return jz.Decision(legal.argmax(axis=1), policy, np.zeros(len(legal))), carry

    agent, fen = jz.Agent(first_legal), "8/8/8/8/8/7R/2K5/k7 w - - 0 1"
    found = answer(CHESS, agent, fen)
    assert found.best in map(chess.Board(fen).san, chess.Board(fen).legal_moves)
    assert f">{found.best}<" in found._repr_svg_()
    mate = CHESS.action_of(start := CHESS.state_of(fen), "Ra3")
    [move] = jz.review_game(agent, jz.GameRecord(CHESS, [mate], start)).moves
    assert (move.move, move.value, move.best, move.loss) == ("Ra3#", 1, found.best, 0)
