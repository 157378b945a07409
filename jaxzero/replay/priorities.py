"""Prioritised experience replay (Schaul et al., 2016) of sequences, built on a `Ring`."""

from collections.abc import Callable
from typing import Generic, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxzero.errors import UserError
from jaxzero.replay.ring import ItemT, Ring
from jaxzero.replay.sum_tree import SumTrees

LOWEST, HIGHEST = 1e-6, 1e12
"""Priorities are clipped to this range, so every sequence can be drawn and no sum overflows."""


class Draw(NamedTuple, Generic[ItemT]):
    """A batch of sequences from a `PrioritisedRing`, with what is needed to update them."""

    items: ItemT
    """The sequences, with leaves `[batch, history + length, ...]` and the oldest item first."""
    valid: Array
    """bool `[batch]`: false only while the buffer holds no complete sequence."""
    probability: Array
    """float32 `[batch]`: the probability with which each sequence was drawn."""
    lane: Array
    """int32 `[batch]`: the lane that each sequence came from."""
    serial: Array
    """uint32 `[batch]`: the number of items that the lane had received before the sequence."""

    def weights(self, exponent: Array | float) -> Array:
        """Returns the importance-sampling weights, which correct for the priorities.

        Args:
            exponent: The strength of the correction, which is β in the paper. At 0 there is none,
                and at 1 a weighted mean estimates what uniform sampling would give.

        Returns:
            float32 `[batch]`, with 0 where a draw is not valid. The weights are not normalised, so
            divide the weighted sum of losses by their sum.
        """
        return jnp.where(self.valid, self.probability**-exponent, 0)


