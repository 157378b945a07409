"""Dict observations, BatchNorm and dropout, through each built-in algorithm and its files."""

import shutil

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxzero as jz
from tests.dict_games import DictCorridor, DictTicTacToe
from tests.envs.test_pytree_observations import DictEmulator
from tests.support import (
    KEY,
    TIC_TAC_TOE,
    assert_same,
    tiny,
    tiny_cfr,
    tiny_dqn,
    tiny_muzero,
    trained,
)

QUIET = {"progress": False, "evaluation": {"every": 0}}
OUTCOME = {"sampling": "outcome", "importance": False}
WITH_DICTS = {
    "alphazero": lambda: tiny(DictTicTacToe()),
    "muzero": lambda: tiny_muzero(
        DictTicTacToe(),
        learn={"reanalyse_share": 0.5, "consistency_weight": 1, "bootstrap": "network"},
    ),
    "dqn": lambda: tiny_dqn(DictCorridor(), network={"frames": 2, "memory": 4}),
    "dqn-emulator": lambda: tiny_dqn(DictEmulator(), network={"frames": 2}),
    "deep-cfr": lambda: tiny_cfr(DictTicTacToe(), traversal=OUTCOME),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_DICTS)
def test_dict_observations_train_play_and_export_their_examples(name, tmp_path):
    algorithm = WITH_DICTS[name]()
    run = jz.train(algorithm, iterations=4, out=tmp_path / "run", **QUIET)
    assert run.metrics[-1]["loss"] is not None
    opponent = jz.make_agent("random", run.env) if run.env.num_players == 2 else None
    assert jz.play_match(run.env, run.agent(), opponent, 4, KEY).games == 4
    count = run.export(file := tmp_path / "examples.npz")
    with np.load(file) as arrays:
        assert sum(name.startswith("observation/") for name in arrays) > 1
        assert {len(array) for array in arrays.values()} == {count}
    if name != "deep-cfr":
        again = jz.train(
            algorithm, iterations=1, init_examples=str(file), out=tmp_path / "2", **QUIET
        )
        assert again.metrics[0]["updates"] > 0


@pytest.mark.parametrize("preset", ["alphazero", "muzero", "dqn", "deep-cfr"])
def test_untuned_settings_fit_dict_observations(preset):
    algorithm = jz.make_algorithm(preset, env=DictTicTacToe())
    state = jax.eval_shape(algorithm.init, KEY)
    assert jax.eval_shape(algorithm.step, state)[0] == state
    assert algorithm.working_bytes() > 0


@pytest.mark.slow
def test_dqn_learns_what_only_one_leaf_of_a_dict_shows():
    learn = {"reward_scale": 0.1, "return_steps": 1, "updates": 8}
    algorithm = tiny_dqn(DictCorridor(), iterations=150, learn=learn)
    agent = algorithm.agent(trained(algorithm)[0].shared.params)
    assert jz.play_match(algorithm.env, agent, None, 32, KEY).mean_return == 40


def flat(x):
    return x.reshape(len(x), -1).astype(float)


class LinenNet(nn.Module):
    outputs: int = 10
    split: bool = True

    @nn.compact
    def __call__(self, x, train=False):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.5)(nn.Dense(16)(flat(x)))
        x = nn.Dense(self.outputs, name="head")(
            nn.Dropout(0.1, deterministic=not train)(nn.relu(x))
        )
        return (x[:, :-1], jnp.tanh(x[:, -1])) if self.split else x


class NnxNet(nnx.Module):
    def __init__(self, rngs):
        self.hidden, self.head = nnx.Linear(18, 16, rngs=rngs), nnx.Linear(16, 10, rngs=rngs)
        self.norm, self.dropout = nnx.BatchNorm(16, rngs=rngs), nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, x):
        x = self.head(self.dropout(nnx.relu(self.norm(self.hidden(flat(x))))))
        return x[:, :9], jnp.tanh(x[:, 9])


class Dynamics(nn.Module):
    @nn.compact
    def __call__(self, latent, action, train):
        x = LinenNet(16, split=False)(jnp.hstack([latent, nn.one_hot(action, 9)]), train)
        return jnp.tanh(x[:, :8]), x[:, 8:13], x[:, 13:]


