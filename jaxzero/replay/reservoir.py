"""Reservoir sampling (Vitter, 1985): a buffer that holds a uniform sample of all it was given."""

from typing import Generic, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.packing import Layout
from jaxzero.errors import UserError
from jaxzero.replay.ring import ItemT, Sample

MAX_CAPACITY = 2**24
"""The most slots in a lane, which is as many as a float32 fraction can tell apart."""
LAP = 2**30
"""Counts are kept as `laps * LAP + seen`, so that they can grow past an int32."""
GOLDEN = np.uint32(0x9E3779B9)
"""2^32 divided by the golden ratio. Its multiples, modulo 2^32, are as evenly spread as any."""


class Places(NamedTuple):
    """The addresses of some items in a `Reservoir`. Each field is int32 `[count]`."""

    lane: Array
    group: Array
    slot: Array


class Reservoir(Generic[ItemT], struct.PyTreeNode):
    """A reservoir buffer for each of several groups, such as the players of a game.

    Each group's items are dealt evenly over the lanes, so that the buffer can be sharded by lane.
    """

    rows: Array
    """uint32 `[lanes, groups, capacity, words]`: the items, each packed into one row."""
    seen: Array
    """int32 `[lanes, groups]`: the number of items offered so far, modulo `LAP`."""
    laps: Array
    """int32 `[lanes, groups]`: the number of times that `seen` has wrapped round."""
    layout: Layout = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, example: PyTree, lanes: int, groups: int, capacity: int) -> "Reservoir[PyTree]":
        """Creates a buffer with room in each lane for `capacity` items like `example` per group."""
        layout, shape = Layout.of(example), (lanes, groups)
        rows = jnp.zeros((*shape, capacity, layout.words), jnp.uint32)
        return cls(rows, jnp.zeros(shape, jnp.int32), jnp.zeros(shape, jnp.int32), layout)

    @property
    def size(self) -> Array:
        """int32 `[lanes, groups]`: the number of items held."""
        capacity = self.rows.shape[2]
        return jnp.where(self.laps > 0, capacity, jnp.minimum(self.seen, capacity))

    def cleared(self) -> Self:
        """Returns this buffer with no items in it."""
        return self.replace(seen=jnp.zeros_like(self.seen), laps=jnp.zeros_like(self.laps))

    def add(self, key: Array, items: ItemT, group: Array, keep: Array) -> Self:
        """Offers items to the buffer. Once it is full, an item may replace a random older one.

        Args:
            key: A random key.
            items: A pytree like the example, with leaves `[count, ...]`.
            group: int32 `[count]` or `[]`: the group that each item belongs to.
            keep: bool `[count]`: the items to offer. The others are ignored.

        Raises:
            UserError: If the structure, a shape or a dtype does not fit.
        """
        if np.ndim(keep) != 1 or np.shape(group) not in (keep.shape, (), (1,)):
            raise UserError(
                f"keep has shape {list(np.shape(keep))} and group has {list(np.shape(group))}, "
                "but [count] was expected; give one flag and one group for each item"
            )
        keep = keep.astype(bool)
        lanes, groups, capacity, _ = self.rows.shape

        # Each group's items go to the lanes in turn, starting with the lane that has seen fewest.
        member = keep & (group == np.arange(groups)[:, None])
        ranks = jnp.cumsum(member, axis=1)
        rank, first_lane = jnp.sum((ranks - 1) * member, axis=0), jnp.argmin(self.seen, axis=0)
        lane = (first_lane[group] + rank) % lanes

        # Algorithm R: the nth item takes a random slot with probability capacity / n.
        earlier, laps = self.seen[lane, group] + rank // lanes, self.laps[lane, group]
        bits = jax.random.bits(key, (2, len(keep)))
        replaces = bits[0] / 2.0**32 * (laps * float(LAP) + earlier + 1) < capacity
        has_room = (laps == 0) & (earlier < capacity)
        slot = jnp.where(has_room, earlier, (bits[1] % capacity).astype(jnp.int32))
        lane = jnp.where(keep & (has_room | replaces), lane, lanes)  # Past the end is dropped.

        # Two items may draw the same slot, and an accelerator would then mix their words. So each
        # first writes its index into the slot's first word, and only the latest is stored.
        index, first_word = jnp.arange(len(keep), dtype=jnp.uint32), (lane, group, slot, 0)
        rows = self.rows.at[first_word].set(0, mode="drop").at[first_word].max(index, mode="drop")
        is_latest = rows.at[first_word].get(mode="clip") == index
        lane = jnp.where(is_latest, lane, lanes)

        turn = (np.arange(lanes)[:, None] - first_lane) % lanes
        new_laps, seen = jnp.divmod(self.seen + (ranks[:, -1] - turn + lanes - 1) // lanes, LAP)
        packed = self.layout.pack(items, {"count": len(keep)})
        rows = rows.at[lane, group, slot].set(packed, mode="drop")
        return self.replace(rows=rows, seen=seen, laps=self.laps + new_laps)

    def places(self, key: Array, count: int, group: Array | None) -> Places:
        """Samples the addresses of `count` items of `group`, or of all groups in turn if `None`.

        Each address is uniform. Consecutive ones form a low-discrepancy sequence, so that one pass
        through the buffer misses few of its items.
        """
        lanes, groups = self.seen.shape
        start_key, offsets_key = jax.random.split(key)
        turn = jnp.arange(count) + jax.random.randint(start_key, (), 0, lanes * groups)
        turn, lane = jnp.divmod(turn, lanes)
        if group is None:
            turn, group = jnp.divmod(turn, groups)
        else:
            group = jnp.full(count, group)
        offsets = jax.random.bits(offsets_key, (lanes, groups))
        fraction = ((offsets[lane, group] + turn.astype(jnp.uint32) * GOLDEN) >> 8) / 2.0**24
        return Places(lane, group, (fraction * self.size[lane, group]).astype(jnp.int32))

    def read(self, places: Places) -> Sample[ItemT]:
        """Returns the items at `places`. One from an empty lane is marked as not valid."""
        valid = places.slot < self.size[places.lane, places.group]
        return Sample(self.layout.unpack(self.rows[places.lane, places.group, places.slot]), valid)
