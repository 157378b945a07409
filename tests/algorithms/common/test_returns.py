"""The returns against plain loops, and the rollout against the game stepped by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from tests.dict_games import DictTicTacToe
from tests.support import KEY, TIC_TAC_TOE, Counter, ExtraTurn, assert_same

T, B = 9, 5
RNG = np.random.default_rng(0)
REWARDS, VALUES, NEXT_VALUES = RNG.normal(size=(3, T, B)).astype(np.float32)
DISCOUNTS = 0.9 * RNG.choice([-1, -1, 1, 0], (T, B)).astype(np.float32)


def n_step(start, steps):
    total, weight, end = 0, 1, min(start + steps, T)
    for at in range(start, end):
        total, weight = total + weight * REWARDS[at], weight * DISCOUNTS[at]
    return total + weight * NEXT_VALUES[end - 1]


@pytest.mark.parametrize("steps", [1, 3, 20])
def test_n_step_returns_are_a_plain_loops(steps):
    found = jz.n_step_returns(REWARDS, DISCOUNTS, NEXT_VALUES, steps)
    np.testing.assert_allclose(found, [n_step(start, steps) for start in range(T)], atol=1e-5)


@pytest.mark.parametrize("lambda_", [0, 0.7, 1])
def test_a_lambda_return_is_the_weighted_mean_of_the_n_step_returns(lambda_):
    wanted = [
        sum((1 - lambda_) * lambda_ ** (n - 1) * n_step(start, n) for n in range(1, T - start))
        + lambda_ ** (T - start - 1) * n_step(start, T)
        for start in range(T)
    ]
    found = jz.lambda_returns(REWARDS, DISCOUNTS, NEXT_VALUES, lambda_)
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_gae_is_the_discounted_sum_of_td_errors():
    next_values = np.concatenate([VALUES[1:], NEXT_VALUES[-1:]])
    wanted, later = np.zeros((T, B)), 0
    for at in reversed(range(T)):
        error = REWARDS[at] + DISCOUNTS[at] * next_values[at] - VALUES[at]
        wanted[at] = later = error + 0.8 * DISCOUNTS[at] * later
    np.testing.assert_allclose(
        jz.gae(REWARDS, DISCOUNTS, VALUES, next_values, 0.8), wanted, atol=1e-5
    )


def test_one_sequence_needs_no_batch_axis_and_other_shapes_are_refused():
    alone = jz.n_step_returns(REWARDS[:, 0], DISCOUNTS[:, 0], NEXT_VALUES[:, 0], 2)
    np.testing.assert_allclose(alone, [n_step(start, 2)[0] for start in range(T)], atol=1e-5)
    with pytest.raises(jz.UserError, match=r"'values': \(9, 5, 1\)"):
        jz.gae(REWARDS, DISCOUNTS, VALUES[..., None], NEXT_VALUES, 0.9)
    with pytest.raises(jz.UserError, match="return a pair"):
        play(TIC_TAC_TOE, 1, lambda lanes, now, key: now.player)


def play(env, moves, act=lambda lanes, now, key: (jz.random_legal(key, now.legal), None)):
    def run(key):
        return jz.rollout(env, jz.Lanes.start(env, key, 16), act, moves)

    return jax.device_get(jax.jit(run)(KEY))


def test_monte_carlo_returns_of_a_rollout_are_each_movers_outcome():
    _, steps, metrics = play(TIC_TAC_TOE, 20)
    returns = jz.lambda_returns(steps.reward, steps.sign, np.zeros((20, 16), np.float32), 1)
    lengths, step = [], jax.jit(TIC_TAC_TOE.step)
    for lane in range(16):
        state, movers = TIC_TAC_TOE.init(KEY), {}
        for at in range(20):
            movers[at] = int(state.player)
            state = step(state, steps.action[at, lane], KEY)
            if state.terminated:
                outcomes = np.asarray(state.rewards)[list(movers.values())]
                assert_same(np.asarray(returns)[list(movers), lane], outcomes)
                lengths.append(len(movers))
                state, movers = TIC_TAC_TOE.init(KEY), {}
    assert (metrics["env_steps"], metrics["games"]) == (320, len(lengths))
    assert (metrics["game_length"].sum, metrics["illegal_moves"]) == (sum(lengths), 0)


def test_the_sign_follows_the_player_and_a_move_limit_keeps_it():
    def first_action(lanes, now, key):
        return jnp.zeros(16, int), now.moves

    _, steps, _ = play(ExtraTurn(), 2, first_action)
    assert (steps.sign[:, 0].tolist(), steps.reward[:, 0].tolist()) == ([1, 0], [0, 1])
    lanes, steps, metrics = play(Counter(), 4, first_action)
    assert (steps.sign[:, 0].tolist(), steps.extras[:, 0].tolist()) == ([1] * 4, [0, 1, 2, 0])
    assert steps.after.observation[2, 0] == 103
    assert (metrics["truncated_games"], metrics["return"].max, lanes.gained[0]) == (16, 3, 1)


def test_symmetries_move_an_action_with_its_board():
    env = DictTicTacToe()
    _, steps, _ = play(env, 3)
    examples = {"observation": steps.now.observation, "legal": steps.now.legal}
    examples |= {"action": steps.action, "then": steps.after.legal}
    examples = jax.tree.map(lambda x: x[2], examples)
    turned = jz.random_symmetries(env, KEY, examples, {"then": "actions"})
    assert (turned["action"] != examples["action"]).any()
    assert_same(np.argmax(turned["legal"] & ~turned["then"], axis=1), np.asarray(turned["action"]))


def test_a_lambda_or_rewards_of_the_wrong_shape_are_refused():
    with pytest.raises(jz.UserError, match="'lambda_': \\(5,\\)"):
        jz.lambda_returns(REWARDS, VALUES, NEXT_VALUES, np.ones(B))
    players, finished = np.zeros((T, B), int), np.zeros((T, B), bool)
    with pytest.raises(jz.UserError, match=r"\[moves, lanes, players\]"):
        jz.gae_by_player(players, REWARDS, VALUES, finished, 1.0, 0.9)
    with pytest.raises(jz.UserError, match="one number for each"):
        jz.gae_by_player(players, REWARDS[..., None], VALUES, finished, 1.0, VALUES)
