"""Each experiment script, at a small size. `make examples` runs these, and `make test` does not."""

import re
from pathlib import Path

import jax
import numpy as np
import pyspiel
import pytest
import tomli_w

import jaxzero as jz
from experiments import catch_ablation, connect_four, leduc, lost_cities, pmap_self_play, sweep
from jaxzero.algorithms.presets import PRESETS
from jaxzero.runs.recipes import Recipe
from tests.support import KEY, TINY, TINY_CFR, TINY_DQN, TINY_RUN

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


def test_connect_four(solved, capsys, monkeypatch):
    monkeypatch.setattr(connect_four, "OPPONENTS", ["random"])
    connect_four.main(minutes=1e-3, positions=(solved,))
    out = capsys.readouterr().out
    assert "against random" in out
    assert f"{solved}: 0.0% mistakes" in out
    assert len(list(solved.parent.glob("runs/*/curves.png"))) == 1


def test_leduc_and_lost_cities(tmp_path, capsys, monkeypatch):
    for name in ("deep-cfr-leduc", "lost-cities"):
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


def test_the_mario_config_is_valid():
    assert Recipe.named(EXPERIMENTS / "mario.toml").config().env == "mario:1-1"


def test_catch_ablation(tmp_path, capsys, monkeypatch):
    small = PRESETS["dqn-catch"]._replace(settings=TINY_DQN | {"env": "catch"})
    monkeypatch.setitem(PRESETS, "dqn-catch", small)
    monkeypatch.setattr(catch_ablation, "VARIANTS", {"plain": catch_ablation.VARIANTS["plain"]})
    catch_ablation.main(seeds=2, iterations=1, out=tmp_path)
    assert "plain: catches 0.0" in capsys.readouterr().out
    assert (tmp_path / "curves.png").exists()
