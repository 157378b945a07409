"""`experiments/own_algorithm.py`, copied out of the checkout, through every command."""

import io
import json
import shutil
from pathlib import Path

import jax
import pytest

import jaxzero as jz
from experiments import own_algorithm
from tests.dict_games import DictTicTacToe
from tests.support import CONNECT_FOUR, KEY, assert_same, trained

SCRIPT = Path(own_algorithm.__file__)
MINE = "--algorithm mine.py:make"
SMALL = (
    "--env connect-four --self-play.lanes 8 --self-play.moves 8 --batch 32 --network.width 16 "
    "--network.torso mlp --network.blocks 0 "
    "--optimizer.name adamw --alpha 1 --checkpoint-every 2 --snapshot-every 2"
)


def test_it_is_short():
    assert len(SCRIPT.read_text(encoding="utf-8").splitlines()) <= 100


@pytest.mark.slow
@pytest.mark.parametrize("spread", ["--devices 2", "--seeds 3", "--devices 2 --seeds 3"])
def test_every_command_works_and_a_resume_is_exact(spread, call, monkeypatch):
    def succeeds(command):
        code, out, errors = call(command)
        assert code == 0, errors
        return out

    shutil.copy(SCRIPT, "mine.py")
    succeeds(f"train mine.py:make {SMALL} {spread} --iterations 4 --out whole")
    for last in shutil.copytree("whole", Path("broken")).rglob("checkpoints/4"):
        shutil.rmtree(last)
    succeeds(f"resume broken {MINE}")
    seeds = [f"/seed-{seed}" for seed in range(3)] if "seeds" in spread else [""]
    for seed in seeds:
        whole, broken = (jz.load(name + seed, "mine.py:make") for name in ("whole", "broken"))
        assert_same(broken.state, whole.state)
        assert (whole.config.alpha, whole.totals["updates"]) == (1, 8)
    run = "whole" + seeds[-1]
    code, _, errors = call(f"eval {run}")
    assert (code, MINE in errors) == (2, True)
    succeeds(f"export {run} {MINE} --out mine.safetensors")
    results = [
        succeeds(f"eval {agent} {MINE} --opponent minimax:1 --games 8 --json")
        for agent in (run, "mine.safetensors")
    ]
    assert results[0] == results[1]
    ratings = succeeds(f"tournament whole {run}@2 random {MINE} --games 4 --json")
    assert len(json.loads(ratings)["ratings"]) == len(seeds) + 2
    monkeypatch.setattr("sys.stdin", io.StringIO("4\nhint\nquit\n"))
    assert "Hint: " in succeeds(f"play {run} {MINE}")
    succeeds(f"report whole {MINE} --out report.html --games 1")
    assert "No games" not in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_it_really_learns_connect_four():
    config = own_algorithm.KlentConfig().replace(iterations=60, network={"width": 64, "blocks": 1})
    algorithm = own_algorithm.make(CONNECT_FOUR, config)
    agent = algorithm.agent(trained(algorithm)[0].shared.params)
    match = jz.play_match(CONNECT_FOUR, agent, jz.make_agent("minimax:2", CONNECT_FOUR), 200, KEY)
    assert match.wins > 120


@pytest.mark.parametrize(
    "name", ["othello-6x6", "pig", "pgx:hex", pytest.param(DictTicTacToe(), id="dict")]
)
def test_it_fits_other_games(name):
    algorithm = own_algorithm.make(jz.make_env(name), own_algorithm.KlentConfig())
    state = jax.eval_shape(algorithm.init, KEY)
    assert jax.eval_shape(algorithm.step, state)[0] == state
