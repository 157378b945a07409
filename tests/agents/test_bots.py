import math
import random

import jax
import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import mcts

import jaxzero as jz
from benchmarks.solve_tic_tac_toe import solved_tic_tac_toe
from jaxzero.agents import minimax
from jaxzero.evaluation.decisions import decide
from tests.support import CONNECT_FOUR, KEY, TIC_TAC_TOE, ExtraTurn, at


def spiel_state(game, moves):
    state = pyspiel.load_game(game).new_initial_state()
    for move in moves:
        state.apply_action(int(move) - 1)
    return state


def plain_q_values(state, depth):
    def q(child):
        if child.is_terminal() or depth == 1:
            return child.returns()[state.current_player()] * depth  # Sooner counts for more.
        return -max(plain_q_values(child, depth - 1).values())

    return {action: q(state.child(action)) for action in state.legal_actions()}


def test_deep_minimax_solves_tic_tac_toe():
    solved = list(solved_tic_tac_toe().items())[::18]
    decision = decide(jz.make_agent("minimax:9", TIC_TAC_TOE), at(TIC_TAC_TOE, *dict(solved)))
    for (_, results), policy in zip(solved, np.asarray(decision.policy), strict=True):
        best = next(letter for letter in "WDL" if letter in results)
        assert {results[action] for action in np.flatnonzero(policy)} == {best}


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_shallow_minimax_matches_a_plain_loop_even_in_groups(depth, monkeypatch):
    monkeypatch.setattr(minimax, "MAX_PLY_BYTES", 20_000)
    games = ["", "4455", "44553", "131415", "11111144556", "445566"]
    decision = decide(minimax.minimax_agent(CONNECT_FOUR, depth), at(CONNECT_FOUR, *games))
    for moves, policy, value in zip(games, decision.policy, decision.value, strict=True):
        q = plain_q_values(spiel_state("connect_four", moves), depth)
        assert value == np.sign(best := max(q.values()))
        assert np.flatnonzero(policy).tolist() == [action for action in q if q[action] == best]


def test_minimax_refuses_a_depth_past_its_limit(monkeypatch):
    monkeypatch.setattr(minimax, "MAX_PLY_BYTES", 20_000)
    with pytest.raises(jz.UserError, match="minimax:20 is too deep"):
        jz.make_agent("minimax:20", CONNECT_FOUR)


@pytest.mark.parametrize("name", ["minimax:2", "mcts:20"])
def test_bots_take_an_extra_turn(name):
    batched = jz.BatchedEnv(ExtraTurn())
    now = batched.observe(batched.init(KEY, 8))
    assert decide(jz.make_agent(name, ExtraTurn()), now).action.tolist() == [0] * 8


def test_random_is_uniform_over_the_legal_moves():
    agent, now = jz.make_agent("random", TIC_TAC_TOE), at(TIC_TAC_TOE, *["15928"] * 256)
    actions = [agent.act(None, None, jax.random.key(seed), now)[0].action for seed in range(20)]
    shares = np.bincount(np.concatenate(actions), minlength=9) / (20 * 256)
    np.testing.assert_allclose(shares, np.asarray(now.legal[0]) / 4, rtol=0.1)


@pytest.mark.slow
def test_mcts_is_level_with_openspiels():
    """OpenSpiel's own rule gives a finished game no bonus, which is weaker than plain UCT."""

    def plain_uct(node, parent_visits, c):
        if not (visits := node.explore_count):
            return math.inf
        return node.total_reward / visits + c * math.sqrt(math.log(parent_visits) / visits)

    game, simulations, lanes = pyspiel.load_game("connect_four"), 30, 100
    rng = np.random.RandomState(0)
    rollouts = mcts.RandomRolloutEvaluator(1, random.Random(0))  # NumPy's `choice` is far slower.
    bot = mcts.MCTSBot(game, 2**0.5, simulations, rollouts, False, rng, plain_uct)
    agent = jz.make_agent(f"mcts:{simulations}", CONNECT_FOUR)
    states = [game.new_initial_state() for _ in range(2 * lanes)]
    for ply in range(42):
        ours, theirs = states[ply % 2 :: 2], states[1 - ply % 2 :: 2]
        histories = [[] if state.is_terminal() else state.history() for state in ours]
        now = at(CONNECT_FOUR, *("".join(str(a + 1) for a in history) for history in histories))
        actions = agent.act(None, None, jax.random.key(ply), now)[0].action.tolist()
        for state, action in zip(ours + theirs, actions + [None] * lanes, strict=True):
            if not state.is_terminal():
                state.apply_action(bot.step(state) if action is None else action)
    score = np.mean([(1 + state.returns()[lane % 2]) / 2 for lane, state in enumerate(states)])
    assert score == pytest.approx(0.5, abs=0.105)  # Three standard errors.
