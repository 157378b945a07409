"""Each experiment script, at a small size. `make examples` runs these, and `make test` does not."""

import re
from pathlib import Path

import jax
import numpy as np
import pyspiel
import pytest
import tomli_w

import jaxzero as jz
from benchmarks import (
    ablation,
    device_parity,
    kill_and_resume,
    label_positions,
    muzero_options,
    pgx_baseline,
    preset_curves,
    run_costs,
    subtree_reuse,
)
from experiments import catch_ablation, connect_four, leduc, lost_cities, pmap_self_play, sweep
from jaxzero.algorithms.presets import PRESETS
from jaxzero.runs.recipes import Recipe
from tests.support import CONNECT_FOUR, KEY, TINY, TINY_CFR, TINY_DQN, TINY_MUZERO, TINY_RUN, flags

pytestmark = pytest.mark.examples

EXPERIMENTS = Path(__file__).parents[1] / "experiments"


@pytest.fixture
def solved(tmp_path, monkeypatch):
    """A small solved file, in a fresh working folder, with the presets made tiny."""
    monkeypatch.chdir(tmp_path)
    for name in ("connect-four", "tic-tac-toe"):
        small = PRESETS[name]._replace(settings=TINY | {"env": name, "minutes": 1})
        monkeypatch.setitem(PRESETS, name, small)
    (tmp_path / "solved.tsv").write_text("131415\tWLLLLLL\n")
    return tmp_path / "solved.tsv"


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


def test_connect_four(solved, capsys, monkeypatch):
    monkeypatch.setattr(connect_four, "OPPONENTS", ["random"])
    connect_four.main(minutes=1e-3, positions=(solved,))
    out = capsys.readouterr().out
    assert "against random" in out
    assert f"{solved}: 0.0% mistakes" in out
    assert len(list(solved.parent.glob("runs/*/curves.png"))) == 1


def test_leduc_and_lost_cities(tmp_path, capsys, monkeypatch):
    for name in ("deep-cfr-leduc", "deep-cfr-lost-cities"):
        settings = PRESETS[name].settings
        small = {"advantage": settings["advantage"] | TINY_CFR["advantage"], "cpu_devices": 1}
        small["traversal"] = settings["traversal"] | {"count": 16}
        monkeypatch.setitem(PRESETS, name, PRESETS[name]._replace(settings=settings | small))
    leduc.main(out=tmp_path / "leduc", iterations=2)
    lost_cities.main(minutes=1e-3, games=4, env="lost-cities-small", out=tmp_path / "cities")
    out = capsys.readouterr().out
    assert 1 < float(re.search(r"NashConv (\S+) after 2", out)[1]) < 10
    assert "itself: " in out


def test_pmap_self_play(solved, capsys):
    pmap_self_play.main(iterations=2)
    assert re.search(r"iteration 2 on 4 devices.*loss \d\.\d", capsys.readouterr().out)


def test_pgx_baseline(solved, capsys, monkeypatch):
    for name, size in {"LANES": 2, "MOVES": 8, "SIMULATIONS": 2, "BATCH": 8}.items():
        monkeypatch.setattr(pgx_baseline, name, size)
    pgx_baseline.main([solved], minutes=1e-6)
    assert re.search(r"^\d+x sooner$", capsys.readouterr().out, re.MULTILINE)


def test_hex_is_openspiels():
    env, winners = jz.make_env(f"{EXPERIMENTS / 'hex.py'}:Hex"), set()
    step, rng = jax.jit(env.step), np.random.default_rng(0)
    for _ in range(30):
        ours, theirs = env.init(KEY), pyspiel.load_game("hex(board_size=5)").new_initial_state()
        while not theirs.is_terminal():
            assert not ours.terminated
            ours = step(ours, action := rng.choice(theirs.legal_actions()), KEY)
            theirs.apply_action(action)
        assert ours.rewards.tolist() == theirs.returns()
        winners.add(theirs.returns()[0])
    assert winners == {-1, 1}


def test_classic_alphazero(tmp_path):
    small = {"env": "tic-tac-toe", "gating": {"every": 2, "games": 4}, "cpu_devices": 1}
    settings = TINY_RUN | small | {"evaluation": {"every": 0}, "progress": False}
    lines = jz.train(EXPERIMENTS / "classic_alphazero.toml", out=tmp_path, **settings).metrics
    assert [line["gate_promoted"] is not None for line in lines] == [False, True, False, True]
    assert all(0 < line["inherited_share"] < 1 for line in lines)


def test_sweep(tmp_path, capsys):
    settings = TINY_RUN | {"preset": "tic-tac-toe"}
    (tmp_path / "small.toml").write_text(tomli_w.dumps(settings))
    sweep.main("evaluation.games", ["4", "8"], str(tmp_path / "small.toml"), seeds=2, out=tmp_path)
    assert len(re.findall(r"games = \d: score/random 0\.\d+ \(", capsys.readouterr().out)) == 2
    assert jz.load(tmp_path / "evaluation.games=4" / "seed-1").config.evaluation.games == 4
    assert (tmp_path / "curves.png").exists()


def test_subtree_reuse_and_run_costs(tiny_run, capsys):
    subtree_reuse.main(tiny_run.path, simulations=40, lanes=(2,), moves=4)
    run_costs.main(tiny_run.path)
    assert re.search(r"[1-9]\d?\.\d% of root visits(.|\n)*evaluation: \d", capsys.readouterr().out)


def test_preset_curves(copy, tmp_path):
    preset_curves.main([copy.name], runs=copy.parent, out=tmp_path)
    assert 5000 < (tmp_path / "copy.png").stat().st_size < 50_000


def test_the_mario_config_is_valid():
    assert Recipe.named(EXPERIMENTS / "mario.toml").config().env == "mario:1-1"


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


def test_catch_ablation_and_device_parity(tmp_path, capsys, monkeypatch):
    small = PRESETS["dqn-catch"]._replace(settings=TINY_DQN | {"env": "catch"})
    monkeypatch.setitem(PRESETS, "dqn-catch", small)
    monkeypatch.setattr(catch_ablation, "VARIANTS", {"plain": catch_ablation.VARIANTS["plain"]})
    catch_ablation.main(seeds=2, iterations=1, out=tmp_path)
    device_parity.main(iterations=10)
    assert re.search(r"plain: catches 0\.0(.|\n)*differs by 0\.0e", capsys.readouterr().out)
    assert (tmp_path / "curves.png").exists()


def test_ablation(solved, capsys):
    for changes in ablation.WITHOUT.values():
        jz.make_algorithm("connect-four", **changes)
    ablation.main([solved], minutes=1e-6, only=("nothing",))
    assert " raw, 0.00% at 64" in capsys.readouterr().out