class Prediction(nn.Module):
    @nn.compact
    def __call__(self, latent):
        return nn.Dense(9)(latent), nn.Dense(5)(latent)


def world_model():
    modules = LinenNet(8, split=False), Dynamics(), Prediction()
    return jz.WorldModel(*map(jz.Network.from_linen, modules))


AVERAGED = {"learn": {"average": 0.5}, "optimizer": {"name": "muon"}}
WITH_STATE = {
    "alphazero-linen": lambda: tiny(
        parts={"network": jz.Network.from_linen(LinenNet())}, **AVERAGED
    ),
    "alphazero-nnx": lambda: tiny(parts={"network": jz.Network.from_nnx(NnxNet)}),
    "muzero": lambda: tiny_muzero(parts={"network": world_model()}),
    "dqn": lambda: tiny_dqn(TIC_TAC_TOE, {"network": jz.Network.from_linen(LinenNet(split=False))}),
    "deep-cfr": lambda: tiny_cfr(parts={"network": jz.Network.from_linen(LinenNet(3))}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_STATE)
def test_batch_norm_and_dropout_go_through_sharding_resume_and_export(name, tmp_path):
    algorithm = WITH_STATE[name]()
    settings = {"iterations": 4, "devices": 2, "checkpoint_every": 2, **QUIET}
    run = jz.train(algorithm, out=tmp_path / "whole", **settings)
    means = [x for path, x in jax.tree.leaves_with_path(run.params) if "mean" in str(path)]
    assert len(means) == 1 + (name == "muzero")
    assert all(np.any(mean) for mean in means)
    shutil.rmtree(shutil.copytree(run.path, tmp_path / "broken") / "checkpoints" / "4")
    assert_same(jz.resume(tmp_path / "broken", algorithm, progress=False).state, run.state)
    run.export(file := tmp_path / "weights.safetensors")
    exported = jz.load(file, algorithm)
    assert_same(exported.params, run.params)
    moves = "JK" if name == "deep-cfr" else "5"
    assert exported.analyse(moves, 0).value == run.analyse(moves, 0).value


def test_a_network_that_cannot_switch_its_dropout_off_is_refused():
    class Noisy(nn.Module):
        @nn.compact
        def __call__(self, x):
            return LinenNet(name="inner")(nn.Dropout(0.5, deterministic=False)(flat(x)))

    class OnlyDropout(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Dense(10)(nn.Dropout(0.5, deterministic=False)(flat(x)))
            return x[:, :9], x[:, 9]

    for module in (Noisy(), OnlyDropout()):
        with pytest.raises(jz.UserError, match="an argument `train`"):
            tiny(parts={"network": jz.Network.from_linen(module)})


@pytest.mark.parametrize("make", [jz.alphazero, jz.muzero, jz.dqn, jz.deep_cfr, jz.ppo])
def test_a_game_may_be_given_by_name(make):
    name = "kuhn" if make is jz.deep_cfr else "tic-tac-toe"
    assert make(name).env is jz.make_env(name)


def test_ordinary_slips_are_refused_by_name():
    env, key = jz.make_env("tic-tac-toe"), jax.random.key(0)
    with pytest.raises(jz.UserError, match="target 'x' is a function; give a jaxzero"):
        jz.alphazero(env, targets={"x": lambda now, plan, after: now.moves})
    with pytest.raises(jz.UserError, match="this AlphaZeroConfig is not an algorithm"):
        jz.train(jz.AlphaZeroConfig())
    with pytest.raises(jz.UserError, match="did you mean 'observation'"):
        jz.random_symmetries(env, key, {"x": jnp.zeros((4, 3, 3, 2))}, {"x": "observations"})
    outputs = jnp.zeros((4, 9)), jnp.zeros((4, 1))
    planner = jz.make_planner(env, lambda params, observations: outputs, jz.SearchConfig())
    with pytest.raises(jz.UserError, match=r"values of shape \(4, 1\); make it \(4,\)"):
        planner(None, key, jz.BatchedEnv(env).init(key, 4).state, None)
