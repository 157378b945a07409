"""The accelerators' form of the backup, run on the CPU, against mctx and the CPU's own form."""

import jax
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.search import paths
from jaxzero.search.planner import blank_trees
from tests.search.test_search import assert_equal_trees, plan
from tests.support import CONNECT_FOUR, KEY, at, linear_network

PIG = jz.make_env("pig")


def weights_for(env, scale):
    inputs = jax.eval_shape(lambda: env.observe(env.init(KEY))).size
    return np.random.default_rng(0).normal(0, scale, (inputs, env.num_actions + 1)).astype("f")


def positions(env, moves):
    return jax.jit(lambda: jz.BatchedEnv(env).after_random_moves(KEY, 16, moves).state)()


def deepest(tree):
    depths = np.zeros_like(tree.parents)
    for node in range(1, depths.shape[1]):
        depths[:, node] = 1 + depths[np.arange(len(depths)), tree.parents[:, node]]
    return depths.max()


@pytest.fixture(params=["whole paths", "three levels at a time"])
def path_length(request, monkeypatch):
    if request.param != "whole paths":
        monkeypatch.setattr(paths, "WHOLE_PATH_ELEMENTS", 0)
        monkeypatch.setattr(paths, "WINDOW", 3)


@pytest.mark.slow
@pytest.mark.usefixtures("accelerator_forms", "path_length")
def test_it_grows_the_same_whole_tree_as_mctx():
    start = CONNECT_FOUR, linear_network, positions(CONNECT_FOUR, 22)
    ours, stock = (
        plan(*start, weights_for(CONNECT_FOUR, 0.4), 0.99, simulations=48, loop=loop)
        for loop in ("fast", "mctx")
    )
    assert deepest(stock.tree) > 7
    assert_equal_trees(ours, stock)


@pytest.mark.slow
@pytest.mark.parametrize("simulations", [1, 2, 9])
@pytest.mark.usefixtures("accelerator_forms")
def test_a_tree_that_is_one_long_line_fits_the_table_of_paths(simulations):
    start = CONNECT_FOUR, linear_network, at(CONNECT_FOUR, "").state
    settings = {"simulations": simulations, "considered_actions": 1, "prior_temperature": 0.01}
    weights = weights_for(CONNECT_FOUR, 3) * (np.arange(8) < 7)
    ours, stock = (plan(*start, weights, loop=loop, **settings) for loop in ("fast", "mctx"))
    assert deepest(stock.tree) == simulations
    assert_equal_trees(ours, stock)


@pytest.mark.slow
@pytest.mark.usefixtures("path_length")
def test_it_weighs_chance_as_the_cpu_does(request):
    start = PIG, linear_network, positions(PIG, 9), weights_for(PIG, 1), 0.99
    on_cpu = plan(*start, simulations=64)
    request.getfixturevalue("accelerator_forms")
    assert deepest(on_cpu.tree) > 4
    assert_equal_trees(plan(*start, simulations=64), on_cpu)


@pytest.mark.slow
@pytest.mark.usefixtures("path_length")
def test_it_grows_a_reused_tree_as_the_cpu_does(request):
    config = jz.SearchConfig(policy="puct", simulations=40, reuse=True)

    def second_plan():
        planner = jax.jit(jz.make_planner(CONNECT_FOUR, linear_network, config))
        tree, weights = blank_trees(CONNECT_FOUR, config, 7), weights_for(CONNECT_FOUR, 0.5)
        for moves in (["44"] * 7, [f"44{column}" for column in range(1, 8)]):
            found = planner(weights, KEY, at(CONNECT_FOUR, *moves).state, tree)
            tree = found.tree
        return jax.device_get(found)

    on_cpu = second_plan()
    request.getfixturevalue("accelerator_forms")
    assert on_cpu.inherited.max() > 10
    assert_equal_trees(second_plan(), on_cpu)