class PrioritisedRing(Generic[ItemT], struct.PyTreeNode):
    """A replay buffer that samples sequences of items in proportion to their priorities.

    It wraps a `Ring`, and keeps each sequence's priority at the slot of its first item. That
    priority is 0 until the whole sequence has been added. It then becomes the highest priority seen
    so far, and at least 1, until `update` changes it. Every array leads with the lane axis, so the
    buffer can be sharded by lane.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> replay = jz.PrioritisedRing.over(jz.Ring.empty({"reward": 0.0}, lanes=1, capacity=4))
        >>> replay = jax.jit(jz.PrioritisedRing.add)(replay, {"reward": jnp.array([[2.0, 5.0]])})
        >>> @jax.jit
        ... def prioritise_by_reward(replay, key):
        ...     draw = replay.sample(key, batch=32)
        ...     return replay.update(draw, draw.items["reward"][:, 0])
        >>> prioritise_by_reward(replay, jax.random.key(0)).priorities.tolist()
        [[2.0, 5.0, 0.0, 0.0]]
    """

    ring: Ring[ItemT]
    """The underlying buffer, which holds the items."""
    trees: SumTrees
    """The sum trees over the priorities, one for each lane."""
    highest: Array
    """float32 `[lanes]`: the highest priority seen so far."""
    given: Array
    """uint32 `[lanes]`: the number of items added. Only differences are read, so it may wrap."""
    length: int = struct.field(pytree_node=False)
    """The number of consecutive items in a sequence."""
    is_start: Callable[[ItemT], Array] | None = struct.field(pytree_node=False)
    """The function that says which items may begin a sequence, or `None` if all may."""
    history: int = struct.field(pytree_node=False)
    """The number of earlier items that are returned with each sequence."""

    @classmethod
    def over(
        cls,
        ring: Ring[ItemT],
        length: int = 1,
        *,
        is_start: Callable[[ItemT], Array] | None = None,
        history: int = 0,
    ) -> Self:
        """Creates a prioritised buffer over a ring.

        Args:
            ring: The buffer that holds the items. It may be empty.
            length: The number of consecutive items in a sequence.
            is_start: A function from items with any leading axes to a bool array with those axes.
                It says which items may begin a sequence. By default, all may.
            history: The number of earlier items to return with each sequence, as frame stacking
                needs. Those from before a lane's first item are zeros.

        Returns:
            A buffer in which each sequence that `ring` already holds has priority 1.

        Raises:
            UserError: If `history + length` items do not fit in a lane.
        """
        if length < 1 or not 0 <= history <= ring.capacity - length:
            raise UserError(
                f"history={history} and length={length} do not fit a capacity of {ring.capacity}; "
                "use a length of 1 or more, a history of 0 or more, and a sum within the capacity"
            )
        replay = cls(
            ring=ring,
            trees=SumTrees(()),
            given=jnp.zeros(ring.lanes, jnp.uint32),
            highest=jnp.ones(ring.lanes),
            length=length,
            is_start=is_start,
            history=history,
        )
        age = ring.age_of(ring.lane_numbers, jnp.arange(ring.capacity))
        return replay.replace(trees=SumTrees.of(replay._begins_sequence(age).astype(jnp.float32)))

    def add(self, items: ItemT, keep: Array | None = None) -> Self:
        """Appends items as `Ring.add` does, and gives new sequences the highest priority so far.

        Args:
            items: A pytree like the ring's example, with leaves `[lanes, count, ...]` and the
                oldest item first.
            keep: bool `[lanes, count]`. If it is given, only the items that it marks are appended.

        Returns:
            The buffer with the items added.

        Raises:
            UserError: If the structure, a shape or a dtype does not fit.
        """
        ring, count = self.ring.add(items, keep), jax.tree.leaves(items)[0].shape[1]
        added = jnp.full(ring.lanes, count) if keep is None else keep.astype(bool).sum(axis=1)
        # Priorities change for the new items, for the older ones whose sequences they complete, and
        # for the oldest, whose history has now been overwritten.
        newest = range(min(count + self.length - 1, self._age_limit))
        oldest = range(self._age_limit, ring.capacity)
        lane, age = ring.lane_numbers, jnp.array([*newest, *oldest])
        replay = self.replace(ring=ring, given=self.given + added.astype(jnp.uint32))
        priority = replay._begins_sequence(age) * self.highest.max()
        changed = (age < added[:, None] + self.length - 1) | (age >= self._age_limit)
        trees = self.trees.set(lane, ring.slot_of(lane, age), priority, where=changed)
        return replay.replace(trees=trees)

    def sample(self, key: Array, batch: int) -> Draw[ItemT]:
        """Samples sequences with replacement from all lanes, in proportion to their priorities.

        Args:
            key: A random key.
            batch: The number of sequences to draw.

        Returns:
            A draw, whose `items` have leaves `[batch, history + length, ...]`. It also has `valid`
            `[batch]`, `probability` `[batch]`, and importance weights from `weights(exponent)`.
        """
        over_lanes = SumTrees.of(self.trees.totals[None])
        split = len(over_lanes.levels)
        fractions = jax.random.uniform(key, (split + len(self.trees.levels), batch))
        lane = over_lanes.draw(jnp.zeros(batch, jnp.int32), fractions[:split])
        slot = self.trees.draw(lane, fractions[split:])
        priority, age = self.trees.weights(lane, slot), self.ring.age_of(lane, slot)
        return self.read_sequences(
            lane, age, priority > 0, priority / jnp.maximum(over_lanes.totals, LOWEST)
        )

    def read_sequences(
        self, lane: Array, age: Array, valid: Array, probability: Array
    ) -> Draw[ItemT]:
        """Returns the sequences that begin at `lane` and `age`. Each argument is `[batch]`."""
        ages = age[:, None] - jnp.arange(-self.history, self.length)
        serial = self.given[lane] - 1 - age.astype(jnp.uint32)
        return Draw(self.ring.read(lane[:, None], ages), valid, probability, lane, serial)

    def update(self, draw: Draw[ItemT], priorities: Array) -> Self:
        """Sets the priorities of the sequences in a draw.

        Args:
            draw: A result of `sample`. Its sequences that have since been overwritten are skipped.
            priorities: float32 `[batch]`, already raised to any exponent (alpha in the paper). They
                are clipped to between 1e-6 and 1e12, and any that is not finite is ignored.

        Returns:
            The buffer with the new priorities.

        Raises:
            UserError: If `priorities` is neither one number nor one for each sequence.
        """
        if np.shape(priorities) not in (draw.valid.shape, (), (1,), (1, *draw.valid.shape)):
            raise UserError(
                f"priorities has shape {list(np.shape(priorities))}, but {list(draw.valid.shape)} "
                "was expected; give one priority for each sequence in the draw"
            )
        age = self.given[draw.lane] - 1 - draw.serial
        applies = draw.valid & (age < self._age_limit) & jnp.isfinite(priorities)
        priorities = jnp.where(applies, jnp.clip(priorities, LOWEST, HIGHEST), 0)
        slot = self.ring.slot_of(draw.lane, age.astype(jnp.int32))
        return self.replace(
            trees=self.trees.set(draw.lane, slot, priorities, where=applies),
            highest=jnp.maximum(self.highest, priorities.max()),
        )

    @property
    def priorities(self) -> Array:
        """float32 `[lanes, capacity]`: the priority of the sequence that begins at each slot."""
        return self.trees.levels[0].reshape(self.ring.lanes, -1)[:, : self.ring.capacity]

    @property
    def _age_limit(self) -> int:
        """The age from which an item cannot begin a sequence, since its history is overwritten."""
        return self.ring.capacity - self.history

    def _begins_sequence(self, age: Array) -> Array:
        """Returns bool `[lanes, count]`, for the items of `age` `[count]` or `[lanes, count]`."""
        ring = self.ring
        whole = (self.length - 1 <= age) & (age < jnp.minimum(ring.size, self._age_limit)[:, None])
        if self.is_start is None:
            return whole
        return whole & self.is_start(ring.read(ring.lane_numbers, age))
