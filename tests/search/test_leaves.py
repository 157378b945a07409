"""Several leaves in each network call, against plain Python and the search of one leaf."""

import jax
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from jaxzero.search.planner import blank_trees
from tests.search.plain_search import CONFIG, WEIGHTS, PlainNode, assert_same_tree
from tests.search.test_proofs import assert_perfect, endings, plan, scores  # noqa: F401
from tests.support import (
    CONNECT_FOUR,
    KEY,
    TIC_TAC_TOE,
    Coin,
    Corridor,
    ExtraTurn,
    at,
    constant_network,
    linear_network,
    tiny,
)


def test_a_batch_of_trees_grows_as_in_plain_python_and_is_reused():
    config = CONFIG.replace(leaves=9)  # The first round has more descents than moves.
    planner = jax.jit(jz.make_planner(CONNECT_FOUR, linear_network, config))
    start = pyspiel.load_game("connect_four").new_initial_state()
    nodes, played = [PlainNode(start)] * 4, [""] * 4
    tree = blank_trees(CONNECT_FOUR, config, 4)
    for step in ["", "4", "17", "765"], ["3", "4", "2", "11"]:
        played = [before + moves for before, moves in zip(played, step, strict=True)]
        found = jax.device_get(planner(WEIGHTS, KEY, at(CONNECT_FOUR, *played).state, tree))
        tree, nodes = (
            found.tree,
            [node.after(moves) for node, moves in zip(nodes, step, strict=True)],
        )
        assert found.inherited.tolist() == [node.visits - 1 for node in nodes]
        for lane, node in enumerate(nodes):
            assert_same_tree(jax.tree.map(lambda x, lane=lane: x[lane], tree), 0, node.top_up(9))
    assert found.inherited.any()


@pytest.mark.slow
def test_endings_are_solved_and_every_simulation_is_a_new_legal_position(endings):  # noqa: F811
    misleading, states = constant_network(np.arange(9), 0.9), at(TIC_TAC_TOE, *endings).state
    found = plan(TIC_TAC_TOE, misleading, states, policy="puct", simulations=330, leaves=8)
    assert_perfect(endings, found.best)
    results = [np.sign(max(scores(moves).values())) for moves in endings]
    np.testing.assert_allclose(found.value, results, atol=1e-6)
    tree = found.tree
    used = tree.node_visits > 0
    np.testing.assert_array_equal(tree.node_visits, used + tree.children_visits.sum(axis=2))
    np.testing.assert_array_equal(tree.node_visits[:, 0], used.sum(axis=1))
    assert tree.children_visits[tree.embeddings.terminated].sum() == 0
    assert tree.children_visits[~tree.embeddings.legal].sum() == 0
    assert tree.node_visits[:, 0].mean() < 200  # A whole tree has up to 326 nodes.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "proofs", "best", "value"),
    [
        (ExtraTurn(), "off", 0, pytest.approx(0.5, abs=0.05)),
        (Corridor(), "on", 1, pytest.approx((1 + 0.5 + 0.25 + 0.125) / 4)),
    ],
    ids=["extra turn", "rewards"],
)
def test_discounted_values_follow_the_rules(env, proofs, best, value):
    config = jz.SearchConfig(policy="puct", simulations=64, leaves=4, proofs=proofs)
    planner = jz.make_planner(env, constant_network([0, 0], 0.0), config, discount=0.5)
    found = jax.jit(planner)(None, KEY, jz.BatchedEnv(env).init(KEY, 1).state)
    assert (found.best.item(), found.value.item()) == (best, value)


def test_a_game_with_chance_takes_one_leaf_at_a_time():
    def program(leaves):
        config = jz.SearchConfig(policy="puct", dirichlet_fraction=0, leaves=leaves)
        planner = jax.jit(jz.make_planner(Coin(), constant_network([0, 0], 0.0), config))
        return planner.lower(None, KEY, states).as_text()

    states = jax.eval_shape(lambda: jz.BatchedEnv(Coin()).init(KEY, 1).state)
    assert program(4) == program(1)


def test_several_leaves_need_puct():
    with pytest.raises(jz.UserError, match=r"search.leaves: more than 1 needs policy 'puct'"):
        tiny(search={"leaves": 2})
