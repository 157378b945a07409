"""MuZero in the run loop and the commands."""

import json
import re

import jax
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.cli.main import main
from jaxzero.runs.player import state_shapes
from jaxzero.training.devices import DeviceLayout, make_mesh
from tests.support import (
    KEY,
    TINY_MUZERO,
    Corridor,
    Counter,
    assert_resumes_bit_for_bit,
    assert_same,
    flags,
    tiny,
    tiny_muzero,
)

OPTIONS = {"reanalyse_share": 0.25, "consistency_weight": 1, "bootstrap": "network"}
SETTINGS = TINY_MUZERO | {
    "learn": TINY_MUZERO["learn"] | OPTIONS,
    "iterations": 4,
    "checkpoint_every": 2,
    "devices": 2,
    "evaluation": {"every": 0},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two seeds, on two devices, with every option on."""
    out = tmp_path_factory.mktemp("muzero")
    return jz.train("muzero-tic-tac-toe", out=out, seeds=2, progress=False, **SETTINGS)


@pytest.mark.slow
def test_seeds_and_devices_differ_and_resume_bit_for_bit(runs, tmp_path):
    assert_resumes_bit_for_bit(runs, tmp_path / "copy")
    rows = np.concatenate([run.state.lanes.replay.ring.rows for run in runs])
    assert len(np.unique(rows, axis=0)) == 16
    assert len(np.unique(runs[0].state.lanes.replay.priorities)) > 20
    last = runs[0].metrics[-1]
    assert (last["env_steps"], last["updates"]) == (4 * 48, 8)
    assert 0 < last["consistency_loss"] < 2


@pytest.mark.slow
def test_eval_analyse_and_check(runs, tiny_run, tmp_path, capsys):
    (moves := tmp_path / "moves.txt").write_text("15\n")
    main(["eval", str(runs[0].path), "--opponent", str(tiny_run.path), "--games", "2", "--json"])
    main(["analyse", str(runs[0].path), "--positions", str(moves), "--json"])
    main(["check", "cartpole", "--json"])
    match, answer, check = map(json.loads, capsys.readouterr().out.splitlines())
    assert match["results"][0]["distinct_games"] == 2
    assert np.flatnonzero(answer["policy"]).tolist() == [1, 2, 3, 5, 6, 7, 8]
    assert "muzero" in check["fits"]


@pytest.mark.slow
def test_a_run_starts_from_weights_and_games(runs, tmp_path):
    count = runs[0].export(tmp_path / "games.npz")
    sources = {"init_from": str(runs[0].path), "init_examples": str(tmp_path / "games.npz")}
    settings = SETTINGS | sources | {"iterations": 1, "devices": 1}
    settings["learn"] = settings["learn"] | {"updates": 0}
    run = jz.train("muzero-tic-tac-toe", out=tmp_path / "run", **settings)
    assert_same(run.params, runs[0].params)
    assert run.state.lanes.replay.ring.size.sum() == count + 48 + run.metrics[0]["games"]


def test_exported_games_are_whole_and_start_another_run(runs, tmp_path):
    count = runs[0].export(file := tmp_path / "games.npz")
    with np.load(file) as opened:
        games = dict(opened)
    marks, last = games["observation"].sum(axis=(1, 2, 3)), games["last"]
    assert (last.sum(), last[-1]) == (sum(line["games"] for line in runs[0].metrics), True)
    assert (marks[1:] == np.where(last, 0, marks + 1)[:-1]).all()

    algorithm = tiny_muzero()
    state = algorithm.with_examples(jax.jit(algorithm.init)(KEY), games)
    again = algorithm.examples(state)
    assert len(again["last"]) == count
    assert_same(again["observation"], games["observation"])
    cuts = again["last"] & ~last
    assert 0 < cuts.sum() < 8
    assert (again["sign"][cuts] == 1).all()
    assert state.lanes.replay.trees.totals.min() > 0
    with pytest.raises(jz.UserError, match="holds the games of MuZero"):
        tiny().with_examples(jax.eval_shape(tiny().init, KEY), games)
    with pytest.raises(jz.UserError, match="action must be a whole number from 0 to 8"):
        algorithm.with_examples(state, games | {"action": games["action"] + 1})


def test_the_other_algorithms_files_are_refused(runs, tiny_run, tmp_path, capsys):
    tiny_run.export(file := tmp_path / "examples.npz")
    for flag, source in [("--init-examples", file), ("--init-from", tiny_run.path)]:
        command = ["train", "muzero-tic-tac-toe", *flags(TINY_MUZERO), "--out", tmp_path / "run"]
        assert main([*map(str, command), flag, str(source)]) == 2
    assert re.search(
        "init_examples: it has no array.*\n.*init_from: .* not fit", capsys.readouterr().err
    )
    with pytest.raises(jz.UserError, match="it is alphazero there, and muzero here"):
        jz.load(tiny_run.path, tiny_muzero())
    with pytest.raises(jz.UserError, match=r"give a jaxzero\.MuZeroConfig"):
        jz.muzero(tiny_run.env, tiny_run.config)
    with pytest.raises(jz.UserError, match="alphazero learns no model"):
        tiny_run.view_model()


@pytest.mark.slow
def test_a_model_is_learnt_with_puct_and_the_view_shows_it(tmp_path):
    search = {"policy": "puct", "rescale_values": True}
    algorithm = tiny_muzero(
        Corridor(),
        discount=0.5,
        search=search,
        play=search,
        network={"width": 32, "bins": 11},
        learn={"updates": 20, "batch": 32},
        optimizer={"learning_rate": 0.01},
        self_play={"random_share": 0.3},
    )
    run = jz.train(algorithm, iterations=40, out=tmp_path, evaluation={"every": 0})
    view = run.view_model(depth=1)
    assert (view.action.tolist(), view.reward.tolist()) == ([1] * 4, [10] * 4)
    np.testing.assert_allclose(view.value, [18.75, 17.5, 15, 10])
    np.testing.assert_allclose(view.predicted_reward, [[10] * 4, [np.nan, 10, 10, 10]], atol=1)
    np.testing.assert_allclose(view.predicted_value[:, 1:], [view.value[1:]] * 2, atol=2.5)
    assert (view.predicted_policy[:, 1:, 1] > 0.5).all()
    view.plot(tmp_path / "view.png")
    assert (tmp_path / "view.png").stat().st_size > 10_000
    with pytest.raises(jz.UserError, match="depth: -1"):
        run.view_model(depth=-1)


@pytest.mark.slow
@pytest.mark.parametrize(("devices", "seeds"), [(1, 1), (2, 2)])
def test_nothing_copies_the_ring_or_its_priorities(devices, seeds):
    algorithm = tiny_muzero(replay={"capacity": 2**22})
    spread = DeviceLayout(make_mesh(jz.MuZeroConfig(devices=devices)), seeds)
    shapes = spread.for_all_seeds(state_shapes(algorithm))
    memory = spread.jit(algorithm.step).lower(shapes).compile().memory_analysis()
    # The tree's second level, a sixteenth of its first, is the smallest array that matters.
    assert memory.temp_size_in_bytes < 4 * shapes.lanes.replay.trees.levels[1].size / devices / 2


def test_the_view_adds_no_value_past_a_limit_that_ends_the_game():
    algorithm = tiny_muzero(Counter(), limit_ends_game=True)
    params = jax.tree.map(lambda x: x + jax.random.normal(KEY, x.shape), algorithm.new_params(KEY))
    view = algorithm.view_model(params, depth=1, seed=0, opening_moves=0)
    np.testing.assert_allclose(view.value, np.cumsum(view.reward[::-1])[::-1], atol=1e-6)
