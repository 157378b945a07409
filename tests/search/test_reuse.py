"""Subtree reuse, against a search in plain Python."""

import functools

import jax
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from jaxzero.search.planner import blank_trees
from tests.search.plain_search import CONFIG, SIMULATIONS, WEIGHTS, PlainNode, assert_same_tree
from tests.support import CONNECT_FOUR, KEY, TIC_TAC_TOE, at, constant_network, linear_network, tiny


def test_trees_grow_on_as_they_do_in_plain_python():
    """Each lane goes on by other moves: visited, barely visited, two at once, and off the tree."""
    planner = jax.jit(jz.make_planner(CONNECT_FOUR, linear_network, CONFIG))
    steps = [[""] * 8, [*"1234567", "765"], ["1", "44", "", "2", "7", "35", "6", "1"]]
    nodes = [PlainNode(pyspiel.load_game("connect_four").new_initial_state()) for _ in range(8)]
    tree, played, inherited = blank_trees(CONNECT_FOUR, CONFIG, 8), [""] * 8, []
    for step in steps:
        played = [before + moves for before, moves in zip(played, step, strict=True)]
        plan = jax.device_get(planner(WEIGHTS, KEY, at(CONNECT_FOUR, *played).state, tree))
        tree = plan.tree
        for lane, moves in enumerate(step):
            node = nodes[lane] = nodes[lane].after(moves) if moves else PlainNode(nodes[lane].game)
            assert plan.inherited[lane] == node.visits - 1
            inherited.append(node.visits - 1)
            assert_same_tree(jax.tree.map(lambda x, lane=lane: x[lane], tree), 0, node.top_up())
    assert len(set(inherited)) > 4


@pytest.mark.slow
def test_a_tree_that_is_nearly_all_inherited_gets_one_more_simulation():
    network = constant_network([0, 0, 0, 0, 0, 0, 0, 0, 99], 0.0)
    config = CONFIG.replace(
        dirichlet_fraction=0.25, dirichlet_alpha=1000, exploration=1e-6, first_play_reduction=9
    )
    planner = jax.jit(functools.partial(jz.make_planner(TIC_TAC_TOE, network, config), None, KEY))
    first = planner(at(TIC_TAC_TOE, "").state, blank_trees(TIC_TAC_TOE, config, 1))
    second = planner(at(TIC_TAC_TOE, "9").state, first.tree)
    assert second.inherited.tolist() == [SIMULATIONS - 1]
    assert second.tree.node_visits[0, 0] == SIMULATIONS + 1
    assert (second.tree.parents[0] < np.arange(SIMULATIONS + 1)).all()
    assert second.policy.sum() == pytest.approx(1)


@pytest.mark.slow
def test_self_play_reuses_trees_within_a_game_only():
    search = {"policy": "puct", "simulations": 16, "reuse": True}
    algorithm = tiny(search=search, self_play={"moves": 1})
    self_play, state = jax.jit(algorithm.self_play), jax.jit(algorithm.init)(KEY)
    shares, new_games = [], 0
    for _ in range(9):
        state, metrics = self_play(state)
        fresh = state.lanes.games.moves == 0
        assert state.lanes.tree.node_visits[:, 0].tolist() == np.where(fresh, 0, 17).tolist()
        shares.append(metrics["inherited_share"])
        new_games += fresh.sum()
    assert new_games == 8
    assert shares[0] == 0 < min(shares[1:])


@pytest.mark.slow
def test_seeds_that_inherit_different_amounts_search_as_they_would_alone():
    planner = functools.partial(jz.make_planner(CONNECT_FOUR, linear_network, CONFIG), WEIGHTS, KEY)
    search = jax.jit(jax.vmap(planner))
    start, after = (
        jax.tree.map(lambda x: x[:, None], at(CONNECT_FOUR, *moves).state)
        for moves in ([""] * 7, "1234567")
    )
    blank = jax.tree.map(lambda x: x[:, None], blank_trees(CONNECT_FOUR, CONFIG, 7))
    plans = jax.device_get(search(after, search(start, blank).tree))
    assert len(np.unique(plans.inherited)) > 2
    root = PlainNode(pyspiel.load_game("connect_four").new_initial_state())
    root.top_up()
    for seed, move in enumerate("1234567"):
        tree = jax.tree.map(lambda x, seed=seed: x[seed, 0], plans.tree)
        assert_same_tree(tree, 0, root.after(move).top_up())


def test_reuse_needs_puct():
    with pytest.raises(jz.UserError, match=r"search.reuse: it needs .* policy 'puct'"):
        tiny(search={"reuse": True})
