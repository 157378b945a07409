"""The training state, in the two parts that devices treat differently."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero.algorithms.config import RunConfig


class Clock(NamedTuple):
    """How much of its budget a run has spent. Schedules read `progress`, and nothing else.

    A `LearnerState` holds one. The run loop sets every clock in `state.shared` before each
    iteration. Without the run loop, `tick` moves it.
    """

    progress: Array
    """The share of the budget that is spent, float32 `[]`, from 0 to 1."""
    left: Array
    """The iterations to go, int32 `[]`. They are counted because a float32 sum would stall."""
    budget: Array
    """The budget in iterations, int32 `[]`. It is 0 if only the caller knows the time."""

    @classmethod
    def start(cls, config: RunConfig) -> "Clock":
        """Returns the clock of a new run.

        Args:
            config: The run's settings, which hold its budget.
        """
        budget = config.iterations or 0
        return cls(jnp.float32(0), jnp.int32(budget), jnp.int32(budget))

    @classmethod
    def stopped(cls, progress: PyTree) -> "Clock":
        """Returns a clock that stays at `progress`, an array of JAX's or of NumPy's."""
        return cls(progress, (0 * progress).astype("int32"), (0 * progress).astype("int32"))

    def tick(self) -> "Clock":
        """Returns the clock after one more iteration."""
        left = jnp.maximum(self.left - 1, 0)
        progress = jnp.where(self.budget > 0, (self.budget - left) / self.budget, self.progress)
        return Clock(progress, left, self.budget)


class TrainState(NamedTuple):
    """Everything that training changes, in the two parts that devices treat differently."""

    shared: PyTree
    """The part that is the same on every device, such as a `LearnerState`.

    It is a named tuple, whose field `params` holds the weights that the agent plays with. The run
    loop keeps every `Clock` in it at the share of the budget that is spent.
    """
    lanes: PyTree
    """The part that is divided among the devices, such as `Lanes`. Each leaf is `[lanes, ...]`."""

    def with_clock(self, clock: Clock) -> "TrainState":
        """Returns the state with `clock` in place of each of its own."""
        nodes, structure = jax.tree.flatten(self.shared, is_leaf=_is_clock)
        places = [place for place, node in enumerate(nodes) if _is_clock(node)]
        for place in places:  # One buffer cannot be donated twice, so further clocks are copies.
            nodes[place] = clock if place == places[0] else jax.tree.map(jnp.copy, clock)
        return self._replace(shared=jax.tree.unflatten(structure, nodes))

    def with_progress(self, progress: float | Array) -> "TrainState":
        """Sets the state's schedules to a point in the budget, where they then stay.

        Args:
            progress: The share of the budget that is spent, from 0 to 1.

        Returns:
            The state with its clock stopped at `progress`.
        """
        clocks = filter(_is_clock, jax.tree.leaves(self.shared, is_leaf=_is_clock))
        like = next((clock.progress for clock in clocks), 0.0)
        return self.with_clock(Clock.stopped(jnp.full_like(like, progress)))


def split(state: TrainState, devices: int) -> TrainState:
    """Gives a state a leading axis of devices, for `jax.pmap`.

    Args:
        state: A whole training state.
        devices: How many devices will share it.

    Returns:
        The state with `shared` copied to `[devices, ...]`, and `lanes` divided into
        `[devices, lanes / devices, ...]`.
    """
    for leaf in jax.tree.leaves(state.lanes):
        if len(leaf) % devices:
            raise ValueError(f"{len(leaf)} lanes do not divide among {devices} devices")
    return TrainState(
        jax.tree.map(lambda x: jnp.broadcast_to(x, (devices, *x.shape)), state.shared),
        jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), state.lanes),
    )


def merge(state: TrainState) -> TrainState:
    """Removes the leading axis of devices that `split` added.

    Args:
        state: A state whose leaves are `[devices, ...]`.

    Returns:
        The whole state, with the first device's `shared` and the lanes of all.
    """
    return TrainState(
        jax.tree.map(lambda x: x[0], state.shared),
        jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), state.lanes),
    )


def _is_clock(node: object) -> bool:
    return isinstance(node, Clock)
