"""A fault in a user's game is named as the game's, wherever it is met."""

import json
import re

import jax
import jax.numpy as jnp
import pytest

import jaxzero as jz
from jaxzero.agents.base import random_agent
from jaxzero.agents.trained import network_agent, search_agent
from jaxzero.evaluation.decisions import decide
from tests.support import (
    KEY,
    TINY,
    Corridor,
    Endless,
    ExtraTurn,
    at,
    constant_network,
    flags,
    tiny,
    tiny_cfr,
    tiny_dqn,
    tiny_muzero,
)

FAULTS = {
    "legal": "an unfinished game has no legal move",
    "reward": "a reward is not finite",
    "observation": "an observation is not finite",
}


class Flawed(ExtraTurn):
    """The players take turns for six moves, and something is wrong after the third."""

    max_moves = 6

    def __init__(self, fault="reward"):
        self.fault = fault

    def step(self, state, action, key):
        made = state.board + 1
        return jz.State(
            made,
            1 - state.player,
            jnp.full(2, (made != 3) | (self.fault != "legal")),
            jnp.where((made == 3) & (self.fault == "reward"), jnp.nan, jnp.zeros(2)),
            made == 6,
        )

    def observe(self, state):
        seen = jax.nn.one_hot(state.board, 7)
        return jnp.where((state.board == 3) & (self.fault == "observation"), jnp.inf, seen)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_checker_and_a_match_name_the_game(fault):
    env = Flawed(fault)
    with pytest.raises(jz.UserError, match=f"Flawed: {FAULTS[fault]}"):
        jz.check_env(env)
    with pytest.raises(jz.UserError, match=f"Flawed: {FAULTS[fault]}"):
        jz.play_match(env, random_agent(), random_agent(), 4, KEY)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["legal", "reward"])
def test_a_fault_that_only_a_search_meets_is_named_too(fault):
    class Avoidable(Flawed):
        def step(self, state, action, key):
            after = super().step(state, action, key)
            return after._replace(
                terminated=after.terminated | ((action == 1) & (state.board == 1))
            )

    env, network = Avoidable(fault), constant_network([0, 1], 0.0)
    quitter = network_agent(env, network, None)
    searcher = search_agent(env, network, None, jz.SearchConfig(simulations=32), 1)
    for agent in [searcher] if fault == "legal" else [searcher, jz.make_agent("minimax:4", env)]:
        with pytest.raises(jz.UserError, match=f"Avoidable: {FAULTS[fault]}"):
            jz.play_match(env, agent, quitter, 1, KEY)


def test_a_game_that_only_its_limit_ends_may_run_out_of_moves_there():
    env = type("Full", (Flawed,), {"max_moves": 3})("legal")
    searcher = search_agent(env, constant_network([0, 0], 0.5), None, jz.SearchConfig(), 1)
    assert jz.play_match(env, searcher, jz.make_agent("minimax:4", env), 2, KEY).draws == 2
    assert decide(searcher, at(env, "-")).value[0] == 0


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (tiny, "legal"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                (tiny, "observation"),
                (tiny_muzero, "reward"),
                (tiny_dqn, "legal"),
                (tiny_dqn, "observation"),
                (tiny_cfr, "legal"),
                (lambda env: tiny_cfr(env, traversal={"sampling": "outcome"}), "reward"),
            ]
        ),
    ],
)
def test_training_names_a_fault_that_the_checker_missed(make, fault, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxzero.envs.check_play.MAX_CHECKED_MOVES", 2)
    with pytest.raises(jz.UserError, match=f"Flawed: {FAULTS[fault]}.* nothing was saved"):
        jz.train(make(Flawed(fault)), out=tmp_path, iterations=2, evaluation={"every": 0})


@pytest.mark.slow
def test_a_game_that_never_ends_is_reported(call, caplog):
    warning = "every random game hit the move limit of 5"
    code, out, _ = call("check tests.support:Endless")
    assert (code, warning in out, "passes every check" in out) == (0, True, False)
    settings = " ".join(flags(TINY | {"iterations": 1, "evaluation": {"every": 0}, "devices": 1}))
    assert call(f"train alphazero --env tests.support:Endless {settings}")[0] == 0
    assert warning in caplog.text
    caplog.clear()
    jz.check_env(Corridor())
    assert not caplog.text


def test_large_half_precision_observations_are_finite(caplog):
    class Bright(Corridor):
        def observe(self, state):
            return jnp.full(8, 60_000, jnp.float16)

    jz.check_env(Bright())
    assert not caplog.text


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"max_moves": 10**10}, "max_moves is 10000000000; .* from 1 to 2,147,483,647"),
        ({"num_outcomes": 2**21}, "num_outcomes is 2097152; .* to 1,048,576"),
        ({"observe": lambda self, state: jnp.zeros((0, 3))}, "from 1 to 16,777,216 numbers"),
    ],
)
def test_a_game_past_a_limit_is_refused(attributes, message):
    game = type("Vast", (Endless,), attributes)()
    with pytest.raises(jz.UserError, match=message):
        jz.check_env(game)
    with pytest.raises(jz.UserError, match=message):
        jz.make_algorithm("alphazero", env=game)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train dqn-catch --network.layers 100000", "network.layers: .* 0 to 256"),
        ("train connect-four --network.blocks 100000", "network.blocks: .* 0 to 256"),
        ("train deep-cfr-kuhn --traversal.frontier 2147483647", "frontier: .* at most 536870911"),
        ("check openspiel:breakthrough", "neither a prefix nor a module .* pgx:, .* gym:, atari:"),
        ("check gymnasium:CartPole-v1", "pgx:, .* gym:, atari:"),
        ("check atari:combat", "ALE cannot play atari:combat"),
    ],
)
def test_what_cannot_be_built_is_refused_in_one_line(call, command, message):
    code, _, err = call(command)
    assert code == 2
    assert re.fullmatch(f"jaxzero: .*{message}.*\n", err)


def test_a_games_printing_stays_out_of_the_results(call, tmp_path):
    (tmp_path / "loud.py").write_text(
        "from tests.support import Corridor\n"
        "print('imported')\n"
        "class Loud(Corridor):\n"
        "    def observe(self, state):\n"
        "        print('traced')\n"
        "        return super().observe(state)\n"
    )
    _, out, err = call("eval random --env loud.py:Loud --json")
    assert json.loads(out)["results"][0]["games"] == 100
    assert set(err.split()) == {"imported", "traced"}


def test_a_game_file_that_exits_is_an_error(call, tmp_path):
    (tmp_path / "script.py").write_text("import sys\nsys.exit()\n")
    code, _, err = call("check script.py:Game")
    assert (code, "script.py exits when it is imported" in err) == (2, True)


def test_a_state_never_draws_itself_as_another_game():
    class Marked(ExtraTurn):
        num_actions = 13  # No other game's states are like these.

        def __init__(self, mark):
            self.mark = mark

        def init(self, key):
            return super().init(key)._replace(legal=jnp.ones(13, bool))

        def scene(self, state, seat):
            return [jz.Grid([[jz.Cell(self.mark)]])]

    older = Marked("older")
    state = older.init(KEY)
    assert "older" in state._repr_svg_()
    newer = Marked("newer")
    assert not re.search("older|newer", state._repr_svg_())
    assert "newer" in newer.show(state)._repr_svg_()
