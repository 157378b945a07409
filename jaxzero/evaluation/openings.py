"""The random moves that start a match's games, which may be kept to the centre of a board."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.config.base import Count, checked
from jaxzero.envs.base import Env, State, observation_spec
from jaxzero.envs.batched import BatchedEnv, ChanceStreams, Games
from jaxzero.errors import UserError
from jaxzero.evaluation.move_logs import LoggingEnv, MoveLog, log_of, without_log


@dataclasses.dataclass(frozen=True)
class OpeningRule:
    """How many random moves start each game, and the side of the central square for them."""

    moves: int = 0
    region: int | None = None

    def check(self, env: Env) -> None:
        """Raises `UserError` if this rule does not suit the game."""
        if not 0 <= self.moves < env.max_moves:
            raise UserError(f"opening_moves is {self.moves}; it must be 0 to {env.max_moves - 1}")
        if self.region is not None:
            central_actions(env, checked("opening_region", self.region, Count))
            if not self.moves:
                raise UserError("opening_region places the random moves; give opening_moves too")


class Openings(NamedTuple):
    """A batch of `B` games after their random moves."""

    games: Games
    streams: ChanceStreams
    actions: Array
    """The random moves, `[B, moves]`. A game that started again made only the last ones."""
    states: State | None
    """The position before each of those moves, with leaves `[B, moves, ...]`, if it was kept."""
    log: MoveLog | None
    """Each game's actions and chance outcomes, if they were kept."""


@functools.partial(jax.jit, static_argnums=(0, 1, 2), static_argnames=("keep_states", "keep_log"))
def make_openings(
    env: Env, batch: int, rule: OpeningRule, key: Array, *, keep_states: bool, keep_log: bool
) -> Openings:
    """Starts `batch` games by `rule`, each with its own stream of random numbers for chance."""
    games_key, streams_key = jax.random.split(key)
    streams = ChanceStreams(jax.random.bits(streams_key, (batch, 2)), jnp.zeros(batch, int))
    preferred = None if rule.region is None else central_actions(env, rule.region)
    played = LoggingEnv.with_room_for(env, rule.moves, from_start=True) if keep_log else env
    games, moves = BatchedEnv(played).play_random_moves(games_key, batch, rule.moves, preferred)
    (states, actions), log = jax.tree.map(lambda x: x.swapaxes(0, 1), moves), None
    if keep_log:
        log, states = log_of(games.state), without_log(states)
        games = games._replace(state=without_log(games.state))
    return Openings(games, streams, actions, states if keep_states else None, log)


def central_actions(env: Env, side: int) -> np.ndarray:
    """Returns bool `[num_actions]`, which is true for the central `side` x `side` cells.

    A game's actions count as cells if its observation has a grid with one cell for each action,
    apart from a last action that may be a pass.
    """
    grids = [leaf.shape[:2] for leaf in jax.tree.leaves(observation_spec(env)) if leaf.ndim >= 2]
    boards = [grid for grid in grids if env.num_actions - grid[0] * grid[1] in (0, 1)]
    if not boards:
        raise UserError(f"{env.name}'s actions are not the cells of a grid; give no opening_region")
    height, width = boards[0]
    if side > min(height, width) or (height - side) % 2 or (width - side) % 2:
        raise UserError(
            f"a {height}x{width} board has no central {side}x{side} square; give an "
            "opening_region that leaves an equal margin on both sides"
        )
    cells = np.pad(np.ones((side, side), bool), [[(height - side) // 2], [(width - side) // 2]])
    return np.pad(cells.ravel(), (0, env.num_actions - cells.size))
