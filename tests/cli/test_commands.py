import json
import subprocess
import sys

import pytest

import jaxzero as jz
from jaxzero.runs.recipes import Recipe
from tests.support import TINY_RUN, flags


@pytest.fixture
def call(call, tiny_run, tmp_path):
    """Runs a command in an empty folder, with RUN standing for a finished run."""
    (tmp_path / "moves.txt").write_text("moves\n1425\tLLWLLDLLL\n-\n")
    (tmp_path / "solved.txt").write_text("1425\txxWxxDLLL\n")
    (tmp_path / "illegal.txt").write_text("1\n11\n")
    (tmp_path / "over.txt").write_text("14253\n")
    return lambda command: call(command.replace("RUN", str(tiny_run.path)))


@pytest.mark.slow
def test_list(call):
    rows = [json.loads(line) for line in call("list --json")[1].splitlines()]
    assert {"connect-four", "alphazero", "pgx:othello"} <= {row["name"] for row in rows}
    assert "pig-accelerator" in {row.get("accelerator_form") for row in rows}
    assert "pig-accelerator" not in {row["name"] for row in rows}
    assert len(call("list")[1].splitlines()) == len(rows)


def test_train_takes_every_setting_as_a_flag_and_resume_goes_on(call, tiny_run):
    code, out, err = call(f"train tic-tac-toe {' '.join(flags(TINY_RUN))} --json")
    result = json.loads(out)
    assert (code, result["iteration"], result["finished"]) == (0, 4, True)
    assert result["path"].startswith("runs/tic-tac-toe-")
    assert "100%  0:00 left" in err
    assert jz.load(result["path"]).config == tiny_run.config
    code, out, _ = call(f"resume {result['path']} --iterations 5")
    assert code == 0
    assert ": 5 iterations, 240 positions" in out


@pytest.mark.slow
def test_a_pgx_game_trains_and_is_evaluated_with_no_other_settings(call):
    assert (
        call("train alphazero --env pgx:tic_tac_toe --iterations 4 --devices 1 --out run")[0] == 0
    )
    [row] = json.loads(call("eval run --json")[1])["results"]
    assert (row["opponent"], row["games"]) == ("random", 100)
    assert row["wins"] > 75


def test_eval(call):
    command = "eval RUN --opponent minimax:9 RUN --games 8 --simulations 50 --positions solved.txt"
    output = json.loads(call(command + " --json")[1])
    perfect, itself = output["results"]
    assert (perfect["opponent"], perfect["wins"]) == ("minimax:9", 0)
    assert perfect["draws"] + perfect["losses"] == perfect["games"] == 8
    assert itself["mean_return"] == 0
    assert output["positions"] == [{"file": "solved.txt", "count": 1, "mistake_rate": 0}]
    table = call("eval minimax:1 --env tic-tac-toe --positions solved.txt solved.txt")[1]
    assert table.splitlines()[-1].split() == ["mean", "0.00%"]


