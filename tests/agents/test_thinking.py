"""Thinking about one position: its limits, its reports, and the tree that it keeps."""

import itertools
import math
import types

import jax
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from jaxzero._utils.trees import take_rows
from jaxzero.agents import sliced_search, thinking
from jaxzero.agents.thinking import Thinker, thinking_agent
from jaxzero.agents.trained import search_agent
from tests.search.plain_search import CONFIG, WEIGHTS, PlainNode, assert_same_tree
from tests.support import CONNECT_FOUR, KEY, TIC_TAC_TOE, at, constant_network, linear_network

LEAVES, NODES = 4, 101


NOT_FIRST = np.arange(7) != 0


def connect_four_agent(**settings):
    config = CONFIG.replace(reuse=False, proofs="off").replace(**settings)
    return search_agent(CONNECT_FOUR, linear_network, WEIGHTS, config, 1.0)


AGENT = connect_four_agent(leaves=LEAVES)


def position(moves, env=CONNECT_FOUR):
    return take_rows(at(env, moves).state, 0)


def tree_of(thinker):
    return jax.tree.map(np.array, thinker._search._tree)


@pytest.fixture
def thinker(monkeypatch):
    monkeypatch.setattr(sliced_search, "MAX_NODES", NODES)
    return Thinker(CONNECT_FOUR, AGENT)


@pytest.fixture
def clock(monkeypatch):
    """A clock that gains a second whenever it is read."""
    fake = types.SimpleNamespace(monotonic=itertools.count().__next__)
    for module in (sliced_search, thinking):
        monkeypatch.setattr(module, "time", fake)


def test_the_tree_follows_a_game_as_in_plain_python(thinker):
    """The steps are one move, the same position, two moves, and moves that leave the tree."""
    node, played = PlainNode(pyspiel.load_game("connect_four").new_initial_state()), ""
    inherited, variation = [], ()
    for length, budget in (0, 40), (1, 60), (0, 100), (2, 50), (None, 30), (1, 45):
        moves = "767" if length is None else "".join(str(move + 1) for move in variation[:length])
        played, node = played + moves, node.after(moves)
        node.prior.pop(0, None)  # The root may not take the first column.
        if dropped := node.children.pop(0, None):
            node.total, node.visits = node.total + dropped.total, node.visits - dropped.visits
        thought = thinker.think(position(played), simulations=budget, allowed=NOT_FIRST)
        assert (thought.inherited, thought.simulations) == (node.visits - 1, budget)
        growing = tree_of(thinker)
        assert_same_tree(growing.tree, 0, node.top_up(LEAVES, budget))
        assert not growing.guide[:, -1].any()  # No virtual loss is left.
        for candidate in thought.candidates:
            child = node.children[candidate.action]
            assert candidate.visits == child.visits
            assert candidate.value == pytest.approx(-child.total / child.visits, abs=1e-4)
            for action in candidate.variation[1:]:
                most = max(below.visits for below in child.children.values())
                child = child.children[action]
                assert child.visits == most
            assert not child.children
        inherited.append(thought.inherited)
        variation = thought.candidates[0].variation
    assert [count > 0 for count in inherited] == [False, True, True, True, False, True]


def test_a_small_tree_takes_few_leaves_even_when_only_time_limits_it(monkeypatch):
    monkeypatch.setattr(sliced_search, "MAX_NODES", NODES)
    monkeypatch.setattr(sliced_search, "SIMULATIONS_FOR_MANY_LEAVES", 30)
    thinker = Thinker(CONNECT_FOUR, connect_four_agent())
    thinker.think(position(""), seconds=math.inf)
    node = PlainNode(pyspiel.load_game("connect_four").new_initial_state())
    node.top_up(sliced_search.FEW_LEAVES, 30).top_up(sliced_search.MANY_LEAVES, NODES - 1)
    assert_same_tree(tree_of(thinker).tree, 0, node)


def test_a_full_tree_ends_the_search_and_a_new_game_forgets_it(thinker):
    assert thinker.think(position(""), seconds=math.inf).simulations == NODES - 1
    assert thinker.think(position(""), simulations=10**9).inherited == NODES - 1
    thinker.new_game()
    thought = thinker.think(position(""))
    assert (thought.inherited, thought.simulations) == (0, CONFIG.simulations)


