"""From played games to the targets that learning draws."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxzero as jz
from jaxzero.algorithms.muzero.targets import n_step_values, unroll_targets
from jaxzero.networks.categorical import expected, squash, two_hot, unsquash
from tests.support import KEY, TIC_TAC_TOE, Counter, ExtraTurn, assert_same, tiny_muzero

UNROLL, LENGTH = 3, 12


def scripted(choose, value=0.0):
    """A planner that plays `choose(observations)`, and gives every position one value."""

    def planner(params, key, observations, legal):
        action = choose(observations).astype(int)
        policy = jax.nn.one_hot(action, legal.shape[1])
        return jz.Plan(action, action, policy, jnp.full(len(legal), value), policy)

    return planner


def drawn(algorithm, count=200):
    def play_and_draw(key):
        state, _ = algorithm.self_play(algorithm.init(key))
        return algorithm.sample(state, key, count)

    examples, valid = jax.device_get(jax.jit(play_and_draw)(KEY))
    assert valid.all()
    return examples


@functools.cache
def a_win_in_five(steps):
    """Examples from tic-tac-toe 1, 4, 2, 5, 3 played over and over, by how many moves were made."""
    planner = scripted(lambda seen: jnp.array([0, 3, 1, 4, 2])[seen.sum(axis=(1, 2, 3))], 0.25)
    learn = {"unroll": 5, "return_steps": steps, "symmetries": False}
    examples = drawn(
        tiny_muzero(TIC_TAC_TOE, {"planner": planner}, self_play={"moves": 24}, learn=learn)
    )
    made = examples["observation"][:, 0].sum(axis=(1, 2, 3))
    assert set(made) == {0, 1, 2, 3, 4}
    return [{name: x[made == moves] for name, x in examples.items()} for moves in range(5)]


@pytest.mark.parametrize(
    ("steps", "values"), [(9, [1, -1, 1, -1, 1]), (3, [-0.25, -0.25, 1, -1, 1])]
)
def test_values_alternate_with_the_mover(steps, values):
    assert [set(each["value"][:, 0]) for each in a_win_in_five(steps)] == [{v} for v in values]
    assert (a_win_in_five(steps)[0]["value"] == [*values, 0]).all()


def test_a_won_game_absorbs_and_nothing_of_the_next_is_seen():
    winning = a_win_in_five(9)[4]
    assert (winning["reward"] == [1, 0, 0, 0, 0]).all()
    assert (winning["value"] == [1, 0, 0, 0, 0, 0]).all()
    assert (winning["has_policy"] == [1, 0, 0, 0, 0, 0]).all()
    assert (winning["observation"].sum(axis=(2, 3, 4)) == [4, 5, 0, 0, 0, 0]).all()
    assert (winning["has_observation"] == [1, 1, 0, 0, 0, 0]).all()
    assert winning["has_move"].all()
    assert winning["has_value"].all()
    assert not winning["sign"].any()
    assert not winning["policy"][:, 1:].any()
    assert (set(winning["action"][:, 0]), len(set(winning["action"][:, 1:].flat))) == ({2}, 9)


def test_an_extra_turn_keeps_the_sign():
    planner = scripted(lambda seen: jnp.zeros(len(seen)))
    examples = drawn(tiny_muzero(ExtraTurn(), {"planner": planner}))
    first = examples["observation"][:, 0, 0] == 1
    assert (examples["value"][:, 0] == 1).all()
    assert (examples["sign"][:, 0] == first).all()


def value_is_the_observation():
    def part(apply):
        return jz.Network(lambda key, *inputs: jnp.zeros(1), lambda params, *inputs: apply(*inputs))

    def predict(latents):
        return jnp.zeros((len(latents), 2)), jnp.log(two_hot(latents[:, 0], 2, 200))

    def advance(latents, actions):
        return latents + 1, jnp.zeros((len(latents), 2)), jnp.zeros((len(latents), 3))

    return jz.WorldModel(part(lambda seen: seen), part(advance), part(predict), max_return=200)


@pytest.mark.slow
@pytest.mark.parametrize("bootstrap", ["search", "network"])
def test_a_time_limit_bootstraps_from_the_true_last_observation(bootstrap):
    """The search says 0, and the network says what it sees."""
    parts = {"network": value_is_the_observation(), "planner": scripted(lambda x: 0 * x[:, 0])}
    learn = {"unroll": 2, "return_steps": 2, "bootstrap": bootstrap}
    examples = drawn(tiny_muzero(Counter(), parts, discount=0.5, learn=learn))
    start = examples["observation"][:, 0, 0]
    assert set(start) == {100, 101, 102}
    first = 1.5 + 102 / 4 * (bootstrap == "network")
    values = np.select([start == 100, start == 101], [first, 1.5 + 103 / 4], 1 + 103 / 2)
    np.testing.assert_allclose(200 * examples["value"][:, 0], values, rtol=1e-4)
    cut = {name: x[start == 102] for name, x in examples.items()}
    assert (cut["observation"][..., 0] == [102, 103, 0]).all()
    assert (cut["has_move"] == [1, 0]).all()
    assert (cut["sign"][:, 0] == 1).all()
    assert (cut["has_value"] == [1, 1, 0]).all()


def random_runs(seed, count=64):
    rng, shape = np.random.default_rng(seed), (count, LENGTH)
    ending, sign = rng.random(shape) < 0.2, rng.choice([-1, 1], shape)
    last = np.zeros(shape, bool)
    for row, at in zip(*np.nonzero(ending[:, :-1]), strict=True):
        if not last[row, at]:
            last[row, at + 1] = True
            sign[row, at : at + 2] = [sign[row, at], 1] if rng.random() < 0.5 else 0
    numbers = {name: rng.normal(size=shape) for name in ("reward", "value", "observation")}
    return {name: np.float32(x) for name, x in numbers.items()} | {
        "sign": sign,
        "last": last,
        "explored": (rng.random(shape) < 0.15) & ~last,
        "action": rng.integers(4, size=shape),
        "policy": rng.random((*shape, 4), np.float32),
    }


def plain_target(run, at, steps, discount, from_network):
    if steps and not run["last"][at] and not run["explored"][at]:
        later = plain_target(run, at + 1, steps - 1, discount, from_network)
        return run["reward"][at] + discount * run["sign"][at] * later
    return -run["observation"][at] if from_network else run["value"][at]


@functools.partial(jax.jit, static_argnums=3)
def targets(runs, steps, discount, from_network):
    values = n_step_values(
        runs, UNROLL + 1, steps, discount, jnp.negative if from_network else None
    )
    return unroll_targets(KEY, runs, values)


@given(st.integers(0, 2**31), st.integers(0, LENGTH - UNROLL - 1), st.floats(0, 1), st.booleans())
def test_every_n_agrees_with_a_plain_loop(seed, steps, discount, from_network):
    """The runs have extra turns, random moves, ends and limits."""
    runs = random_runs(seed)
    ours = jax.device_get(targets(runs, steps, np.float32(discount), from_network))
    for row in range(len(runs["last"])):
        run, got = ({name: x[row] for name, x in each.items()} for each in (runs, ours))
        end = run["last"].argmax() if run["last"].any() else LENGTH
        by_rules = end < LENGTH and run["sign"][end] == 0
        for at in range(UNROLL + 1):
            assert (got["has_policy"][at], got["has_value"][at]) == (
                at < end,
                at <= end or by_rules,
            )
            known = at < end or (at == end and not by_rules)
            value = plain_target(run, at, steps, discount, from_network) if known else 0
            assert got["value"][at] == pytest.approx(value, abs=1e-5)
        for at in range(UNROLL):
            assert got["has_move"][at] == (at < end or by_rules)
            for name in ("reward", "sign"):
                assert got[name][at] == (run[name][at] if at < end else 0)


def test_what_follows_a_games_end_changes_no_example():
    runs, other = random_runs(0), random_runs(1)
    beyond = np.cumsum(runs["last"], axis=1) > runs["last"]
    mixed = {name: np.where(beyond.T, other[name].T, x.T).T for name, x in runs.items()}
    assert beyond[:, : UNROLL + 1].any()
    assert_same(targets(runs, 5, 0.9, True), targets(mixed, 5, 0.9, True))


@pytest.mark.slow
def test_a_symmetry_moves_a_whole_run_and_its_actions():
    examples = drawn(tiny_muzero(self_play={"moves": 12}))
    boards = examples["observation"].reshape(200, -1, 9, 2)
    played = examples["has_policy"][:, :-1]
    marked = boards[:, 1:, :, 1] & ~boards[:, :-1, :, 0]
    assert (marked == np.eye(9)[examples["action"]])[played].all()
    assert (examples["legal"] == ~boards.any(axis=3))[examples["has_policy"]].all()
    assert not (examples["policy"] * ~examples["legal"]).any()


def test_the_transform_is_the_papers_and_is_undone():
    x = np.concatenate([[0], np.geomspace(1e-6, 1e6, 50), -np.geomspace(1e-6, 1e6, 50)])
    np.testing.assert_allclose(squash(x), np.sign(x) * (np.sqrt(abs(x) + 1) - 1) + x / 1000, 1e-5)
    np.testing.assert_allclose(unsquash(squash(x)), x, rtol=1e-5)


@pytest.mark.parametrize(("bins", "limit"), [(2, 1), (21, 500)])
def test_a_number_comes_back_from_its_two_bins(bins, limit):
    x = np.linspace(-1.5, 1.5, 61) * limit
    shares = two_hot(x, bins, limit)
    assert np.count_nonzero(shares, axis=1).max() == 2
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
    back = expected(jnp.log(shares), limit)
    np.testing.assert_allclose(back, x.clip(-limit, limit), atol=1e-5 * limit)
