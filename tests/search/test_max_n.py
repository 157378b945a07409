"""The search that keeps a value for each player, and AlphaZero on top of it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero._utils.trees import flatten_batch
from tests.support import KEY, at, tiny, trained

THREE = jz.make_env("connect-three")
PAYOFFS = np.random.default_rng(3).permuted(np.linspace(-1, 1, 8) * np.ones((3, 1)), axis=1).T


class Ballot(jz.Env):
    """Three players each choose a bit, and the three bits pick a row of `PAYOFFS`."""

    num_players, num_actions, max_moves, zero_sum = 3, 2, 3, False

    def init(self, key):
        return jz.State(jnp.int32(1), jnp.int32(0), jnp.ones(2, bool), jnp.zeros(3), jnp.bool_(0))

    def step(self, state, action, key):
        node = 2 * state.board + action
        rewards = (node >= 8) * jnp.float32(PAYOFFS)[node % 8]
        return jz.State(node, (state.player + 1) % 3, state.legal, rewards, node >= 8)

    def observe(self, state):
        return jax.nn.one_hot(state.board, 8)


def backward_induction(node=1, player=0):
    if node >= 8:
        return PAYOFFS[node - 8]
    results = [backward_induction(2 * node + bit, player + 1) for bit in range(2)]
    return max(results, key=lambda result: result[player])


def knowing_nothing(env):
    def apply(params, seen):
        return jnp.zeros((len(seen), env.num_actions)), jnp.zeros((len(seen), env.num_players))

    return apply


@pytest.mark.parametrize("name", ["connect-four", pytest.param("pig", marks=pytest.mark.slow)])
def test_values_that_cancel_grow_the_two_player_tree(name):
    duel = jz.make_env(name)
    general = type("General", (type(duel),), {"zero_sum": False})()
    states = jz.BatchedEnv(duel).after_random_moves(KEY, 8, 11).state

    def one_value(params, observations):
        flat = jnp.float32(flatten_batch(observations))
        outputs = jnp.sin(flat @ np.random.default_rng(0).normal(size=(flat.shape[1], 8)))
        return outputs[:, : duel.num_actions], outputs[:, -1]

    def two_values(params, observations):
        logits, value = one_value(params, observations)
        return logits, jnp.stack([value, -value], axis=1)

    usual, plan = (
        jax.jit(jz.make_planner(env, apply, jz.SearchConfig(simulations=48), discount=0.9))(
            None, KEY, states
        )
        for env, apply in ((duel, one_value), (general, two_values))
    )
    np.testing.assert_array_equal(plan.tree.children_visits, usual.tree.children_visits)
    np.testing.assert_allclose(plan.q, usual.q, atol=1e-5)
    np.testing.assert_allclose(
        plan.values,
        (1 - 2 * states.player[:, None]) * usual.value[:, None] * np.array([1, -1]),
        atol=1e-5,
    )


def test_each_player_maximises_their_own_value():
    env, config = Ballot(), jz.SearchConfig(policy="puct", simulations=600, dirichlet_fraction=0)
    now = at(env, "")
    plan = jax.jit(jz.make_planner(env, knowing_nothing(env), config))(None, KEY, now.state)
    np.testing.assert_allclose(plan.values[0], backward_induction(), atol=0.14)  # Half a step.
    assert "<svg" in jz.SearchTree.of(env, plan.tree)._repr_svg_()


def test_rollouts_win_at_once_and_otherwise_stop_the_next_player():
    agent = jz.make_agent("mcts:300", THREE)
    decision, _ = agent.act(None, None, KEY, at(THREE, "147147", "142746"))
    assert decision.action.tolist() == [0, 3]


def test_connect_three_agrees_with_a_plain_board():
    batched, rng, winners = jz.BatchedEnv(THREE), np.random.default_rng(0), set()
    games, boards, step = batched.init(KEY, 64), np.full((64, 6, 7), -1), jax.jit(batched.step)
    for _ in range(60):
        actions = np.array([rng.choice(np.flatnonzero(board[0] < 0)) for board in boards])
        np.testing.assert_array_equal(games.state.legal, boards[:, 0] < 0)
        games, after = jax.device_get(step(games, actions, KEY))
        for lane, (board, column) in enumerate(zip(boards, actions, strict=True)):
            mover = np.sum(board >= 0) % 3
            board[np.sum(board[:, column] < 0) - 1, column] = mover
            own = np.pad(board == mover, 1)
            ways = [(0, 1), (1, 0), (1, 1), (1, -1)]
            won = any(
                (own & np.roll(own, w, (0, 1)) & np.roll(own, np.negative(w), (0, 1))).any()
                for w in ways
            )
            assert after.rewards[lane].tolist() == [
                won * (1 if x == mover else -0.5) for x in range(3)
            ]
            assert (
                after.observation[lane] == (board[..., None] == (mover + np.arange(1, 4)) % 3)
            ).all()
            assert after.terminated[lane] == (won or (board >= 0).all())
            if after.terminated[lane]:
                winners.add(mover)
                board[:] = -1
    assert winners == {0, 1, 2}


def test_alphazero_learns_each_players_value_and_reloads_its_examples():
    algorithm = tiny(
        Ballot(),
        iterations=150,
        search={"simulations": 8},
        self_play={"random_share": 0.3},
        optimizer={"learning_rate": 0.02},
    )
    state, _ = trained(algorithm)
    now = at(algorithm.env, "", "2", "12")
    _, values = algorithm.network.apply(state.shared.params, now.observation)
    in_turn = [
        np.roll(backward_induction(node, seat), -seat) for seat, node in enumerate([1, 3, 5])
    ]
    np.testing.assert_allclose(values, in_turn, atol=0.25)
    examples = algorithm.examples(state)
    again = algorithm.examples(algorithm.with_examples(state, examples))
    assert sorted(again["value"].tolist()) == sorted(examples["value"].tolist())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tiny(THREE, play={"reuse": True}), "a value for each player; turn reuse off"),
        (lambda: tiny(THREE, search={"proofs": "on"}), "set proofs to 'auto'"),
        (lambda: tiny(THREE, gating={"every": 2}), "gating.every: connect-three is not zero-sum"),
        (lambda: jz.make_agent("minimax:2", THREE), "minimax cannot play connect-three"),
        (lambda: jz.muzero(THREE), "MuZero cannot play connect-three: it is a 3-player game"),
        (lambda: jz.dqn(THREE), "DQN cannot play connect-three"),
        (lambda: jz.deep_cfr(THREE), "Deep CFR cannot play connect-three"),
    ],
)
def test_what_cannot_keep_a_value_for_each_player_refuses(build, message):
    with pytest.raises(jz.UserError, match=message):
        build()
