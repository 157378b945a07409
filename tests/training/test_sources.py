"""Snapshots, exported examples, and runs that start from them."""

import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy
import tomli_w

import jaxzero as jz
from jaxzero.config.base import stored_settings
from jaxzero.runs.recipes import Recipe
from jaxzero.storage.folder import RunFolder
from jaxzero.training.continuing import continued_algorithm
from tests.support import TINY_RUN, assert_same


def train(out, **changes):
    return jz.train("tic-tac-toe", out=out, progress=False, **TINY_RUN | changes)


@pytest.fixture(scope="module")
def exported(tiny_run, tmp_path_factory):
    file = tmp_path_factory.mktemp("exports") / "examples.npz"
    tiny_run.export(file)
    return file


def test_a_snapshot_is_the_weights_of_its_iteration(copy):
    run, early, late = (jz.load(f"{copy}{at}") for at in ("", "@2", "@4"))
    assert_same(late.params, run.params)
    shutil.rmtree(copy / "checkpoints" / "4")
    assert_same(early.params, jz.load(copy).params)
    with pytest.raises(jz.UserError, match=r"unknown snapshot.*choose from 2, 4"):
        jz.load(f"{copy}@3")
    (copy / "snapshots" / "2.safetensors").write_bytes(b"torn")
    with pytest.raises(jz.UserError, match="is damaged"):
        jz.make_agent(f"{copy}@2", run.env)


def test_by_default_there_is_a_snapshot_for_each_tenth_of_the_budget(tmp_path):
    run = train(tmp_path, iterations=25, snapshot_every=None, checkpoint_every=None)
    assert run.snapshots == [3, 5, 8, 10, 13, 15, 18, 20, 23, 25]


def test_exported_weights_play_alone_and_start_a_run(copy, tmp_path):
    snapshot, file = jz.load(f"{copy}@2"), tmp_path / "new" / "mine.safetensors"
    count, totals = snapshot.export(file), snapshot.totals
    wanted = snapshot.analyse("15", simulations=0).policy
    shutil.rmtree(copy)
    player = jz.load(file)
    assert (player.config, player.totals, totals["env_steps"]) == (snapshot.config, totals, 96)
    assert_same(player.analyse("15", simulations=0).policy, wanted)
    assert sum(array.size for array in safetensors.numpy.load_file(file).values()) == count
    run = train(tmp_path / "run", init_from=str(file), learn={"updates": 0}, iterations=1)
    assert_same(run.params, player.params)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(jz.UserError, match="is damaged"):
        jz.load(file)


def test_a_new_run_takes_its_network_from_its_source_unless_given_another(tiny_run):
    def network(preset="alphazero", **settings):
        source = {"env": "connect-four", "init_from": str(tiny_run.path)}
        return jz.make_algorithm(preset, **source, **settings).config.network

    assert network() == network("connect-four") == tiny_run.config.network
    assert network(network={"width": 24}) == tiny_run.config.network.replace(width=24)
    assert network("connect-four-accelerator") == tiny_run.config.network.replace(dtype="bfloat16")
    assert network(init_partial=True).torso == "mlp"
    assert network("connect-four", init_partial=True).torso == "lines"


def test_a_preset_that_changed_its_game_still_follows_a_run_of_the_former_one(tmp_path):
    former = jz.make_algorithm("pgx-othello-accelerator").config
    (folder := RunFolder(tmp_path)).config_file.write_text(
        tomli_w.dumps(stored_settings(former) | {"run": {"format": 1, "algorithm": "alphazero"}})
    )
    assert jz.make_algorithm("othello-accelerator").env.name == "othello"
    assert jz.make_algorithm("othello-accelerator", env="pgx:2048").config.network == former.network
    assert jz.make_algorithm("go-9x9-accelerator", env="go-9x9").config.network.ownership
    started = jz.make_algorithm("othello-accelerator", init_from=str(tmp_path))
    assert started.config == former.replace(init_from=str(tmp_path))
    resumed = continued_algorithm(Recipe.named("othello-accelerator"), folder, any_seed=False)
    assert resumed.config == former


def test_an_exported_file_cannot_name_code_to_run(tiny_run, tmp_path):
    config = (tiny_run.path / "config.toml").read_text().replace("tic-tac-toe", "mine.py:Mine")
    metadata = {"config": config, "totals": "{}"}
    safetensors.numpy.save_file({}, file := tmp_path / "theirs.safetensors", metadata)
    with pytest.raises(jz.UserError, match="only if you name it"):
        jz.load(file)


