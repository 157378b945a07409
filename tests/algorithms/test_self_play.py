"""What self-play stores, checked with planners whose moves and values are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from jaxzero._utils.masks import random_legal
from jaxzero.search.planner import Plan
from tests.support import CONNECT_FOUR, KEY, TIC_TAC_TOE, Endless, ExtraTurn, assert_same, at, tiny


def stones(env, state):
    return jax.vmap(env.observe)(state).reshape(len(state.player), -1).sum(axis=1)


def planner(env, sampled, best=None):
    """Rates a position at a hundredth of its stones. Each choice is `(key, state) -> actions`."""

    def plan(params, key, state, previous=None):
        action, value = sampled(key, state), stones(env, state) / 100
        q = jnp.where(state.legal, value[:, None], -jnp.inf)
        policy = jax.nn.one_hot(action, env.num_actions)
        return Plan(action, (best or sampled)(key, state), policy, value, q, None)

    return plan


def script(cells):
    actions = jnp.array([int(cell) - 1 for cell in cells])
    return lambda key, state: actions[stones(TIC_TAC_TOE, state)]


def play(algorithm, calls):
    """Every example `[lanes, moves]`, the last state, and each call's metrics."""
    self_play, state, metrics = jax.jit(algorithm.self_play), jax.jit(algorithm.init)(KEY), []
    for _ in range(calls):
        state, new_metrics = self_play(state)
        metrics.append(jax.device_get(new_metrics))
    newest = jax.jit(jz.Ring.newest, static_argnums=1)
    examples = newest(state.lanes.ring, calls * algorithm.config.self_play.moves)
    return jax.device_get(examples), state, metrics


def scripted(cells, best=None, **changes):
    plan = planner(TIC_TAC_TOE, script(cells), best and script(best))
    return tiny(parts={"planner": plan}, **changes)


@pytest.mark.parametrize(
    ("cells", "targets"), [("14253", [1, -1, 1, -1, 1]), ("159287364", [0] * 9)]
)
def test_outcomes_are_written_back(cells, targets):
    """The targets are followed through two games and across calls."""
    examples, _, _ = play(scripted(cells, search_value_share=0), calls=3)
    assert examples["value"][0, : 2 * len(targets)].tolist() == 2 * targets


@pytest.mark.slow
@pytest.mark.parametrize(("share", "discount"), [(0.25, 1), (0, 0.9), (1, 1), (0.6, 0.8)])
def test_mixed_and_discounted_targets_match_a_plain_loop(share, discount):
    examples, _, _ = play(scripted("14253", search_value_share=share, discount=discount), calls=3)
    targets, onward = [], 1.0
    for ply in reversed(range(5)):
        targets.insert(0, share * ply / 100 + (1 - share) * onward)
        onward = -discount * targets[0]
    np.testing.assert_allclose(examples["value"][0, :15], 3 * targets, rtol=1e-5)


def test_an_extra_turn_keeps_the_sign_of_its_target():
    first_action = planner(ExtraTurn(), lambda key, state: jnp.zeros_like(state.player))
    examples, _, _ = play(tiny(ExtraTurn(), {"planner": first_action}, search_value_share=0), 1)
    assert (examples["value"] == 1).all()


def test_games_run_on_across_calls_and_are_sampled_only_once_over():
    """OpenSpiel replays what was stored."""
    plan = planner(CONNECT_FOUR, lambda key, state: random_legal(key, state.legal))
    changes = {"self_play": {"moves": 5}, "replay": {"capacity": 1024}, "search_value_share": 0}
    algorithm = tiny(CONNECT_FOUR, {"planner": plan}, **changes)
    examples, state, metrics = play(algorithm, calls=20)
    lengths = []
    for lane in range(8):
        game, start = pyspiel.load_game("connect_four").new_initial_state(), 0
        for move, action in enumerate(examples["policy"][lane].argmax(axis=1)):
            assert examples["observation"][lane, move].sum() == move - start
            game.apply_action(action)
            if game.is_terminal():
                lengths.append(move + 1 - start)
                outcomes = [game.returns()[ply % 2] for ply in range(lengths[-1])]
                assert examples["value"][lane, start : move + 1].tolist() == outcomes
                game, start = game.get_game().new_initial_state(), move + 1
        assert state.lanes.unsettled[lane] == 100 - start
    assert sum(line["games"] for line in metrics) == len(lengths) > 20
    assert sum(line["game_length"].sum for line in metrics) == sum(lengths)
    assert max(line["game_length"].max for line in metrics) == max(lengths)
    assert min(line["game_length"].min for line in metrics) == min(lengths)
    drawn, valid = jax.jit(algorithm.sample, static_argnums=2)(state, KEY, 2000)
    assert valid.all()
    assert (drawn["link"] == 0).all()
    assert (examples["link"] != 0).sum() == state.lanes.unsettled.sum() > 0


