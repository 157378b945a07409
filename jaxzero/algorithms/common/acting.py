"""What the algorithms' self-play shares: the lanes' keys, choosing moves, and counting games."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import nth_legal
from jaxzero.algorithms.base import Metrics, TrainState
from jaxzero.algorithms.collectives import tally, total
from jaxzero.algorithms.config import ActingConfig
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.envs.faults import faults_in
from jaxzero.games.registry import may_have_faults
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


def fault_metrics(faults: Array | None, axis_name: str | None) -> Metrics:
    """The metric `game_fault`, at which the run loop stops, from those that a phase has met."""
    if faults is None:
        return {}
    worst = jnp.max(faults)
    return {"game_fault": worst if axis_name is None else jax.lax.pmax(worst, axis_name)}


class Standing(NamedTuple):
    """Each lane's game after a move. Every field is `[lanes]`, or `[moves, lanes]` from a scan."""

    length: Array
    gained: Array
    """Player 0's rewards so far."""
    finished: Array
    truncated: Array
    fault: Array | None = None
    """As `faults_in` gives it; `None` in a game that is known to have none."""

    @classmethod
    def after(
        cls, env: Env, now: TimeStep, after: TimeStep, gained_before: Array, *, ends_seen: bool
    ) -> Self:
        """For the move from `now` to `after`.

        Args:
            ends_seen: whether a network is shown the last position of a game.
        """
        fault = None
        if may_have_faults(env):
            fault = faults_in(now.observation, now.legal, after.rewards)
            if ends_seen:
                any_move = jnp.ones_like(now.legal)
                fault = jnp.maximum(fault, faults_in(after.observation, any_move, now.rewards))
        gained = gained_before + after.rewards[:, 0]
        return cls(after.moves, gained, after.finished, after.truncated, fault)

    @property
    def carried(self) -> Array:
        """What the next move's game has gained before it."""
        return jnp.where(self.finished, 0, self.gained)

    def metrics(self, axis_name: str | None) -> Metrics:
        return fault_metrics(self.fault, axis_name) | {
            "env_steps": total(jnp.int32(self.finished.size), axis_name),
            "games": total(self.finished.sum(), axis_name),
            "truncated_games": total(self.truncated.sum(), axis_name),
            "game_length": tally(self.length, self.finished, axis_name),
            "return": tally(self.gained, self.finished, axis_name),
        }
