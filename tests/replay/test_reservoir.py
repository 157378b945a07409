import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxzero import UserError
from jaxzero.replay.reservoir import LAP, Reservoir
from tests.support import KEY


def offered(key, reservoir, batches=10):
    """Numbers from 1, 30 at a time. Multiples of 3 are not kept, and the odd go to group 1."""

    def add(reservoir, inputs):
        key, numbers = inputs
        return reservoir.add(key, (numbers, -numbers), numbers % 2, numbers % 3 > 0), None

    numbers = 1 + jnp.arange(30 * batches).reshape(batches, 30)
    return jax.lax.scan(add, reservoir, (jax.random.split(key, batches), numbers))[0]


def empty(capacity):
    return Reservoir.empty((jnp.int32(0), jnp.int32(0)), lanes=4, groups=2, capacity=capacity)


def test_every_item_is_as_likely_to_stay_and_stays_whole():
    many = jax.jit(jax.vmap(lambda key: offered(key, empty(3))))(jax.random.split(KEY, 2000))
    numbers, negated = jax.device_get(many.layout.unpack(many.rows))
    assert (numbers == -negated).all()
    assert (numbers % 2 == np.arange(2)[:, None]).all()
    assert (many.seen == 25).all()
    counts = np.bincount(numbers.ravel(), minlength=301)
    assert not counts[::3].any()
    assert stats.chisquare(counts[np.arange(301) % 3 > 0]).pvalue > 0.01


def test_a_part_filled_one_gives_just_its_items_evenly():
    reservoir = offered(KEY, empty(100), batches=2)
    (numbers, _), valid = reservoir.read(reservoir.places(KEY, 400, jnp.int32(1)))
    found, counts = np.unique(numbers, return_counts=True)
    assert found.tolist() == [n for n in range(1, 61, 2) if n % 3]
    assert valid.all()
    assert abs(counts - 20).max() <= 2
    assert not reservoir.cleared().read(reservoir.places(KEY, 8, None)).valid.any()


def test_nested_items_come_back_whole():
    reservoir = Reservoir.empty({"seen": {"a": 0, "b": np.zeros(2)}}, 1, 1, 4)
    items = {"seen": {"a": np.arange(3), "b": np.arange(3)[:, None] * np.array([2, 3])}}
    reservoir = jax.jit(Reservoir.add)(reservoir, KEY, items, np.zeros(3, int), np.ones(3, bool))
    seen = jax.jit(lambda r: r.read(r.places(KEY, 20, None)))(reservoir).items["seen"]
    assert set(seen["a"].tolist()) == {0, 1, 2}
    np.testing.assert_array_equal(seen["b"], seen["a"][:, None] * np.array([2, 3]))


@pytest.mark.parametrize(
    ("count", "groups", "message"),
    [(1, 3, r"items\[0\] has shape \[1\], but \[count=3\]"), (3, 2, r"group has \[2\]")],
)
def test_items_and_groups_must_match_the_flags_in_number(count, groups, message):
    items, group, keep = (np.arange(count),) * 2, np.zeros(groups, int), np.ones(3, bool)
    with pytest.raises(UserError, match=message):
        jax.eval_shape(Reservoir.add, empty(3), KEY, items, group, keep)


def test_counts_run_on_past_an_int32():
    full = offered(KEY, empty(3))
    later = offered(KEY, full.replace(seen=full.seen * 0 + LAP - 5, laps=full.laps + 3))
    assert (later.seen == 20).all()
    assert (later.laps == 4).all()
    assert (later.size == 3).all()
    assert (later.rows == full.rows).all()
