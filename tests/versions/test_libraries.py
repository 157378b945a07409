"""Each algorithm and each library at work. `make oldest` and `make newest` run these."""

import importlib.metadata
import json
import os
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from flax import nnx
from packaging.requirements import Requirement
from packaging.version import Version

import jaxzero as jz
from jaxzero.cli.main import main
from jaxzero.storage import streaming
from tests.support import TINY, TINY_CFR, TINY_DQN, TINY_MUZERO, flags, tiny

STORED = Path(__file__).parents[1] / "stored"
MUON = {"optimizer": {"name": "muon"}}
RUNS = {
    "alphazero": TINY | MUON | {"env": "pgx:tic_tac_toe"},
    "muzero": TINY_MUZERO | MUON | {"env": "tic-tac-toe"},
    "dqn": TINY_DQN | {"env": "gym:CartPole-v1"},
    "deep-cfr": TINY_CFR | {"env": "kuhn"},
}


@pytest.mark.skipif(os.environ.get("VERSIONS") != "oldest", reason="for `make oldest`")
def test_every_lower_bound_is_what_is_installed():
    installed = {
        each.name.lower().replace("_", "-"): each.version
        for each in importlib.metadata.distributions()
    }
    checked = 0
    for wanted in map(Requirement, importlib.metadata.requires("jaxzero")):
        bounds = [Version(each.version) for each in wanted.specifier if each.operator == ">="]
        if bounds and (version := installed.get(wanted.name.lower())):
            parts = max(len(bounds[0].release), 2)
            assert (*Version(version).release, 0)[:parts] == (*bounds[0].release, 0)[:parts], wanted
            checked += 1
    assert checked > 20


@pytest.mark.parametrize("algorithm", RUNS)
def test_an_algorithm_trains_resumes_and_plays(algorithm, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streaming, "CHUNK_BYTES", 2**12)  # So that the replay is streamed.
    settings = RUNS[algorithm] | {"iterations": 3, "cpu_devices": 1, "evaluation": {"every": 0}}
    for command in (
        ["train", algorithm, "--out", "run", *flags(settings)],
        ["resume", "run", "--iterations", "4"],
        ["export", "run", "--out", "run.safetensors"],
        ["report", "run", "--out", "run.html", "--games", "0"],
        ["eval", "run.safetensors", "--games", "4", "--json"],
    ):
        assert main(command) == 0, command
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["results"][0]["games"] == 4
    run = jz.load("run")
    assert run.metrics[-1]["updates"] > run.metrics[-2]["updates"] > 0
    assert run.metrics[-1]["loss"] >= 0
    assert run._repr_png_().startswith(b"\x89PNG")


def test_a_run_of_format_1_opens(tmp_path):
    run = jz.load(shutil.copytree(STORED / "dqn-1", tmp_path / "run"))
    assert run.totals["iteration"] == 4
    assert run.state.lanes.replay.ring.size.min() > 0


def test_an_nnx_network_is_accepted():
    class Model(nnx.Module):
        def __init__(self, rngs):
            self.layer = nnx.Linear(18, 10, rngs=rngs)

        def __call__(self, boards):
            outputs = self.layer(jnp.float32(boards).reshape(len(boards), -1))
            return outputs[:, :9], outputs[:, 9]

    algorithm = tiny(parts={"network": jz.Network.from_nnx(Model)})
    params = jax.eval_shape(algorithm.init, jax.random.key(0)).shared.params
    assert params["layer"]["kernel"].shape == (18, 10)


def test_the_extras_work(tmp_path):
    jz.check_env(jz.make_env("atari:pong"))
    assert jz.play("random", env="tic-tac-toe")._repr_mimebundle_()
    video = tmp_path / "game.gif"
    assert main(["eval", "random", "--env", "catch", "--games", "2", "--video", str(video)]) == 0
    assert video.read_bytes().startswith(b"GIF")
    assert main(["tournament", "random", "minimax:1", "--env", "tic-tac-toe", "--games", "4"]) == 0
