"""Each script in `benchmarks/`, at a small size. `make examples` runs these."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

import jaxzero as jz
from benchmarks import (
    ablation,
    board_ablation,
    device_parity,
    exploit_against_exact,
    kill_and_resume,
    label_positions,
    muzero_options,
    one_position,
    pgx_baseline,
    preset_curves,
    presets_against_revision,
    run_costs,
    subtree_reuse,
    untuned_against_revision,
)
from jaxzero.algorithms.presets import PRESETS
from tests.support import CONNECT_FOUR, TINY, TINY_DQN, TINY_MUZERO, flags

pytestmark = pytest.mark.examples

CHECKOUT = Path(__file__).parents[2]
SCRIPTS = [
    file
    for file in sorted(CHECKOUT.glob("benchmarks/*.py"))
    if '"__main__"' in file.read_text(encoding="utf-8")
]


@pytest.fixture
def solved(tmp_path, monkeypatch):
    """A small solved file, in a fresh working folder, with the Connect Four preset made tiny."""
    monkeypatch.chdir(tmp_path)
    small = PRESETS["connect-four"]._replace(settings=TINY | {"env": "connect-four", "minutes": 1})
    monkeypatch.setitem(PRESETS, "connect-four", small)
    (tmp_path / "solved.tsv").write_text("131415\tWLLLLLL\n")
    return tmp_path / "solved.tsv"


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_each_script_prints_its_help(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script), "--help"])
    with pytest.raises(SystemExit) as stopped:
        runpy.run_path(str(script), run_name="__main__")
    assert (stopped.value.code, "usage:" in capsys.readouterr().out) == (0, True)


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout")
def test_presets_against_revision(capsys):
    presets_against_revision.main("HEAD", ("dqn-cartpole",), seeds=2, runs=1, iterations=2)
    out = capsys.readouterr().out
    assert re.search(r"dqn-cartpole speed: \S+ ms against \S+, \d\S+x", out)
    rows = re.findall(r"mean return, (.*): (\S+), (\S+) \(range (\S+) to (\S+)\)", out)
    assert [label for label, *_ in rows] == ["this checkout", "HEAD"]
    for _, first, second, low, high in rows:
        assert sorted([first, second], key=float) == [low, high]
    with pytest.raises(SystemExit, match="git has no jaxzero at 'no-such-revision'"):
        presets_against_revision.main("no-such-revision")


def test_one_position(capsys):
    agent = str(CHECKOUT / "tests" / "stored" / "alphazero-1.safetensors")
    one_position.main(agent, simulations=16, positions=2, games=2, opening_moves=2)
    out = capsys.readouterr().out
    assert re.search(r"several leaves: \S+ ms and \d+ new simulations a move\n\S+x as fast", out)
    assert re.findall(r"(\w+) trees score .* in 2", out) == ["fresh", "reused"]


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout")
def test_untuned_against_revision(tmp_path, capsys, monkeypatch):
    trained = []

    def train_once(code, env, minutes, folder):
        """Trains one tiny run in this process, which then stands for both revisions' runs."""
        short = {"iterations": 1, "evaluation": {"every": 0}, "replay": {"capacity": 1024}}
        if not trained:
            jz.train("alphazero", out=folder, env=env, **TINY | short)
        else:
            shutil.copytree(trained[0], folder)
        trained.append(folder)

    monkeypatch.setattr(untuned_against_revision, "train", train_once)
    untuned_against_revision.main("HEAD", tmp_path, envs=("gomoku-9x9",), games=4, simulations=0)
    # Equal agents that play each opening from both sides win as often as they lose.
    assert re.search(r"gomoku-9x9: (\d) wins, \d draws and \1 losses", capsys.readouterr().out)
    assert len(trained) == 2


def test_device_parity(capsys, monkeypatch):
    # Every move of CartPole pays, so even so short a run has something to learn.
    small = PRESETS["dqn-cartpole"]._replace(settings=TINY_DQN | {"env": "cartpole"})
    monkeypatch.setitem(PRESETS, "dqn-cartpole", small)
    device_parity.main("dqn-cartpole", iterations=10)
    assert "differs by 0.0e" in capsys.readouterr().out