def test_analyse(call):
    out = call("analyse RUN --positions moves.txt --simulations 50 --json")[1]
    first, second = map(json.loads, out.splitlines())
    assert list(first) == ["moves", "best", "value", "policy"]
    assert (first["moves"], first["best"], first["value"], second["moves"]) == ("1425", "3", 1, "-")
    assert sum(first["policy"]) == pytest.approx(1)
    raw = call("analyse RUN --positions moves.txt --simulations 0")[1]
    assert raw.startswith("1425  best ")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("trian", "'trian'; did you mean 'train'"),
        ("train", "name a preset"),
        ("train conect-four", "'conect-four'; did you mean 'connect-four'"),
        ("train pig-acelerator", "did you mean 'pig-accelerator'"),
        ("train missing.toml", "cannot read missing.toml"),
        ("train tic-tac-toe --minuets 1", "'--minuets'; did you mean '--minutes'"),
        ("train tic-tac-toe --lanes 1", "did you mean '--self-play.lanes'"),
        ("train tic-tac-toe --minutes ten", "--minutes: could not convert"),
        ("train tic-tac-toe --minutes", "Missing value"),
        ("train tic-tac-toe --minutes -1", "minutes: -1.0 is not allowed"),
        ("train tic-tac-toe --minutes 1 --iterations 1", "only one budget"),
        ("train tic-tac-toe --search.policy puc", "did you mean 'puct'"),
        ("train tic-tac-toe --out RUN", "--out, or continue it with: jaxzero resume"),
        ("train tic-tac-toe --out moves.txt", "cannot write in moves.txt"),
        ("train alphazero", "--env"),
        ("train alphazero --env pgx:otello", "did you mean 'pgx:othello'"),
        ("train alphazero --env pgx:kuhn_poker", "hidden information"),
        ("train tic-tac-toe --resume", "name one with --out"),
        ("train tic-tac-toe --hosts.count 2", "--hosts.coordinator ADDRESS:PORT"),
        ("resume RUN --hosts.coordinator 127.0.0.1:1 --hosts.index 1", "below hosts.count"),
        ("export RUN --out examples.csv", "ends in .safetensors or .json or .npz"),
        ("eval RUN@3", "choose from 2, 4"),
        ("eval optimal --env sogo", "only pig"),
        ("eval minimax:2 --env pig", "it has chance"),
        ("resume nowhere", "holds no run"),
        ("eval", "Missing from jaxzero eval: AGENT"),
        ("eval random --env pgx:2048 --opponent random", "1-player game; give no opponent"),
        ("eval " + "x" * 300, "name too long"),
        ("eval random", "--env"),
        ("eval RUN --opponent randon", "did you mean 'random'"),
        ("eval RUN --opponent mcts:x", "as in mcts:1000"),
        ("eval RUN --opponent random --opponent mcts:5", "given twice"),
        ("eval RUN --games 0", "games: 0 is not allowed"),
        ("eval RUN --games 2000000", "from 1 to 1000000"),
        ("eval RUN --simulations 1000000", "from 1 to 20000"),
        ("eval RUN --env connect-four", "plays tic-tac-toe"),
        ("eval RUN --positions moves.txt", "line 3"),
        ("analyse RUN --positions illegal.txt", "line 2: in '11' move 2 (1) is illegal"),
        ("analyse RUN --positions over.txt", "line 1: in '14253' the game is over"),
        ("export connect-four --out examples.npz", "holds only weights"),
        ("eval moves.txt", "is not a .safetensors file"),
        ("eval RUN/snapshots/2.safetensors", "DIR@ITERATION"),
        ("eval connect-four --env sogo", "plays connect-four, not sogo"),
        ("play sogo", "random --env sogo"),
        ("play conect-four", "did you mean 'connect-four'"),
        ("play random --env cartpole", "cartpole has one player"),
        ("play RUN --seat third", "2 players, and so no third seat"),
        ("play RUN --seat last", "--seat"),
        ("tournament", "2 to 64 agents, not 0"),
        ("tournament random --env pig", "2 to 64 agents, not 1"),
        ("tournament RUN random random", "random is entered twice"),
        ("tournament RUN connect-four", "plays connect-four, not tic-tac-toe"),
        ("tournament random mcts:2 --env cartpole", "cartpole has one player"),
        ("tournament RUN random --plot moves.txt", "ends in .png"),
        ("report --out page.html", "no runs"),
        ("report nowhere --out page.html", "nowhere holds no run"),
        ("report RUN --out page.html --games 11", "from 0 to 10"),
        ("report RUN --out page.html --simulations 99999", "from 1 to 20000"),
        ("bench serch", "did you mean 'search'"),
    ],
)
def test_a_mistake_exits_2_with_one_line(call, tmp_path, command, words):
    code, out, err = call(command)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert words in err
    assert not (tmp_path / "runs").exists()


def test_the_sized_preset_says_how_many_devices_to_make_before_its_game_is_built():
    recipe = Recipe.named("alphazero").changed({"env": "tic-tac-toe"})
    assert recipe.config().cpu_devices == recipe.build().config.cpu_devices > 1


def test_help_shows_a_presets_own_defaults(call, capsys):
    with pytest.raises(SystemExit, match="0"):
        call("train connect-four --help")
    assert "--search.simulations" in capsys.readouterr().out


def test_the_package_and_its_help_import_no_jax():
    code = "import sys, jaxzero.cli.main as m; m.main(['--help']); sys.exit('jax' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "analyse" in done.stdout
    assert all(getattr(jz, name) for name in jz.__all__)


@pytest.mark.slow
def test_a_fresh_process_makes_virtual_devices_and_exits_75_when_told_to_stop(tmp_path):
    settings = flags(TINY_RUN | {"iterations": 10**6, "devices": 2, "out": tmp_path})
    command = [sys.executable, "-m", "jaxzero", "train", "tic-tac-toe", *settings]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "tic-tac-toe on 2 x cpu\n"
            assert "left" in process.stderr.readline()
            with pytest.raises(jz.UserError, match="another process"):
                jz.resume(tmp_path)
        finally:
            process.terminate()
        assert "jaxzero resume" in process.stderr.read()
    assert process.returncode == 75
    assert jz.load(tmp_path).state.lanes.ring.size.min() > 0
