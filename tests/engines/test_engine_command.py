"""`jaxzero engine` with trained agents, and as a process of its own."""

import subprocess
import sys

import chess.engine
import jax
import pytest

import jaxzero as jz
from jaxzero.playing.served_agent import open_served_agent
from jaxzero.storage.exports import write_export
from jaxzero.storage.folder import config_text
from tests import support
from tests.engines.serving import running

ENGINE = [sys.executable, "-m", "jaxzero", "engine"]
NOISY_BOT = """
import os
print("imported")

def bot(timestep):
    print("thinking")
    os.write(1, b"as a compiled library prints")
    return int(timestep.legal.argmax())
"""


def untrained_export(folder, env, torso):
    network = {"torso": torso, "width": 8, "blocks": 0}
    algorithm = jz.make_algorithm("alphazero", env=env, **(support.TINY | {"network": network}))
    params = jax.jit(lambda key: algorithm.init(key).shared.params)(jax.random.key(0))
    file = folder / "agent.safetensors"
    write_export(file, params, config_text(algorithm.config, algorithm, {}), {})
    return str(file)


@pytest.fixture
def noisy_bot(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_BOT)
    return f"{tmp_path / 'noisy.py'}:bot"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("random", "name one with --env"),
        ("random --env tic-tac-toe", "tic-tac-toe cannot be served"),
        ("gtp:gnugo --env go", "is an engine already"),
        ("random --env go --seconds 0", "above 0"),
    ],
)
def test_mistakes_on_the_command_line_are_refused_in_one_line(call, arguments, cause):
    code, output, errors = call(f"engine {arguments}")
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors


@pytest.mark.slow
def test_a_trained_search_scores_by_the_komi_and_refuses_a_board_that_it_misfits(tmp_path):
    agent = open_served_agent(untrained_export(tmp_path, "go(size=3)", "mlp"), simulations=4)
    with running(agent) as engine:
        engine.send("boardsize 4")
        assert engine.until(lambda line: not line) == ["? unacceptable size", ""]
        engine.gtp("play b B2")
        engine.gtp("play w pass")
        for komi, winrate in {"7.5": 10_000, "9.1": 0}.items():
            engine.gtp(f"komi {komi}")
            assert f" winrate {winrate} " in engine.gtp("lz-genmove_analyze b allow b pass 1")
            engine.gtp("undo")


@pytest.mark.slow
def test_only_the_protocol_reaches_standard_output(noisy_bot):
    commands = b"\xef\xbb\xbf1 name\r\n\xff\xfe\n2 genmove b\nboardsize 2 2\n3 genmove w"
    done = subprocess.run(
        [*ENGINE, noisy_bot, "--env", "hex(size=3)"], input=commands, capture_output=True
    )
    assert done.stdout == b"=1 jaxzero\n\n? unknown command\n\n=2 a1\n\n= \n\n=3 a1\n\n"
    assert (done.returncode, done.stderr.count(b"thinking")) == (0, 2)


@pytest.mark.slow
def test_python_chess_plays_and_analyses_with_it(noisy_bot):
    board = chess.Board("r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQkq d6 0 40")
    command = [*ENGINE, noisy_bot, "--env", "pgx:chess"]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=300) as engine:
        assert "UCI_Variant" not in engine.options
        for text in ("e5d6", "e8g8", "b7a8n"):
            move = chess.Move.from_uci(text)
            info = engine.analyse(board, chess.engine.Limit(depth=1), root_moves=[move])
            assert (info["pv"], info["score"].white().score()) == ([move], 0)
            board.push(move)
        for _ in range(6):  # The client refuses an illegal move.
            board.push(engine.play(board, chess.engine.Limit(white_clock=9, black_clock=9)).move)
        engine.quit()
        assert engine.returncode.result() == 0
