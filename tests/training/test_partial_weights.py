"""`init_partial` loads the layers that match, and lists the rest."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.runs.player import state_shapes
from jaxzero.storage.exports import write_export
from jaxzero.storage.folder import config_text
from jaxzero.storage.tables import flattened, named_leaves
from jaxzero.training.sources import Sources
from tests.support import CONNECT_FOUR, TINY_RUN, tiny
from tests.training.bandit import train

STORED = Path(__file__).parents[1] / "stored"
DEEPER = {"blocks": 1}


def loaded_into(algorithm, name):
    config = algorithm.config.replace(init_from=str(name), init_partial=True)
    return Sources.read(algorithm, config, state_shapes(algorithm)).weights


def test_what_does_not_match_is_fresh_for_each_seed(tmp_path, caplog):
    source = train(tmp_path / "source", seed=5)
    settings = {"size": 12, "rate": 0.0, "seeds": 2}
    with pytest.raises(jz.UserError, match=r"init_from: .* does not fit .* --init-partial"):
        train(tmp_path / "runs", init_from=str(source.path), **settings)
    runs = train(tmp_path / "runs", init_from=str(source.path), init_partial=True, **settings)
    for run, fresh in zip(runs, train(tmp_path / "fresh", **settings), strict=True):
        assert run.params["offset"] == source.params["offset"] != fresh.params["offset"]
        np.testing.assert_array_equal(run.params["preferences"], fresh.params["preferences"])
    assert (
        "loaded: dropout, offset\n  freshly initialised: preferences\n  unused: pre" in caplog.text
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """An export of a network for tic-tac-toe, with a hidden layer whose size suits any game."""
    algorithm, file = tiny(network=DEEPER), tmp_path_factory.mktemp("source") / "w.safetensors"
    shapes, generator = state_shapes(algorithm).shared.params, np.random.default_rng(0)
    params = jax.tree.map(lambda x: generator.normal(size=x.shape).astype(x.dtype), shapes)
    write_export(file, params, config_text(algorithm.config, algorithm, {}), {})
    return jz.load(file)


def test_a_layer_is_taken_whole_across_games(source):
    """The first layer's bias has the same shape in both games, but its kernel does not."""
    algorithm, stored = tiny(CONNECT_FOUR, network=DEEPER), flattened(source.params)
    fresh = named_leaves(state_shapes(algorithm).shared.params)
    same_shape = {name for name in stored if stored[name].shape == fresh[name].shape}
    whole = {name for name in same_shape if re.sub("bias$", "kernel", name) in same_shape}
    whole |= {name for name in same_shape if re.sub("bias$", "kernel", name) not in stored}
    loaded = loaded_into(algorithm, source.path)
    assert set() < loaded.keys() == whole < same_shape
    assert all((loaded[name] == stored[name]).all() for name in loaded)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["", "@2", ".safetensors"])
@pytest.mark.parametrize("name", ["alphazero-1", "muzero-1", "dqn-1", "deep-cfr-1"])
def test_every_stored_form_of_format_1_is_a_source(name, suffix):
    player = jz.load(f"{STORED / name}{suffix}")
    loaded, stored = loaded_into(player.algorithm, f"{STORED / name}{suffix}"), player.params
    np.testing.assert_equal(loaded, flattened(stored))


@pytest.mark.slow
def test_a_run_on_another_game_starts_from_the_matching_layers(source, tmp_path):
    settings = TINY_RUN | {"learn": {"updates": 0}, "evaluation": {"every": 0}, "iterations": 1}
    settings |= {"env": "connect-four", "init_from": str(source.path), "init_partial": True}
    settings["network"] = TINY_RUN["network"] | DEEPER
    run = jz.train("tic-tac-toe", out=tmp_path, progress=False, **settings)
    loaded, params = loaded_into(run.algorithm, source.path), flattened(run.params)
    np.testing.assert_equal({name: params[name] for name in loaded}, loaded)
    assert len(loaded) < len(params)


def test_it_is_refused_if_there_is_nothing_to_load(source, tmp_path):
    with pytest.raises(jz.UserError, match="init_from: no layer of"):
        train(tmp_path / "run", init_from=str(source.path), init_partial=True)
    with pytest.raises(jz.UserError, match="give --init-from too"):
        train(tmp_path / "run", init_partial=True)
    assert not (tmp_path / "run").exists()
