"""What the algorithms' self-play shares: the lanes' keys, choosing moves, and counting games."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.algorithms.base import Metrics, TrainState
from jaxzero.algorithms.collectives import tally, total
from jaxzero.algorithms.config import ActingConfig
from jaxzero.envs.batched import TimeStep, nth_legal
from jaxzero.search.planner import Plan


def lane_keys(key: Array, count: int) -> Array:
    """uint32 `[count, 2]`."""
    return jax.random.key_data(jax.random.split(key, count))


def with_next_key(state: TrainState) -> tuple[TrainState, Array]:
    """Moves the lanes' keys on, and gives one for this device: its first lane's."""
    pairs = jax.vmap(jax.random.split)(state.lanes.key)
    return state._replace(lanes=state.lanes._replace(key=pairs[:, 0])), pairs[0, 1]


def choose(plan: Plan, now: TimeStep, config: ActingConfig, draws: Array) -> tuple[Array, Array]:
    """The moves to play `[B]`, and where a random one has displaced the search's.

    Args:
        draws: uniform `[2, B]`.
    """
    planned = jnp.where(now.moves < config.sampled_moves, plan.action, plan.best)
    opening = now.moves < config.opening_moves
    share = jnp.where(opening, config.random_opening_share, config.random_share)
    coin, fraction = draws
    action = jnp.where(coin < share, nth_legal(fraction, now.legal), planned)
    return action, action != planned


class Standing(NamedTuple):
    """Each lane's game after a move. Every field is `[lanes]`, or `[moves, lanes]` from a scan."""

    length: Array
    gained: Array
    """Player 0's rewards so far."""
    finished: Array
    truncated: Array

    @classmethod
    def after(cls, step: TimeStep, gained_before: Array) -> Self:
        return cls(step.moves, gained_before + step.rewards[:, 0], step.finished, step.truncated)

    @property
    def carried(self) -> Array:
        """What the next move's game has gained before it."""
        return jnp.where(self.finished, 0, self.gained)

    def metrics(self, axis_name: str | None) -> Metrics:
        return {
            "env_steps": total(jnp.int32(self.finished.size), axis_name),
            "games": total(self.finished.sum(), axis_name),
            "truncated_games": total(self.truncated.sum(), axis_name),
            "game_length": tally(self.length, self.finished, axis_name),
            "return": tally(self.gained, self.finished, axis_name),
        }
