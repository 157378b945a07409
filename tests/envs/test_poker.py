"""Kuhn and Leduc, and the exact tools, against OpenSpiel."""

import functools
import json

import jax
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from experiments.leduc import open_spiel_nash_conv
from jaxzero.exact.policy_files import policy_table
from tests.support import CONNECT_FOUR, Coin, Endless, KeyedCoin, at

tree_of = functools.cache(lambda name: jz.game_tree(jz.make_env(name)))


@pytest.mark.parametrize(
    ("name", "views", "uniform", "after_10", "after_100", "value"),
    [
        ("kuhn", 12, 0.916666667, 0.137397588, 0.016451955, -1 / 18),
        ("leduc", 288, 4.747222222, 1.777157966, 0.191432706, -0.085606424),
    ],
)
def test_the_exact_values_are_open_spiels(name, views, uniform, after_10, after_100, value):
    tree = tree_of(name)
    assert len(set(tree.names)) == len(np.unique(tree.views.observation, axis=0)) == views
    assert len(tree.parents) == views
    found = [
        tree.nash_conv(x) for x in (tree.uniform, *(jz.tabular_cfr(tree, n) for n in (10, 100)))
    ]
    assert found == pytest.approx([uniform, after_10, after_100], abs=1e-6)
    assert tree.values(jz.tabular_cfr(tree, 1000)) == pytest.approx([value, -value], abs=2e-3)


@pytest.mark.parametrize("name", ["kuhn", "leduc"])
def test_a_random_policy_is_as_exploitable_as_open_spiel_says(name):
    """Any slip in a rule, a payoff or a name would show here."""
    tree = tree_of(name)
    policy = np.random.default_rng(0).random(tree.uniform.shape) * tree.uniform
    policy /= policy.sum(axis=1, keepdims=True)
    theirs = open_spiel_nash_conv(pyspiel.load_game(f"{name}_poker"), policy_table(tree, policy))
    assert tree.nash_conv(policy) == pytest.approx(theirs)
    best, value = tree.best_response(policy, 1)
    assert tree.values(best)[1] == pytest.approx(value)


def test_the_table_card_is_drawn_from_what_is_left():
    env = jz.make_env("leduc")
    state = jax.tree.map(lambda x: x[0], at(env, "JQc").state)
    assert env.view_name(state) == "Q:c"
    assert env.chances(env.step(state, 1, None)).tolist() == [0.25, 0.25, 0.5]


@pytest.mark.parametrize(
    ("name", "games"),
    [("kuhn", ["JQ", "JK", "QJp", "KJp"]), ("leduc", ["JQrcK", "JKrcK", "KJr", "QJr"])],
)
def test_the_others_card_does_not_show(name, games):
    seen = at(jz.make_env(name), *games).observation
    assert (seen[::2] == seen[1::2]).all()
    assert (seen[0] != seen[2]).any()


def test_one_player_chance_and_a_move_limit_are_solved():
    tree = jz.game_tree(Coin((0.25, 0.75)))
    assert tree.best_response(tree.uniform, 0)[1] == pytest.approx(0.5)
    assert len(jz.game_tree(Endless()).parents) == 2 * (1 + 2) + 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "message"), [(CONNECT_FOUR, "over 1,000,000 positions"), (KeyedCoin(), "list all its")]
)
def test_what_cannot_be_listed_is_refused(env, message):
    with pytest.raises(jz.UserError, match=message):
        jz.game_tree(env)


def test_what_is_no_policy_of_the_game_is_refused(tmp_path):
    tree, larger, file = tree_of("kuhn"), tree_of("kuhn(players=3)"), tmp_path / "policy.json"
    for policy in 0 * tree.uniform, larger.uniform:
        with pytest.raises(jz.UserError, match=r"no policy; give an array \(12, 2\)"):
            tree.nash_conv(policy)
    file.write_text(json.dumps(policy_table(larger, larger.uniform)))
    with pytest.raises(jz.UserError, match="give a policy of kuhn"):
        jz.make_agent(file, tree.env)


def test_an_agent_keeps_its_memory_without_jit_and_is_told_if_it_reports_a_mixture(caplog):
    def act(params, turns, key, now):
        policy = jax.nn.softmax(turns[:, None] * np.arange(2.0))
        return jz.Decision(policy.argmax(axis=1), policy, 0.0 * turns), turns + 1

    tree = tree_of("kuhn")
    agent = jz.Agent(act, init=lambda batch: np.zeros(batch, int), mixes=True)
    bets = tree.policy_of(agent)[:, 1]
    np.testing.assert_allclose(bets, np.where(tree.parents, 1 / (1 + np.exp(-1)), 0.5), 1e-6)
    assert not caplog.text
    tree.policy_of(agent._replace(mixes=False))
    assert "reports a mixed policy" in caplog.text


def test_a_game_whose_mask_shows_more_than_its_observation_is_refused():
    class Blind(type(jz.make_env("kuhn"))):
        def observe(self, state):
            return jax.numpy.zeros(1)

        def step(self, state, action, key):
            after = super().step(state, action, key)
            return after._replace(legal=after.legal.at[0].set(action == 0))

    with pytest.raises(jz.UserError, match="have different legal moves"):
        jz.game_tree(Blind())
