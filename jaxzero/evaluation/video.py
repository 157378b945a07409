"""Records one episode as an animated GIF."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jax import Array

from jaxzero.agents.base import Agent, legal_actions
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.envs.emulator import Emulator, emulator_seed, timestep
from jaxzero.errors import UserError
from jaxzero.evaluation.game import Game
from jaxzero.viz.video import grid_picture, write_gif

MAX_FRAMES = 2000


def record_video(env: Env, players: Sequence[Agent], seed: int, file: Path) -> None:
    """Plays one episode with an agent in each seat, and writes its first `MAX_FRAMES` positions."""
    if isinstance(env, Emulator):
        frames = _emulator_frames(env, players[0], jax.random.key(seed))
    else:
        frames = (
            _make_frame(env, env.picture(game.state), game.now)
            for game, _ in Game.start(env, players, seed).played_out()
        )
    write_gif(file, itertools.islice(frames, MAX_FRAMES))


def _emulator_frames(env: Emulator, agent: Agent, key: Array) -> Iterator[np.ndarray]:
    carry, finished = agent.init(1), False
    with env.running(1, emulator_seed(key)) as running:
        while not finished:
            (key, act_key), now = jax.random.split(key), timestep(running.games)
            yield _make_frame(env, running.screen(), now)
            decision, carry = agent.act(agent.params, carry, act_key, now)
            _, after = running.step(legal_actions(decision, now))
            finished = bool(after.finished[0])


def _make_frame(env: Env, picture: np.ndarray | None, now: TimeStep) -> np.ndarray:
    """Returns the game's own `picture`, or else draws the largest grid in the observation."""
    if picture is not None:
        return np.array(picture)
    leaves = [np.asarray(leaf)[0] for leaf in jax.tree.leaves(now.observation)]
    grids = [leaf for leaf in leaves if leaf.ndim in (2, 3)]
    if not grids:
        raise UserError(
            f"{env.name} has no picture, and its observation is no grid; "
            "give the game a `picture` method, or leave out --video"
        )
    grid = max(grids, key=np.size)
    if now.player[0] == 1 and grid.shape[2:] == (2,):
        # Observations put the current player's plane first, which would swap the colours each turn.
        grid = grid[..., ::-1]
    return grid_picture(grid)
