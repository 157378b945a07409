"""The arithmetic that every algorithm uses to scale its settings from a CPU to accelerators.

The limits below are for one device. They are estimates for an H100, and are not measured.
"""

import math
from typing import Any, NamedTuple

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import count_elements
from jaxzero.algorithms.common.sizing import item_bytes, power_of_two
from jaxzero.envs.base import Env, observation_spec

LANES = 4096
"""The games that a device plays at once, if its memory allows."""
EMULATOR_GROWTH = 4
"""An emulator gets only this many times its lanes, because the host's cores step them."""
BATCH = 8192
"""The most examples in an update."""
BATCH_INPUTS = 2**25
"""The most numbers in a batch of observations, which keeps the activations within memory."""
REPLAY_BYTES = 2**32
WORKING_BYTES = 2**31
"""The memory for the search trees or the traversals of all lanes."""
MAX_COUNT = 2**31 - 1


class Sizes(NamedTuple):
    """The settings that grow with the hardware. All but `updates` are totals over the devices."""

    lanes: int
    capacity: int
    batch: int
    updates: int

    @classmethod
    def of(cls, config: Any) -> "Sizes":
        """Reads the sizes from a config with the groups `self_play`, `replay` and `learn`."""
        learn = config.learn
        return cls(config.self_play.lanes, config.replay.capacity, learn.batch, learn.updates)

    def as_settings(self) -> dict[str, dict[str, int]]:
        """Returns the changes that give such a config these sizes."""
        return {
            "self_play": {"lanes": self.lanes},
            "replay": {"capacity": self.capacity},
            "learn": {"batch": self.batch, "updates": self.updates},
        }

    def times(self, devices: int) -> "Sizes":
        """Returns the totals when each of `devices` devices has these sizes."""
        capacity = min(self.capacity * devices, MAX_COUNT)
        return Sizes(self.lanes * devices, capacity, self.batch * devices, self.updates)

    def most_lanes(self, env: Env) -> int:
        """Returns the most lanes to which a CPU's sizes may grow on one device."""
        return EMULATOR_GROWTH * self.lanes if env.emulated else LANES

    def spread(self, env: Env, devices: int) -> "Sizes":
        """Does the same as `times`, except that devices share the same work on an emulator."""
        if not env.emulated:
            return self.times(devices)
        # More devices bring no more cores.
        lanes, batch = (devices * math.ceil(size / devices) for size in (self.lanes, self.batch))
        return self._replace(lanes=lanes, batch=batch)


def fill_device(
    sizes: Sizes,
    item: PyTree,
    *,
    least_slots: int,
    most_batch: int,
    lane_bytes: int = 1,
    most_lanes: int = LANES,
) -> Sizes:
    """Grows a CPU's `sizes` for one accelerator.

    Each lane keeps as many moves as before if the replay buffer has room for them, and each
    position is sampled as often as before.

    Args:
        sizes: The sizes that suit a CPU.
        item: The shapes of what the replay buffer stores for one position.
        least_slots: The fewest positions that a lane of the replay buffer may hold.
        most_batch: The largest batch that fits.
        lane_bytes: The working memory of one lane, such as its search tree.
        most_lanes: The most lanes that the game can keep busy.
    """
    most_items = REPLAY_BYTES // item_bytes(item)
    fitting = min(most_items / least_slots, WORKING_BYTES / lane_bytes)
    lanes = max(min(power_of_two(fitting, low=1, high=LANES), most_lanes), sizes.lanes)
    slots = max(min(sizes.capacity // sizes.lanes, most_items // lanes), least_slots)
    batch, updates = scale_updates(sizes.batch, sizes.updates, lanes / sizes.lanes, most_batch)
    return Sizes(lanes, lanes * slots, batch, updates)


def scale_updates(batch: int, updates: int, growth: float, most_batch: int) -> tuple[int, int]:
    """Returns the batch and the number of updates that draw `growth` times as many samples.

    The batch grows first. There are never fewer updates than before, so a budget in iterations
    still allows as many.
    """
    larger = max(min(int(batch * growth), most_batch), batch)
    return larger, math.ceil(updates * growth * batch / larger)


def largest_batch(env: Env, observations: int = 1) -> int:
    """Returns the most examples for one device's update, if each has this many `observations`."""
    inputs = observations * count_elements(observation_spec(env))
    return power_of_two(BATCH_INPUTS / inputs, low=1, high=BATCH)
