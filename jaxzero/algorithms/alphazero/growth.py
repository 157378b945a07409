"""Growing the board during a run: the same weights learn on smaller boards first.

A small board has cheaper positions and shorter games, and most of what it teaches holds on a large
one. Each board has its own lanes and replay buffer in the state, and a phase runs on one of them.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.loops import least_lane
from jaxzero.algorithms import common
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.base import Phase, PhaseResult
from jaxzero.algorithms.state import TrainState
from jaxzero.envs.base import Env, observation_spec
from jaxzero.networks.boards import board_shape


def board_size(env: Env, config: AlphaZeroConfig) -> int:
    """Returns the number of rows of the game's board, or 0 if it has none."""
    return (board_shape(observation_spec(env), config.network.planes_first) or (0, 0))[0]


def on_board(
    board: Array, phases: Sequence[Phase], state: TrainState, axis_name: str | None
) -> PhaseResult:
    """Runs one of `phases`, which are for the smaller boards in order and then for the full one."""

    def run(index: int, state: TrainState) -> PhaseResult:
        smaller = list(state.lanes.smaller)
        if index == len(smaller):
            return phases[index](state, axis_name)
        own, metrics = phases[index](TrainState(state.shared, smaller[index]), axis_name)
        smaller[index] = own.lanes
        return TrainState(own.shared, state.lanes._replace(smaller=tuple(smaller))), metrics

    branches = [functools.partial(run, index) for index in range(len(phases))]
    return jax.lax.switch(least_lane(board), branches, state)


def board_to_play(
    state: TrainState, sizes: Sequence[int], until: float, axis_name: str | None
) -> Array:
    """Returns the number of the board for self-play. A larger budget never shrinks it again."""
    cells = np.cumsum(np.square(sizes[:-1]))
    # Runs under `vmap` must all be on one board, so `float` keeps a sweep from varying this.
    by_the_clock = jnp.sum(state.shared.clock.progress >= float(until) * cells / cells[-1])
    return jnp.maximum(by_the_clock, _last(_moves_stored(state, axis_name) > 0))


def board_to_learn(state: TrainState, sizes: Sequence[int], axis_name: str | None) -> Array:
    """Returns the number of the board to learn from, given the `sizes` of all.

    A new board has no finished games, so the last one serves until it has had a move for each cell.
    """
    moves = _moves_stored(state, axis_name)
    filled = moves >= jnp.minimum(jnp.square(jnp.array(sizes)), _capacities(state))
    return jnp.where(filled.any(), _last(filled), jnp.argmax(moves > 0))


def _moves_stored(state: TrainState, axis_name: str | None) -> Array:
    """Returns the mean length of a lane's row in each board's replay buffer."""
    lengths = jnp.stack([each.ring.size.mean() for each in (*state.lanes.smaller, state.lanes)])
    return common.sum_over_devices(lengths, axis_name) / common.device_count(axis_name)


def _capacities(state: TrainState) -> Array:
    return jnp.array([each.ring.capacity for each in (*state.lanes.smaller, state.lanes)])


def _last(chosen: Array) -> Array:
    return jnp.max(jnp.arange(len(chosen)) * chosen)
