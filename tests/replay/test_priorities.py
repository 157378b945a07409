import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from jaxzero import PrioritisedRing, Ring, UserError
from jaxzero.replay.priorities import HIGHEST, LOWEST
from jaxzero.replay.sum_tree import SumTrees
from tests.support import KEY, assert_same

add, update = jax.jit(PrioritisedRing.add), jax.jit(PrioritisedRing.update)
sample = jax.jit(PrioritisedRing.sample, static_argnums=2)
over = jax.jit(PrioritisedRing.over, static_argnames=("length", "is_start", "history"))


def counting(count, *, capacity=8, lanes=1, length=1):
    """A replay whose lanes hold 1, 2, and so on, in turn. An empty slot reads as 0."""
    replay = over(Ring.empty(jnp.int32(0), lanes, capacity), length)
    return add(replay, np.arange(1, lanes * count + 1).reshape(lanes, count))


def with_priorities(replay, priority_of):
    """After an update of all that it holds, by a function of each sequence's first item."""
    draw = sample(replay, KEY, 500)
    return update(replay, draw, priority_of(np.asarray(draw.items[:, 0])).astype(np.float32))


def test_a_new_item_has_the_highest_priority():
    replay = with_priorities(counting(2), lambda item: np.where(item == 1, 2.7, 0.5))
    replay = add(replay, np.array([[3]]))
    np.testing.assert_allclose(replay.priorities[0], [2.7, 0.5, 2.7, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("given", "kept"), [(0, LOWEST), (-1, LOWEST), (np.nan, 1), (np.inf, 1), (3e38, HIGHEST)]
)
def test_no_priority_spoils_a_part_filled_ring(given, kept):
    replay = with_priorities(counting(3), lambda item: np.full(len(item), given))
    np.testing.assert_allclose(replay.priorities[0], [kept] * 3 + [0] * 5)
    draw = sample(replay, KEY, 500)
    assert set(draw.items[:, 0].tolist()) == {1, 2, 3}
    np.testing.assert_allclose(draw.weights(1), 3, rtol=1e-6)


def test_an_empty_ring_gives_draws_of_no_weight_that_change_nothing():
    replay = counting(2, length=3)
    draw = sample(replay, KEY, 500)
    assert not draw.valid.any()
    assert not draw.weights(0.5).any()
    assert_same(update(replay, draw, np.full(500, 5.0)), replay)


@pytest.mark.slow
def test_a_million_updates_leave_no_drift_and_draw_no_empty_slot():
    """The priorities span twelve powers of ten."""

    def cycle(replay, key):
        draw = replay.sample(key, 1000)
        priorities = 10 ** jax.random.uniform(jax.random.fold_in(key, 1), (1000,), float, -6, 6)
        return replay.update(draw, priorities), draw.items.min()

    start = counting(300, capacity=700, lanes=3)
    replay, least = jax.jit(lambda r: jax.lax.scan(cycle, r, jax.random.split(KEY, 1000)))(start)
    assert least.min() > 0
    for ours, afresh in zip(
        replay.trees.levels, SumTrees.of(replay.priorities).levels, strict=True
    ):
        np.testing.assert_allclose(ours, afresh, rtol=1e-6)
    np.testing.assert_allclose(replay.trees.totals, np.float64(replay.priorities).sum(1), rtol=1e-6)


def test_the_greatest_fraction_still_finds_a_weight():
    weights = np.random.default_rng(0).random((500, 40), np.float32) * (np.arange(40) % 3 == 1)
    for fraction, leaf in [(0, 1), (1 - 2**-24, 37)]:
        fractions = np.full((2, 500), fraction, np.float32)
        assert set(
            jax.jit(SumTrees.draw)(SumTrees.of(weights), np.arange(500), fractions).tolist()
        ) == {leaf}


@pytest.mark.parametrize("given_before", [0, 2**32 - 10])
def test_an_update_reaches_its_own_sequence_alone_and_not_one_that_has_replaced_it(given_before):
    replay = counting(8).replace(given=np.array([given_before + 8], np.uint32))
    draw = sample(replay, KEY, 500)
    replay = add(replay, np.array([[9, 10, 11]]))
    for item, slots in [(2, []), (3, []), (4, [3]), (8, [7])]:
        changed = update(replay, draw._replace(valid=draw.items[:, 0] == item), np.full(500, 0.25))
        assert np.flatnonzero(changed.priorities != 1).tolist() == slots


def test_a_sequence_brings_its_history_and_is_not_drawn_once_that_is_overwritten():
    replay = over(Ring.empty(jnp.int32(0), 1, 7), 2, history=2)
    replay = add(replay, np.arange(1, 5)[None])
    early = sample(replay, KEY, 500)
    assert set(map(tuple, early.items.tolist())) == {(0, 0, 1, 2), (0, 1, 2, 3), (1, 2, 3, 4)}
    replay = update(add(replay, np.arange(5, 9)[None]), early, np.full(500, 9.0))
    runs = set(map(tuple, sample(replay, KEY, 500).items.tolist()))
    assert runs == {tuple(range(first, first + 4)) for first in range(2, 6)}


def test_priorities_with_an_extra_axis_are_refused_and_not_broadcast():
    replay = counting(2)
    with pytest.raises(UserError, match=r"priorities has shape \[500, 1\], but \[500\]"):
        update(replay, sample(replay, KEY, 500), np.ones((500, 1)))


def is_odd(items):
    return items % 2 == 1


@pytest.mark.slow
@given(st.lists(st.lists(st.booleans(), min_size=8, max_size=8), min_size=1, max_size=8))
def test_the_sequences_drawn_are_those_of_a_plain_list(keeps):
    replay, lists = over(Ring.empty(jnp.int32(0), 2, 7), 3, is_start=is_odd), [[], []]
    for number, keep in enumerate(keeps):
        items, keep = np.arange(8 * number, 8 * number + 8).reshape(2, 4), np.reshape(keep, (2, 4))
        replay = add(replay, items, keep)
        lists = [
            (old + new[kept].tolist())[-7:]
            for old, new, kept in zip(lists, items, keep, strict=True)
        ]
    runs = {tuple(held[at : at + 3]) for held in lists for at in range(len(held) - 2)}
    draw = jax.device_get(sample(replay, KEY, 500))
    assert set(map(tuple, draw.items[draw.valid].tolist())) == {run for run in runs if run[0] % 2}
    assert_same(replay.trees, over(replay.ring, 3, is_start=is_odd).trees)


@pytest.mark.slow
@given(st.integers(0, 2**31), st.floats(0, 2))
def test_frequencies_follow_the_priorities_and_the_weights_undo_them(seed, spread):
    replay, rng = counting(19, capacity=20, lanes=18), np.random.default_rng(seed)
    priorities = (10 ** rng.uniform(0, spread, 18 * 19)).astype(np.float32)
    everything = sample(replay, KEY, 50_000)
    replay = update(replay, everything, priorities[everything.items[:, 0] - 1])
    draw = sample(replay, np.uint32([0, seed]), 50_000)
    drawn, shares = np.asarray(draw.items[:, 0]) - 1, priorities / np.float64(priorities).sum()
    assert scipy.stats.chisquare(np.bincount(drawn, minlength=342), 50_000 * shares).pvalue > 1e-5
    np.testing.assert_allclose(draw.probability, shares[drawn], rtol=1e-5)
    mean = np.average(priorities[drawn], weights=draw.weights(1))
    assert mean == pytest.approx(priorities.mean(), rel=0.05)