def test_label_positions(tmp_path):
    """The first player wins only from the middle column (Allis, 1988)."""
    (tmp_path / "set").write_text("- 1\n111111 0\n44 0\n")
    label_positions.main([tmp_path / "set"], out=tmp_path / "out", count=2)
    first, second = (tmp_path / "out" / "set.tsv").read_text().splitlines()
    assert first == "-\tLLDWDLL"
    assert second.startswith("111111\tx")
    assert len(jz.SolvedPositions.read(CONNECT_FOUR, tmp_path / "out" / "set.tsv")) == 2
    with pytest.raises(jz.UserError, match="exists"):
        label_positions.main([tmp_path / "set"], out=tmp_path / "out")


def test_pgx_baseline(solved, capsys, monkeypatch):
    for name, size in {"LANES": 2, "MOVES": 8, "SIMULATIONS": 2, "BATCH": 8}.items():
        monkeypatch.setattr(pgx_baseline, name, size)
    pgx_baseline.main([solved], minutes=1e-6)
    assert re.search(r"^\d+x sooner$", capsys.readouterr().out, re.MULTILINE)


def test_subtree_reuse_and_run_costs(tiny_run, capsys):
    subtree_reuse.main(tiny_run.path, simulations=40, lanes=(2,), moves=4)
    run_costs.main(tiny_run.path)
    assert re.search(r"[1-9]\d?\.\d% of root visits(.|\n)*evaluation: \d", capsys.readouterr().out)


def test_preset_curves(copy, tmp_path):
    preset_curves.main([copy.name], runs=copy.parent, out=tmp_path)
    assert 5000 < (tmp_path / "copy.png").stat().st_size < 50_000


def test_exploit_against_exact(capsys):
    exploit_against_exact.main(env="kuhn", minutes=0.2, cfr_iterations=(0,), seeds=1)
    assert re.search(r"^0 iterations of CFR: exact 0\.458\d; ", capsys.readouterr().out)


def test_kill_and_resume(capsys):
    """With real processes."""
    small = " ".join(flags(TINY | {"evaluation": {"every": 0}}))
    kill_and_resume.main(kills=1, iterations=20, longest=0.3, flags=small)
    assert re.search(r"^1 kills, .* 20 lines are the same$", capsys.readouterr().out, re.MULTILINE)


def test_muzero_options(solved, capsys, monkeypatch):
    small = {"iterations": 1, "network": TINY_MUZERO["network"], "cpu_devices": 1}
    monkeypatch.setattr(muzero_options, "SHORT_RUN", muzero_options.SHORT_RUN | small)
    monkeypatch.setattr(muzero_options, "LEARN", {"updates": 0})
    for changes in muzero_options.ROWS.values():
        jz.make_algorithm("muzero-connect-four", learn=changes)
    muzero_options.main([solved], seeds=1, only=("neither",))
    assert re.search(r"neither, seed 0: .* \d+ wins in 200", capsys.readouterr().out)


def test_board_ablation(tmp_path, capsys, monkeypatch):
    for changes in board_ablation.WITHOUT.values():
        config = jz.AlphaZeroConfig().replace(**PRESETS["go-9x9"].settings)
        assert (config.replace(**changes) == config) == (not changes)
    monkeypatch.setitem(PRESETS, "go-9x9", PRESETS["go-9x9"]._replace(settings=TINY))
    board_ablation.main(tmp_path, minutes=1e-6, only=("nothing",), games=4, env="go(size=3)")
    assert "without nothing: 50.0%, +0 Elo" in capsys.readouterr().out


def test_ablation(solved, capsys):
    for changes in ablation.WITHOUT.values():
        jz.make_algorithm("connect-four", **changes)
    ablation.main([solved], minutes=1e-6, only=("nothing",))
    assert " raw, 0.00% at 64" in capsys.readouterr().out
