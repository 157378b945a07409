"""The games of gymnax and Jumanji, against those libraries themselves."""

import dataclasses
import importlib.metadata
import importlib.util

import jax
import jax.numpy as jnp
import jumanji
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.agents.base import random_agent
from jaxzero.envs.adapters import jumanji as adapter
from tests.support import KEY, assert_same, tiny, tiny_dqn, tiny_muzero, tiny_ppo

needs_gymnax = pytest.mark.skipif(not importlib.util.find_spec("gymnax"), reason="needs jax < 0.12")


@needs_gymnax
@pytest.mark.parametrize(("game", "ends"), [("CartPole-v1", True), ("MountainCar-v0", False)])
def test_a_gymnax_episode_is_the_librarys_own(game, ends):
    import gymnax

    env, (theirs, params) = jz.make_env(f"gymnax:{game}"), gymnax.make(game)
    step, ours, (_, state) = jax.jit(env.step), env.init(KEY), theirs.reset(KEY, params)
    while not ours.finished:
        ours = step(ours, 0, KEY)
        _, state, reward, terminated, truncated, info = theirs.step(KEY, state, 0, params)
        np.testing.assert_allclose(env.observe(ours), info["final_observation"], atol=1e-5)
        assert (ours.rewards[0], ours.terminated, ours.truncated) == (reward, terminated, truncated)
    assert ours.terminated == ends
    assert not env.random_steps
    assert jz.make_env("gymnax:Asterix-MinAtar").random_steps


@needs_gymnax
def test_a_registered_gymnax_game_may_observe_a_dict_with_a_mask():
    import gymnax

    class Masked(gymnax.environments.CartPole):
        def get_obs(self, state, params=None, key=None):
            return {"cart": super().get_obs(state), "action_mask": jnp.arange(2) == state.time % 2}

    gymnax.register("Masked-v0", Masked)
    env = jz.make_env("gymnax:Masked-v0")
    assert env.step(env.init(KEY), 0, KEY).legal.tolist() == [False, True]
    assert env.observe(env.init(KEY))["cart"].shape == (4,)
    jz.check_algorithm(tiny_dqn(env))
    with pytest.raises(jz.UserError, match="hidden information"):
        tiny(env)


@pytest.mark.parametrize("game", ["Knapsack-v1", "Minesweeper-v0"])
def test_a_jumanji_episode_is_the_librarys_own(game):
    env, theirs = jz.make_env(f"jumanji:{game}"), jumanji.make(game)
    ours, rng = jax.jit(env.init)(KEY), np.random.default_rng(0)
    state, step, their_step = ours.board[0], jax.jit(env.step), jax.jit(theirs.step)
    shape = np.ravel(theirs.action_spec.num_values)
    while not ours.finished:
        ours = step(ours, action := rng.choice(np.flatnonzero(ours.legal)), KEY)
        digits = np.reshape(np.unravel_index(action, shape), theirs.action_spec.shape)
        state, reached = their_step(dataclasses.replace(state, key=KEY), digits)
        assert_same(ours.board[0], dataclasses.replace(state, key=None))
        assert ours.legal.tolist() == reached.observation.action_mask.ravel().tolist()
        assert (ours.rewards[0], ours.finished) == (reached.reward, reached.last())
    assert not env.random_steps


def test_a_search_cannot_read_jumanjis_luck_from_the_state():
    env = jz.make_env("jumanji:Game2048-v1")
    start, keys = env.init(KEY), jax.random.split(KEY, 16)
    after = jax.jit(jax.vmap(env.step, (None, None, 0)))(start, start.legal.argmax(), keys)
    assert env.random_steps
    assert len({board.tobytes() for board in np.asarray(after.board[0].board)}) > 1


@pytest.mark.slow
@pytest.mark.parametrize("family", sorted(adapter.GAMES.keys() - {"FlatPack", "BinPack", "PacMan"}))
def test_jumanjis_games_keep_the_contract(family):
    [game, *_] = sorted(each for each in jumanji.registered_environments() if family in each)
    jz.check_env(jz.make_env(f"jumanji:{game}"), games=4)


@pytest.mark.slow
@pytest.mark.parametrize("game", ["FlatPack-v0", "BinPack-v2", "PacMan-v1"])
def test_jumanjis_large_games_have_the_right_shapes(game):
    jz.check_env(jz.make_env(f"jumanji:{game}"), games=0)


@pytest.mark.parametrize("make", [tiny, tiny_muzero, tiny_dqn, tiny_ppo])
def test_every_algorithm_that_fits_takes_jumanjis_dict_observations(make):
    algorithm = make(jz.make_env("jumanji:TSP-v1"))
    _, metrics = jax.eval_shape(algorithm.step, jax.eval_shape(algorithm.init, KEY))
    assert {"loss", "game_fault"} <= metrics.keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "game", "iterations"),
    [
        pytest.param("dqn", "gymnax:Catch-bsuite", 60, marks=needs_gymnax),
        ("ppo", "jumanji:GraphColoring-v1", 20),
    ],
)
def test_untuned_settings_beat_random_play(algorithm, game, iterations, tmp_path):
    run = jz.train(algorithm, env=game, iterations=iterations, out=tmp_path / "run", progress=False)
    trained, untrained = (
        jz.play_match(run.env, agent, None, 32, KEY).mean_return
        for agent in (jz.load(run.path).agent(), random_agent())
    )
    assert trained > untrained + 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("jumanji:Snaek-v1", "did you mean 'jumanji:Snake-v1'"),
        ("jumanji:Cleaner-v0", "several agents"),
        ("jumanji:SearchAndRescue-v0", "no discrete actions"),
        ("jumanji:Sokoban-v0", "downloads its levels"),
        pytest.param("gymnax:Pendulum-v1", "has Box actions", marks=needs_gymnax),
    ],
)
def test_a_game_that_does_not_fit_is_refused(name, message):
    with pytest.raises(jz.UserError, match=message):
        jz.make_env(name)


def test_an_old_gymnax_is_refused_with_the_versions_that_work(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "0.0.9")
    with pytest.raises(jz.UserError, match=r"0\.0\.9 is too old.*gymnax 1\.1.*jax < 0\.12"):
        jz.make_env("gymnax:CartPole-v1")