def test_a_search_stops_on_its_clock_or_when_asked_and_reports_on_the_way(thinker, clock):
    assert thinker.think(position(""), seconds=0).simulations == LEAVES
    assert LEAVES < thinker.think(position("4444"), seconds=12).simulations < NODES - 1
    reports = []
    thought = thinker.think(
        position("3"),
        seconds=math.inf,
        should_stop=lambda: len(reports) == 2,
        report=reports.append,
    )
    assert reports[0].simulations < reports[1].simulations < reports[2].simulations < NODES - 1
    assert reports[2] is thought


def test_only_allowed_moves_are_searched(thinker):
    def tried(*allowed):
        thought = thinker.think(position(""), allowed=np.isin(range(7), allowed))
        assert thought.simulations == CONFIG.simulations
        return {candidate.action for candidate in thought.candidates}

    assert tried(0, 2, 5) == {0, 2, 5}
    assert tried(1, 2) == {1, 2}
    with pytest.raises(jz.UserError, match="no move to think about"):
        tried()


def test_a_single_game_uses_the_tree_unless_the_agent_was_changed(thinker):
    agent, now = thinking_agent(CONNECT_FOUR, AGENT), at(CONNECT_FOUR, "44")
    decision, _ = agent.act(agent.params, None, KEY, now)
    np.testing.assert_array_equal(decision.policy, [thinker.think(position("44")).policy])
    changed = AGENT._replace(act=jz.make_agent("random", CONNECT_FOUR).act)
    assert thinking_agent(CONNECT_FOUR, changed) is changed
    assert Thinker(CONNECT_FOUR, changed).think(position("44")).simulations == 0


@pytest.mark.slow
def test_with_one_leaf_the_tree_is_that_of_the_usual_search():
    """The position is near the end, so the trees go on below finished games."""
    agent = connect_four_agent(leaves=1, first_play_reduction=0.2, simulations=60)
    thinker, moves = Thinker(CONNECT_FOUR, agent), "445362"
    thought = thinker.think(position(moves))
    usual = take_rows(agent.act(agent.params, None, KEY, at(CONNECT_FOUR, moves))[0], 0)
    assert (thought.action, thought.value) == (usual.action, pytest.approx(usual.value, abs=1e-5))
    tree, live = tree_of(thinker).tree, ~usual.tree.embeddings.terminated
    assert not live.all()
    np.testing.assert_array_equal(tree.children_index[:61][live], usual.tree.children_index[live])
    np.testing.assert_allclose(tree.node_values[:61][live], usual.tree.node_values[live], atol=1e-5)


@pytest.mark.slow
def test_a_warm_thinker_compiles_nothing_more_and_proves_a_forced_win(caplog):
    thinker = Thinker(CONNECT_FOUR, connect_four_agent(proofs="on"))
    start, won = position(""), position("4455")
    thinker.warm_up()
    with jax.log_compiles():
        assert thinker.think(start, simulations=10).inherited == 0
        assert thinker.think(start, simulations=300).simulations == 300
        thought = thinker.think(won, seconds=math.inf)
    assert "Compiling" not in caplog.text
    assert (thought.action in (2, 5), thought.value) == (True, 1)
    assert thought.simulations < 2000


@pytest.mark.slow
def test_a_search_that_cannot_pause_makes_its_usual_decision():
    network = constant_network([0, 0, 0, 0, 0, 0, 0, 0, 1], 0.0)
    config = jz.SearchConfig(simulations=16, proofs="off").without_noise(None)
    thinker = Thinker(TIC_TAC_TOE, search_agent(TIC_TAC_TOE, network, None, config, 1.0))
    thought = thinker.think(state := position("1425", TIC_TAC_TOE), seconds=0)
    assert (thought.action, thought.simulations, thought.candidates[0].variation) == (2, 16, (2,))
    assert thinker.think(state, allowed=np.arange(9) > 6).action in (7, 8)
