import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxzero import Ring, TrainState
from jaxzero._utils.packing import Layout
from jaxzero.storage.checkpoints import Checkpoints
from tests.support import KEY, assert_same

add = jax.jit(Ring.add)
sample = jax.jit(Ring.sample, static_argnames=("batch", "length"))


def counting(capacity, count, lanes=1):
    """A ring in which lane `k` was given `100 k`, `100 k + 1`, and so on."""
    ring = Ring.empty(jnp.int32(0), lanes, capacity)
    for number in range(count):
        ring = add(ring, number + 100 * np.arange(lanes)[:, None])
    return ring


def test_every_dtype_comes_back_bit_for_bit():
    rng = np.random.default_rng(0)
    dtypes = ["bool", "uint8", "int8", "int16", "float16", jnp.bfloat16, "float32", "int32"]
    items = [
        rng.normal(0, 40, (3, *shape)).round().astype(int).astype(dtype)
        for dtype in dtypes
        for shape in [(), (5, 7)]
    ]
    items.append(np.float32([np.nan, -np.inf, 1e-40]))
    items.append(rng.random((3, 33)) < 0.5)
    layout = Layout.of([item[0] for item in items])
    back = jax.jit(layout.unpack)(jax.jit(layout.pack)(items))
    assert [(x.dtype, x.tobytes()) for x in back] == [(x.dtype, x.tobytes()) for x in items]
    assert Layout.of(np.zeros((6, 7, 2), bool)).words == 3


def test_runs_are_always_consecutive():
    runs, valid = sample(counting(8, 11), KEY, 500, length=3)
    assert valid.all()
    assert set(map(tuple, runs.tolist())) == {(n, n + 1, n + 2) for n in range(3, 9)}


def test_an_exactly_full_ring_survives_a_checkpoint(tmp_path):
    state, checkpoints = TrainState([np.zeros(1, np.int32)], counting(5, 5)), Checkpoints(tmp_path)
    checkpoints.save(jax.device_get(state), {"iteration": 1})
    ring = checkpoints.newest().state(state).lanes
    assert ring.size.tolist() == [5]
    assert set(sample(ring, KEY, 500).items.tolist()) == {0, 1, 2, 3, 4}


@given(st.lists(st.integers(1, 3), max_size=8), st.integers(0, 7), st.integers(1, 8))
def test_draws_match_a_plain_list(adds, skip, window):
    ring, history = Ring.empty(jnp.int32(0), 1, 6), []
    for count in adds:
        items = list(range(len(history), len(history) + count))
        ring, history = add(ring, np.array([items])), history + items
    allowed = history[::-1][:6][skip:][:window]
    items, valid = jax.device_get(sample(ring, KEY, 500, skip=skip, window=window))
    assert set(items[valid]) == set(allowed)
    assert valid.all() == bool(allowed)


def test_draws_are_uniform_and_skip_by_lane():
    items, valid = jax.device_get(
        sample(counting(4, 6, lanes=3), KEY, 30_000, skip=np.array([0, 2, 4]))
    )
    values, counts = np.unique(items[valid], return_counts=True)
    assert values.tolist() == [2, 3, 4, 5, 102, 103]
    np.testing.assert_allclose(counts, [2500] * 4 + [5000] * 2, rtol=0.07)


def test_amend_changes_only_the_named_fields_of_the_newest_items():
    ring = Ring.empty({"kept": np.zeros(2, bool), "value": jnp.float32(0)}, 1, 4)
    items = {"kept": np.ones((1, 3, 2), bool), "value": np.float32([[1, 2, 3]])}
    ring = add(add(ring, items), items).amend({"value": np.float32([[7, 8, 9]])})
    assert_same(
        ring.newest(4), {"kept": np.ones((1, 4, 2), bool), "value": np.array([[3, 7, 8, 9]])}
    )


def test_items_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="up to 4"):
        counting(4, 0).add(np.zeros((1, 5), np.int32))
    with pytest.raises(ValueError, match="up to 4"):
        counting(4, 0).newest(5)


@pytest.mark.parametrize(
    ("example", "items"),
    [
        (0, jnp.full((1, 1), 0.5)),
        (False, jnp.full((1, 1), 2)),
        (jnp.zeros((6, 7)), jnp.zeros((1, 1, 7, 6))),
        (0.0, jnp.zeros((1, 1, 1))),
    ],
)
def test_an_item_that_would_not_read_back_the_same_is_refused(example, items):
    with pytest.raises(ValueError, match=r"cannot hold|items must be"):
        Ring.empty({"r": example}, 1, 8).add({"r": items})
