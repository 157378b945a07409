"""A circular replay buffer that stays on the device, with one history for each parallel game."""

from typing import Generic, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.packing import Layout
from jaxzero.errors import UserError

ItemT = TypeVar("ItemT")
"""The pytree that a buffer stores. A batch of items is the same pytree, with leading axes."""


class Sample(NamedTuple, Generic[ItemT]):
    """A batch of items drawn from a replay buffer, and a mask of those that are real.

    Shapes are fixed under `jax.jit`, so a buffer that has too little data still returns a full
    batch. Multiply each item's loss by `valid` to leave out the filler.
    """

    items: ItemT
    """The items, with leaves `[batch, ...]`, or `[batch, length, ...]` for sequences."""
    valid: Array
    """bool `[batch]`: false where the item is filler, because its lane had nothing to give yet."""


class Ring(Generic[ItemT], struct.PyTreeNode):
    """A circular replay buffer with uniform sampling, which works inside `jax.jit`.

    The buffer has a *lane* for each game that is played in parallel. A lane holds that game's items
    in order, and overwrites the oldest when it is full. An item is any pytree of arrays. Its *age*
    is the number of items that its lane has received since, so the newest has age 0. Every array
    leads with the lane axis, so the buffer can be sharded by lane.

    A ring is immutable, and methods return a new one. Donate it to the jitted function that changes
    it, and XLA updates it in place. Within one such function, add before you sample, because XLA
    copies a buffer that it must read first and overwrite afterwards.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> ring = jz.Ring.empty({"board": jnp.zeros(9), "reward": 0.0}, lanes=4, capacity=100)
        >>> @jax.jit
        ... def add_and_sample(ring, key):
        ...     ring = ring.add({"board": jnp.ones((4, 5, 9)), "reward": jnp.ones((4, 5))})
        ...     return ring, ring.sample(key, batch=32, length=2)
        >>> ring, sample = add_and_sample(ring, jax.random.key(0))
        >>> ring.size.tolist(), sample.items["board"].shape
        ([5, 5, 5, 5], (32, 2, 9))
    """

    rows: Array
    """uint32 `[lanes, capacity, words]`: the items, each packed into one row."""
    head: Array
    """int32 `[lanes]`: the slot that each lane's next item will take."""
    size: Array
    """int32 `[lanes]`: the number of items that each lane holds, which is at most `capacity`."""
    layout: Layout = struct.field(pytree_node=False)
    """The description of how an item is packed into a row."""

    @classmethod
    def empty(cls, example: PyTree, lanes: int, capacity: int) -> "Ring[PyTree]":
        """Creates an empty buffer.

        Args:
            example: One item, with no batch axes. It fixes the structure, shapes and dtypes that
                are stored. Its leaves are arrays, numbers or `jax.ShapeDtypeStruct`s.
            lanes: The number of separate histories, which is usually the number of parallel games.
            capacity: The number of items that each lane can hold.

        Returns:
            A buffer with room for `lanes * capacity` items.
        """
        layout = Layout.of(example)
        rows = jnp.zeros((lanes, capacity, layout.words), jnp.uint32)
        return cls(rows, jnp.zeros(lanes, jnp.int32), jnp.zeros(lanes, jnp.int32), layout)

    def refill(self, items: ItemT) -> Self:
        """Returns a ring that holds only `items` `[count, ...]`, dealt to the lanes in turn."""
        rows = self.layout.pack(items, {"count": None})
        count, room = len(rows), self.lanes * self.capacity
        rows = jnp.pad(rows, [(0, room - count), (0, 0)]).reshape(self.capacity, self.lanes, -1)
        size = (count + jnp.arange(self.lanes)[::-1]) // self.lanes
        return self.replace(rows=rows.swapaxes(0, 1), head=size % self.capacity, size=size)

    @property
    def lanes(self) -> int:
        """The number of separate histories in the buffer."""
        return self.rows.shape[0]

    @property
    def capacity(self) -> int:
        """The number of items that each lane can hold."""
        return self.rows.shape[1]

    def add(self, items: ItemT, keep: Array | None = None) -> Self:
        """Appends items to every lane, overwriting the oldest ones in a lane that is full.

        Values are cast to the example's dtypes, so float32 can be stored as float16 and int32 as
        int8. Integers must then be within the smaller type's range. A float is never cast to an
        integer, nor a number to a bool.

        Args:
            items: A pytree like the example, with leaves `[lanes, count, ...]` and the oldest item
                first. `count` is at most `capacity`.
            keep: bool `[lanes, count]`. If it is given, only the items that it marks are appended,
                so that lanes can receive different numbers of items.

        Returns:
            The buffer with the items added.

        Raises:
            UserError: If the structure, a shape or a dtype does not fit. This is checked when the
                function is traced, and costs nothing when it runs.
        """
        rows = self.layout.pack(items, {"lanes": self.lanes, "count": None})
        count = rows.shape[1]
        self._require_within_capacity(count, "add")
        if keep is not None:
            keep = self._check_keep(keep, count)
        taken = jnp.arange(1, count + 1)[None] if keep is None else jnp.cumsum(keep, axis=1)
        slots = (self.head[:, None] + taken - 1) % self.capacity
        if keep is not None:
            slots = jnp.where(keep, slots, self.capacity)  # A write past the end is dropped.
        return self.replace(
            rows=self.rows.at[self.lane_numbers, slots].set(rows, mode="drop"),
            head=(self.head + taken[:, -1]) % self.capacity,
            size=jnp.minimum(self.size + taken[:, -1], self.capacity),
        )

    def newest(self, count: int) -> ItemT:
        """Returns the most recent items of every lane.

        Args:
            count: The number of items to read from each lane, which is at most `capacity`.

        Returns:
            Items with leaves `[lanes, count, ...]` and the oldest first. In a lane that holds fewer
            than `count` items, the first ones are zeros.

        Raises:
            UserError: If `count` is more than `capacity`.
        """
        self._require_within_capacity(count, "read")
        return self.read(self.lane_numbers, jnp.arange(count)[::-1])

    def amend(self, changes: PyTree) -> Self:
        """Overwrites some fields of the most recent items, such as returns that are now known.

        Args:
            changes: Part of an item, such as a dict with some of its keys. Its leaves are
                `[lanes, count, ...]`, in the order that `newest(count)` gives.

        Returns:
            The buffer with those fields changed.

        Raises:
            UserError: If items have no such field, or if a shape or a dtype does not fit.
        """
        words = {}
        for path, values in jax.tree.leaves_with_path(changes):
            field = self.layout.field_at(path)
            same_for_all_lanes = np.shape(values)[:1] == (1,)
            axes = {"lanes": None if same_for_all_lanes else self.lanes, "count": None}
            words[field] = field.pack(values, axes)
        count = max((new.shape[1] for new in words.values()), default=0)
        self._require_within_capacity(count, "amend")
        lanes, slots = self.lane_numbers, self.slot_of(self.lane_numbers, jnp.arange(count)[::-1])

        def write_fields(rows: Array) -> Array:
            for field, new in words.items():
                place = rows.at[lanes, slots[:, count - new.shape[1] :], field.columns]
                rows = place.set(new, mode="promise_in_bounds")
            return rows

        def write_whole_rows(rows: Array) -> Array:
            newest = rows.at[lanes, slots].get(mode="promise_in_bounds")
            for field, new in words.items():
                newest = newest.at[:, count - new.shape[1] :, field.columns].set(new)
            return rows.at[lanes, slots].set(newest, mode="promise_in_bounds")

        # An accelerator is slow to scatter single words.
        rows = jax.lax.platform_dependent(self.rows, cpu=write_fields, default=write_whole_rows)
        return self.replace(rows=rows)

    def sample(
        self,
        key: Array,
        batch: int,
        *,
        length: int | None = None,
        skip: Array | int = 0,
        window: Array | int | None = None,
    ) -> Sample[ItemT]:
        """Samples with replacement, by choosing a lane uniformly and then an item within it.

        Args:
            key: A random key.
            batch: The number of items, or of sequences, to draw.
            length: If it is given, each draw is a sequence of this many consecutive items of one
                lane, with the oldest first. A sequence may cross the end of an episode.
            skip: The number of most recent items to leave out, as a scalar or as `[lanes]`. Use it
                for items whose targets are not known yet.
            window: If it is given, only this many items of each lane are drawn from: the most
                recent ones that `skip` leaves. It may be traced, so it can grow during training.

        Returns:
            A `Sample`, whose items have leaves `[batch, ...]`, or `[batch, length, ...]`.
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
        """The column of lane indices `[lanes, 1]`, which selects every lane in `read`."""
        return jnp.arange(self.lanes)[:, None]

    def slot_of(self, lane: Array, age: Array) -> Array:
        """Returns the slot that holds the item of each `lane` and `age`, which broadcast."""
        return (self.head[lane] - 1 - age) % self.capacity

    def age_of(self, lane: Array, slot: Array) -> Array:
        """Returns the age of the item at each `lane` and `slot`, which broadcast."""
        return self.slot_of(lane, slot)  # Counting back from the head is its own inverse.

    def read(self, lane: Array, age: Array) -> ItemT:
        """Returns the item of each `lane` and `age`, which broadcast to the leading axes."""
        place = self.rows.at[lane, self.slot_of(lane, age)]
        return self.layout.unpack(place.get(mode="promise_in_bounds"))

    def _require_within_capacity(self, count: int, verb: str) -> None:
        if count > self.capacity:
            raise UserError(
                f"cannot {verb} {count} items in each lane, because a lane holds up to "
                f"{self.capacity}; {verb} fewer at a time, or raise the capacity"
            )

    def _check_keep(self, keep: Array, count: int) -> Array:
        """Returns `keep` as bools. A single row of flags applies to every lane."""
        if np.shape(keep) not in ((self.lanes, count), (1, count)):
            raise UserError(
                f"keep has shape {list(np.shape(keep))}, but [lanes={self.lanes}, count={count}] "
                "was expected; give one flag for each item"
            )
        return keep.astype(bool)
