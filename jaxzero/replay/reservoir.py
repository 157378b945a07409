"""Reservoirs (Vitter, 1985): a uniform sample of all that was ever added, on the device."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxzero._utils.packing import Layout
from jaxzero.replay.ring import Sample

MAX_CAPACITY = 2**24
"""In a lane: as many slots as a float32 fraction tells apart."""
LAP = 2**30
GOLDEN = np.uint32(0x9E3779B9)
"""2^32 over the golden ratio. Its multiples, wrapped round, are the most evenly spread."""


class Places(NamedTuple):
    lane: Array
    group: Array
    slot: Array


class Reservoir(struct.PyTreeNode):
    """One for each group, such as a player, dealt evenly over lanes so that it shards."""

    rows: Array
    """uint32 `[lanes, groups, capacity, words]`: the packed items."""
    seen: Array
    """int32 `[lanes, groups]`: items offered, less `LAP` for each of `laps`."""
    laps: Array
    layout: Layout = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, example: Any, lanes: int, groups: int, capacity: int) -> Self:
        """Room in each lane for `capacity` items of each group, shaped like `example`."""
        layout, shape = Layout.of(example), (lanes, groups)
        rows = jnp.zeros((*shape, capacity, layout.words), jnp.uint32)
        return cls(rows, jnp.zeros(shape, jnp.int32), jnp.zeros(shape, jnp.int32), layout)

    @property
    def size(self) -> Array:
        """int32 `[lanes, groups]`: items held."""
        capacity = self.rows.shape[2]
        return jnp.where(self.laps > 0, capacity, jnp.minimum(self.seen, capacity))

    def cleared(self) -> Self:
        return self.replace(seen=jnp.zeros_like(self.seen), laps=jnp.zeros_like(self.laps))

    def add(self, key: Array, items: Any, group: Array, keep: Array) -> Self:
        """Offers those `items` `[count, ...]` that `keep` `[count]` marks, each to its `group`."""
        lanes, groups, capacity, _ = self.rows.shape
        member = keep & (group == np.arange(groups)[:, None])
        ranks = jnp.cumsum(member, axis=1)
        rank, first = jnp.sum((ranks - 1) * member, axis=0), jnp.argmin(self.seen, axis=0)
        lane = (first[group] + rank) % lanes
        earlier, laps = self.seen[lane, group] + rank // lanes, self.laps[lane, group]
        bits = jax.random.bits(key, (2, len(keep)))
        lucky = bits[0] / 2.0**32 * (laps * float(LAP) + earlier + 1) < capacity
        has_room = (laps == 0) & (earlier < capacity)
        slot = jnp.where(has_room, earlier, (bits[1] % capacity).astype(jnp.int32))
        place = jnp.where(keep & (has_room | lucky), lane, lanes), group, slot
        # Two items may draw one slot, and an accelerator would then mix their words. So each
        # first writes its number there, and only the latest is stored.
        number, mark = jnp.arange(len(keep), dtype=jnp.uint32), (*place, 0)
        rows = self.rows.at[mark].set(0, mode="drop").at[mark].max(number, mode="drop")
        latest = rows.at[mark].get(mode="clip") == number
        place = jnp.where(latest, place[0], lanes), group, slot
        order = (np.arange(lanes)[:, None] - first) % lanes
        more, seen = jnp.divmod(self.seen + (ranks[:, -1] - order + lanes - 1) // lanes, LAP)
        rows = rows.at[place].set(self.layout.pack(items), mode="drop")
        return self.replace(rows=rows, seen=seen, laps=self.laps + more)

    def places(self, key: Array, count: int, group: Array | None) -> Places:
        """Where to `read` `count` items of `group`, or of all groups in turn.

        Each place is uniform, and any stretch of them is evenly spread, so that a pass through the
        items leaves out few of them.
        """
        lanes, groups = self.seen.shape
        start_key, offsets_key = jax.random.split(key)
        turn = jnp.arange(count) + jax.random.randint(start_key, (), 0, lanes * groups)
        turn, lane = jnp.divmod(turn, lanes)
        turn, each = jnp.divmod(turn, groups) if group is None else (turn, jnp.full(count, group))
        offsets = jax.random.bits(offsets_key, (lanes, groups))
        fraction = ((offsets[lane, each] + turn.astype(jnp.uint32) * GOLDEN) >> 8) / 2.0**24
        return Places(lane, each, (fraction * self.size[lane, each]).astype(jnp.int32))

    def read(self, places: Places) -> Sample:
        valid = places.slot < self.size[places.lane, places.group]
        return Sample(self.layout.unpack(self.rows[tuple(places)]), valid)