def test_the_shipped_go_network_is_small_and_knows_a_dead_chain():
    shipped = jz.load("go-9x9")
    assert shipped.path.stat().st_size < 2e6
    assert shipped.config == jz.make_algorithm("go-9x9-hour").config
    # White's four stones from C5 to F5 have their last liberty at G5.
    moves = "C4-C5-D4-D5-E4-E5-F4-F5-C6-H2-D6-H8-E6-B2-F6-B8-B5-G2"
    assert shipped.analyse(moves, simulations=0).value > 0.5


@pytest.mark.slow
def test_the_shipped_othello_network_is_small_and_beats_a_search():
    shipped = jz.load("othello")
    assert shipped.path.stat().st_size < 2e6
    assert shipped.config == jz.make_algorithm("othello").config
    opponent, key = jz.make_agent("mcts:16", shipped.env), jax.random.key(0)
    assert jz.play_match(shipped.env, shipped.agent(0), opponent, 8, key).wins == 8


def test_the_shipped_network_is_as_the_docs_say_and_yields_to_a_run_of_its_name(copy, monkeypatch):
    shipped = jz.load("connect-four")
    assert shipped.path.stat().st_size < 3e6
    assert shipped.totals["seconds"] >= 3600
    second_hour = {"init_from": "hour.safetensors", "optimizer": {"muon_learning_rate": 0.02}}
    assert shipped.config == jz.make_algorithm("connect-four-hour", **second_hour).config
    assert shipped.analyse("", simulations=0).best == "4"  # The only win (Allis, 1988).
    monkeypatch.chdir(copy.parent)
    copy.rename("connect-four")
    assert jz.load("connect-four").env.name == "tic-tac-toe"


def test_an_export_holds_every_finished_game(tiny_run, exported):
    with np.load(exported) as arrays:
        examples = dict(arrays)
    assert sorted(examples) == ["legal", "observation", "policy", "value"]
    lengths = (line["games"] * (line["game_length_mean"] or 0) for line in tiny_run.metrics)
    assert len(examples["value"]) == round(sum(lengths))
    assert (examples["legal"] == ~examples["observation"].any(axis=3).reshape(-1, 9)).all()
    np.testing.assert_allclose(examples["policy"].sum(axis=1), 1, atol=2e-3)
    with pytest.raises(jz.UserError, match="already exists"):
        tiny_run.export(exported)


def rows_in_any_order(examples):
    return sorted(zip(*(examples[name].tolist() for name in sorted(examples)), strict=True))


def test_self_play_alone_from_a_snapshot_and_examples(copy, exported, tmp_path):
    def remove_the_sources(line):
        shutil.rmtree(copy, ignore_errors=True)
        raise KeyboardInterrupt

    wanted, out = jz.load(f"{copy}@2").params, tmp_path / "run"
    changes = {"init_from": f"{copy}@2", "init_examples": str(exported), "learn": {"updates": 0}}
    changes["replay"] = {"capacity": 512, "initial_window": 0.01}
    with pytest.raises(KeyboardInterrupt):
        train(out, on_iteration=remove_the_sources, evaluation={"every": 0}, **changes)
    jz.load(out).export(tmp_path / "again.npz")
    with np.load(exported) as before, np.load(tmp_path / "again.npz") as after:
        assert rows_in_any_order(before) == rows_in_any_order(after)
        count = len(values := before["value"])
    assert len(np.unique(jz.load(out).sample(2000)["value"])) == len(np.unique(values))
    run = jz.resume(out)
    assert_same(run.params, wanted)
    assert (run.metrics[-1]["updates"], run.state.lanes.ring.size.sum()) == (0, count + 4 * 48)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"policy": np.zeros((3, 9))}, r"policy has shape \(3, 9\)"),
        ({"value": None}, "no array 'value'"),
        ({"legal": np.array([{"code": print}])}, "plain arrays"),
        ({"value": lambda x: x * np.nan}, "not a finite number"),
        (
            dict.fromkeys(["observation", "legal", "policy", "value"], lambda x: x.repeat(9, 0)),
            "replay.capacity at least",
        ),
    ],
)
def test_examples_that_do_not_fit_are_refused(exported, tmp_path, change, message):
    with np.load(exported) as arrays:
        examples = dict(arrays)
    examples |= {
        name: new(examples[name]) if callable(new) else new for name, new in change.items()
    }
    np.savez(tmp_path / "bad.npz", **{name: x for name, x in examples.items() if x is not None})
    with pytest.raises(jz.UserError, match=message):
        train(tmp_path / "run", init_examples=str(tmp_path / "bad.npz"))
    assert not (tmp_path / "run").exists()


def test_weights_of_another_network_are_refused(tiny_run, tmp_path):
    with pytest.raises(jz.UserError, match=r"init_from: .* does not fit"):
        train(tmp_path, init_from=str(tiny_run.path), network={"width": 8})
