"""Plays a game at random to see what kind it is, so that untuned settings need no names."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.envs.hints import defines, sensible_actions
from jaxzero.envs.ownership import has_ownership, lead_of
from jaxzero.envs.random_play import record_random_play
from jaxzero.networks.action_layout import find_layout
from jaxzero.networks.boards import board_shape, read_board

SIDES = range(3, 33)
"""The numbers of rows or of columns that a board may have."""
MOST_NUMBERS = 2**15
"""A larger observation is more likely a picture than a board."""


class Grid(NamedTuple):
    """The board that a game's observation holds."""

    rows: int
    columns: int
    planes_first: bool
    action_layout: str | None
    """Which cell each action belongs to, or `None` if the actions do not lie on the cells."""
    has_two_colours: bool
    """Whether the observation is just two bool planes of stones, which never share a cell."""


class Survey(NamedTuple):
    """What random play shows of a game for two or more players."""

    legal_moves: float
    """The mean number of sensible moves in a position."""
    grid: Grid | None
    won_by_cells: bool
    """Whether the game pays only at its end, to whoever owns more cells, as Go and Othello do."""


@functools.lru_cache(16)
def survey(env: Env) -> Survey:
    """Plays some two thousand random moves with a fixed seed, and returns what they show."""
    spec = observation_spec(env)
    may_be_board = sum(array.size for array in jax.tree.leaves(spec)) <= MOST_NUMBERS

    def record(now: TimeStep, after: TimeStep) -> dict[str, PyTree]:
        lead = jnp.zeros(len(now.player))
        if has_ownership(env):
            lead = jax.vmap(functools.partial(lead_of, env))(after.state)
        return {
            "observations": now.observation if may_be_board else None,
            "legal": now.legal if may_be_board else None,
            "choices": sensible_actions(env, now.state).sum(axis=1),
            "won": jnp.where(after.terminated, jnp.sign(after.rewards[:, 0]), 0),
            "paid_early": ~after.terminated & (after.rewards[:, 0] != 0),
            "ahead": jnp.sign(lead),
        }

    seen = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), record_random_play(env, record))
    grid = _find_grid(spec, seen["observations"], seen["legal"]) if may_be_board else None
    agrees = (seen["ahead"] == seen["won"])[seen["won"] != 0]
    # A game that names its owners needs no evidence for this, as long as there is none against it.
    enough = defines(env, "ownership_map") or len(agrees) >= 8
    leader_wins = enough and agrees.sum() >= 0.9 * len(agrees) and not seen["paid_early"].any()
    won_by_cells = has_ownership(env) and bool(leader_wins)
    return Survey(float(seen["choices"].mean()), grid, won_by_cells)


def _find_grid(spec: Observation, observations: Observation, legal: np.ndarray) -> Grid | None:
    """Returns the reading of the observation, planes last or first, that is most like a board."""
    grids = []
    for planes_first in False, True:
        shape = board_shape(spec, planes_first)
        if shape is not None and all(side in SIDES for side in shape):
            planes = np.asarray(read_board(observations, planes_first).planes)
            is_two_planes = getattr(spec, "shape", None) == (*shape, 2) and spec.dtype == bool
            two_colours = is_two_planes and not planes.all(axis=3).any()
            grids.append(Grid(*shape, planes_first, find_layout(planes, legal), two_colours))

    def likeness(grid: Grid) -> tuple[bool, int]:
        return grid.action_layout is not None, -abs(grid.rows - grid.columns)

    return max(grids, key=likeness, default=None)
