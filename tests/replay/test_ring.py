import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxzero import PrioritisedRing, Ring, TrainState, UserError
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


def test_sequences_are_always_consecutive():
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
    with pytest.raises(ValueError, match=r"items\['r'\] has (shape|dtype)"):
        Ring.empty({"r": example}, 1, 8).add({"r": items})


NESTED = {"seen": {"hand": np.zeros((2, 3), np.int8), "pot": np.float16(0)}, "action": 0}


def nested_items(lanes=2, count=3):
    """Items like `NESTED` that all differ, in wider dtypes than it has."""
    numbers = np.arange(lanes * count, dtype=np.int32).reshape(lanes, count)
    hand = numbers[..., None, None] + np.arange(6, dtype=np.int32).reshape(2, 3)
    return {"seen": {"hand": hand, "pot": np.float32(numbers / 2)}, "action": numbers}


def with_seen(**fields):
    items = nested_items()
    return items | {"seen": items["seen"] | fields}


def test_nested_items_are_stored_amended_and_sampled_in_the_examples_dtypes():
    ring = add(Ring.empty(NESTED, 2, 4), nested_items())
    assert_same(ring.newest(3), nested_items())
    ring = jax.jit(Ring.amend)(ring, {"seen": {"pot": nested_items()["action"] + 9}})
    items = sample(ring, KEY, 50).items
    assert (items["seen"]["hand"].dtype, items["seen"]["pot"].dtype) == (np.int8, np.float16)
    np.testing.assert_array_equal(items["seen"]["pot"], items["action"] + 9)
    np.testing.assert_array_equal(items["seen"]["hand"][:, 1, 2], items["action"] + 5)


def test_fields_are_packed_in_the_order_of_their_sorted_keys():
    """Checkpoints hold the packed rows, so this order is part of their format."""
    ring = Ring.empty({"z": 0, "m": {"b": 0, "a": 0}, "c": 0}, 1, 1)
    one = np.ones((1, 1), np.int32)
    ring = add(ring, {"z": 4 * one, "m": {"b": 3 * one, "a": 2 * one}, "c": one})
    assert ring.rows.tolist() == [[[1, 2, 3, 4]]]


@pytest.mark.parametrize("prioritised", [False, True])
@pytest.mark.parametrize(
    ("items", "keep", "message"),
    [
        (
            with_seen(hand=np.zeros((2, 3, 3, 2), int)),
            None,
            "items['seen']['hand'] has shape [2, 3, 3, 2], but [lanes=2, count=3, 2, 3] was",
        ),
        (with_seen(pot=np.zeros((2, 1))), None, "['pot'] has shape [2, 1], but [lanes=2, count=3]"),
        (nested_items(3, 2), None, "items['action'] has shape [3, 2], but [lanes=2, count] was"),
        (with_seen(hand=np.zeros((2, 3, 2, 3))), None, "dtype float32, but it is stored as int8"),
        (with_seen(pots=np.zeros((2, 3))), None, "items['seen']['pots'] was given, but"),
        ({"seen": nested_items()["seen"]}, None, "the items lack items['action']; give"),
        (nested_items() | {"unused": None}, None, "use the same containers"),
        (
            nested_items(2, 1),
            np.ones((2, 3), bool),
            "has shape [2, 3], but [lanes=2, count=1]",
        ),
    ],
)
def test_an_error_names_the_field_and_what_was_given_and_expected(
    items, keep, message, prioritised
):
    def add_to_empty(items, keep):
        ring = Ring.empty(NESTED, 2, 4)
        return (PrioritisedRing.over(ring) if prioritised else ring).add(items, keep)

    with pytest.raises(UserError) as raised:
        jax.eval_shape(add_to_empty, items, keep)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actoin": np.zeros((2, 1), int)}, r"items\['actoin'\] was given.* items\['action'\]"),
        ({"action": np.zeros(2, int)}, r"has shape \[2\], but \[lanes=2, count\]"),
        ({"action": np.zeros((2, 1))}, "stored as int32"),
        ({"action": np.zeros((2, 5), int)}, "cannot amend 5 items"),
    ],
)
def test_changes_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(UserError, match=message):
        Ring.empty(NESTED, 2, 4).amend(changes)


def test_one_row_of_flags_or_of_changes_applies_to_every_lane():
    ring = add(Ring.empty(NESTED, 2, 4), nested_items(), np.array([[1, 0, 1]]))
    ring = jax.jit(Ring.amend)(ring, {"action": np.array([[7]])})
    assert ring.newest(2)["action"].tolist() == [[0, 7], [3, 7]]