def test_a_truncated_game_is_reported_and_bootstraps():
    first_action = planner(Endless(), lambda key, state: jnp.zeros_like(state.player))
    examples, _, [metrics] = play(
        tiny(Endless(), {"planner": first_action}, search_value_share=0), 1
    )
    assert metrics["truncated_games"] == metrics["games"] == 8
    np.testing.assert_allclose(examples["value"][0, :5], [0.01, -0.01, 0.01, -0.01, 0.01])


def test_only_the_first_moves_are_sampled():
    algorithm = scripted("125986", best="993478", self_play={"sampled_moves": 2})
    examples, _, _ = play(algorithm, calls=1)
    assert np.flatnonzero(examples["observation"][0, 4].any(axis=-1)).tolist() == [0, 1, 2, 3]


def test_random_moves_come_at_their_rates_and_cut_the_return():
    first_legal = planner(CONNECT_FOUR, lambda key, state: state.legal.argmax(axis=1))
    shares = {"opening_moves": 2, "random_opening_share": 0.7, "random_share": 0.14}
    changes = {"self_play": shares | {"lanes": 1024}, "replay": {"capacity": 2**16}}
    examples, _, _ = play(tiny(CONNECT_FOUR, {"planner": first_legal}, **changes), calls=1)
    in_first_column = examples["observation"][:, :, :, 0].sum(axis=(2, 3))
    strayed = np.diff(in_first_column, axis=1) == 0
    np.testing.assert_allclose(strayed.mean(axis=0), [0.6, 0.6, 0.12, 0.12, 0.12], atol=0.05)
    np.testing.assert_array_equal(examples["link"][:, :5] == 0, strayed)
    np.testing.assert_allclose(examples["value"][:, 3][strayed[:, 3]], 0.03)


def test_a_lanes_second_game_is_searched_like_its_first():
    algorithm = scripted("14253", self_play={"moves": 5})
    _, second, _ = play(algorithm, calls=1)
    first, search = jax.jit(algorithm.init)(KEY), jax.jit(tiny().planner)
    trees = [search(s.shared.params, KEY, s.lanes.games.state).tree for s in (first, second)]
    assert_same(*trees)
    assert (trees[1].children_index[:, 0] > 0).sum(axis=1).tolist() == [4] * 8


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_forks_branch_off_the_last_game_at_its_even_runners_up(share):
    """The runner-up is always cell 9: even after 1 or 3 moves, and otherwise decided."""
    follow = planner(TIC_TAC_TOE, script("14253"))

    def with_runner_up(params, key, state, previous):
        plan = follow(params, key, state)
        runner_up = jnp.array([1, 0, -1, 0, 1])[stones(TIC_TAC_TOE, state)]
        q = jnp.where(plan.policy > 0, 1.0, -jnp.inf).at[:, 8].set(runner_up)
        return plan._replace(q=q)

    changes = {"lanes": 1024, "moves": 5, "fork_share": share, "fork_decay": 0.5}
    algorithm = tiny(
        parts={"planner": with_runner_up}, self_play=changes, replay={"capacity": 2**14}
    )
    _, state, _ = play(algorithm, calls=1)
    now = jz.BatchedEnv(TIC_TAC_TOE).observe(state.lanes.games)
    starts = at(TIC_TAC_TOE, "", "19", "1429")
    which = (now.observation[:, None] == starts.observation).all(axis=(2, 3, 4))
    np.testing.assert_array_equal(now.moves, starts.moves[which.argmax(axis=1)])
    np.testing.assert_allclose(which.mean(axis=0), [1 - share, 0.8 * share, 0.2 * share], atol=0.05)
    assert state.lanes.unsettled.max() == state.lanes.fork.weight.max() == 0
