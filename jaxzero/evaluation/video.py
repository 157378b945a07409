"""Records one episode as an animated GIF."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero.agents.base import Agent, legal_actions
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.envs.emulator import Emulator, emulator_seed, timestep
from jaxzero.envs.scenes import stone_planes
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


def require_picture(env: Env) -> None:
    """Refuses a game in JAX that `record_video` could not draw."""
    if not env.emulated and getattr(env.picture, "__func__", None) is Env.picture:
        _grids(env, observation_spec(env))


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
    grid = max(_grids(env, jax.tree.map(lambda x: np.asarray(x)[0], now.observation)), key=np.size)
    stones = stone_planes(grid, env.num_players, env.num_actions)
    if env.num_players > 1 and stones is not None:
        # Observations put the current player's plane first, which would swap the colours each turn.
        grid = np.roll(stones[..., : env.num_players], int(now.player[0]), axis=2)
    return grid_picture(grid)


def _grids(env: Env, observation: Observation) -> list[np.ndarray]:
    if grids := [leaf for leaf in jax.tree.leaves(observation) if leaf.ndim in (2, 3)]:
        return grids
    raise UserError(
        f"{env.name} has no picture, and its observation is no grid; "
        "give the game a `picture` method, or leave out --video"
    )
