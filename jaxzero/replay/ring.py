"""The ring buffer: a row of history per lane, on the device, updated in place.

Donate it to the jitted function that changes it. Within one such function, add before you
sample: XLA copies a buffer that it must read first and overwrite afterwards.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxzero._utils.packing import Layout


class Sample(NamedTuple):
    items: Any
    """Leaves `[batch, ...]`, or `[batch, length, ...]` for runs."""
    valid: Array
    """bool `[batch]`: false for a draw from a lane that has nothing to give yet."""


class Ring(struct.PyTreeNode):
    """Every array leads with the lane axis, so a ring shards by lane as it is.

    An item's *age* is how many items its lane has been given since: the newest has age 0.
    """

    rows: Array
    """uint32 `[lanes, capacity, words]`: the packed items."""
    head: Array
    """int32 `[lanes]`: the slot that the next item takes."""
    size: Array
    """int32 `[lanes]`: items held, at most the capacity."""
    layout: Layout = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, example: Any, lanes: int, capacity: int) -> Self:
        """A ring for `capacity` items per lane, each a pytree shaped like `example`."""
        layout = Layout.of(example)
        rows = jnp.zeros((lanes, capacity, layout.words), jnp.uint32)
        return cls(rows, jnp.zeros(lanes, jnp.int32), jnp.zeros(lanes, jnp.int32), layout)

    def refilled(self, items: Any) -> Self:
        """A ring of this size with just `items` `[count, ...]`, dealt to the lanes in turn."""
        rows = self.layout.pack(items)
        count, room = len(rows), self.lanes * self.capacity
        rows = jnp.pad(rows, [(0, room - count), (0, 0)]).reshape(self.capacity, self.lanes, -1)
        size = (count + jnp.arange(self.lanes)[::-1]) // self.lanes
        return self.replace(rows=rows.swapaxes(0, 1), head=size % self.capacity, size=size)

    @property
    def lanes(self) -> int:
        return self.rows.shape[0]

    @property
    def capacity(self) -> int:
        return self.rows.shape[1]

    def add(self, items: Any, keep: Array | None = None) -> Self:
        """Appends `items`, with leaves `[lanes, count, ...]` and the oldest first.

        Args:
            keep: bool `[lanes, count]`: append only these, so that lanes may differ in how many.
                `count` must still be within the capacity.
        """
        rows = self.layout.pack(items)
        count = rows.shape[1]
        if rows.ndim != 3 or len(rows) != self.lanes or count > self.capacity:
            raise ValueError(
                f"items must be [{self.lanes} lanes, up to {self.capacity}], not {rows.shape[:-1]}"
            )
        taken = jnp.arange(1, count + 1)[None] if keep is None else jnp.cumsum(keep, axis=1)
        slots = (self.head[:, None] + taken - 1) % self.capacity
        if keep is not None:
            slots = jnp.where(keep, slots, self.capacity)
        return self.replace(
            rows=self.rows.at[self.lane_numbers, slots].set(rows, mode="drop"),
            head=(self.head + taken[:, -1]) % self.capacity,
            size=jnp.minimum(self.size + taken[:, -1], self.capacity),
        )

    def newest(self, count: int) -> Any:
        """The last `count` items of each lane, `[lanes, count, ...]`; zeros where it has fewer."""
        if count > self.capacity:
            raise ValueError(f"a lane holds up to {self.capacity} items, not {count}")
        return self.read(self.lane_numbers, jnp.arange(count)[::-1])

    def amend(self, changes: Any) -> Self:
        """Overwrites some fields of the newest items.

        Args:
            changes: part of an item, such as a dict with some of its keys, with leaves
                `[lanes, count, ...]` in the order of `newest`.
        """
        fields = {field.path: field for field in self.layout.fields}
        leaves = jax.tree.leaves_with_path(changes)
        words = {fields[path]: fields[path].pack(values) for path, values in leaves}
        count = max((new.shape[1] for new in words.values()), default=0)
        lanes, slots = self.lane_numbers, self.slot_of(self.lane_numbers, jnp.arange(count)[::-1])

        def by_field(rows: Array) -> Array:
            for field, new in words.items():
                place = rows.at[lanes, slots[:, count - new.shape[1] :], field.columns]
                rows = place.set(new, mode="promise_in_bounds")
            return rows

        def by_row(rows: Array) -> Array:  # An accelerator is slow to scatter single words.
            newest = rows.at[lanes, slots].get(mode="promise_in_bounds")
            for field, new in words.items():
                newest = newest.at[:, count - new.shape[1] :, field.columns].set(new)
            return rows.at[lanes, slots].set(newest, mode="promise_in_bounds")

        rows = jax.lax.platform_dependent(self.rows, cpu=by_field, default=by_row)
        return self.replace(rows=rows)

    def sample(
        self,
        key: Array,
        batch: int,
        *,
        length: int | None = None,
        skip: Array | int = 0,
        window: Array | int | None = None,
    ) -> Sample:
        """Draws with replacement: a lane uniformly, then one of its items uniformly.

        Args:
            length: draw runs of this many consecutive items, the oldest first.
            skip: `[]` or `[lanes]`: how many of the newest items to leave out.
            window: draw only from this many items per lane, the newest after `skip`. It may be
                traced, so it can grow through a run.
        """
        lane_bits, age_bits = (jax.random.bits(key, (2, batch)) >> 1).astype(jnp.int32)
        lane = lane_bits % self.lanes
        skip = jnp.broadcast_to(skip, self.lanes)[lane]
        held = self.size[lane] - skip
        starts = (held if window is None else jnp.minimum(held, window)) - (length or 1) + 1
        age = skip + age_bits % jnp.maximum(starts, 1)
        if length is not None:
            lane, age = lane[:, None], age[:, None] + jnp.arange(length)[::-1]
        return Sample(self.read(lane, age), starts > 0)

    @property
    def lane_numbers(self) -> Array:
        """`[lanes, 1]`, to stand for every lane in the methods below, whose arguments broadcast."""
        return jnp.arange(self.lanes)[:, None]

    def slot_of(self, lane: Array, age: Array) -> Array:
        return (self.head[lane] - 1 - age) % self.capacity

    def age_of(self, lane: Array, slot: Array) -> Array:
        return self.slot_of(lane, slot)  # Counting back from the head is its own inverse.

    def read(self, lane: Array, age: Array) -> Any:
        place = self.rows.at[lane, self.slot_of(lane, age)]
        return self.layout.unpack(place.get(mode="promise_in_bounds"))
