"""One episode, as an animated GIF."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jax import Array

from jaxzero.agents.base import Agent, legal_actions
from jaxzero.envs.base import Env
from jaxzero.envs.emulator import Emulator, emulator_seed, timestep
from jaxzero.errors import UserError
from jaxzero.evaluation.game import Game
from jaxzero.viz.video import grid_picture, write_gif

MAX_PICTURES = 2000


def record_video(env: Env, players: Sequence[Agent], seed: int, file: Path) -> None:
    """Writes the first `MAX_PICTURES` positions of an episode among `players`, in their order."""
    if isinstance(env, Emulator):
        pictures = _emulated(env, players[0], jax.random.key(seed))
    else:
        # Observations are the mover's, so every other one would swap the two players' colours.
        pictures = (
            _picture(env, env.picture(game.state), game.now.observation[0], game.mover == 1)
            for game, _ in Game.start(env, players, seed).played_out()
        )
    write_gif(file, itertools.islice(pictures, MAX_PICTURES))


def _emulated(env: Emulator, agent: Agent, key: Array) -> Iterator[np.ndarray]:
    carry, finished = agent.init(1), False
    with env.running(1, emulator_seed(key)) as running:
        while not finished:
            (key, act_key), now = jax.random.split(key), timestep(running.games)
            yield _picture(env, running.screen(), now.observation[0])
            decision, carry = agent.act(agent.params, carry, act_key, now)
            finished = bool(running.step(legal_actions(decision, now))[1].finished[0])


def _picture(env: Env, drawn: np.ndarray | None, seen: Array, swapped: bool = False) -> np.ndarray:
    if drawn is not None:
        return np.array(drawn)
    if seen.ndim not in (2, 3):
        raise UserError(f"{env.name} has no picture, and its observation is no grid; drop --video")
    return grid_picture(np.asarray(seen[..., ::-1] if swapped and seen.shape[2:] == (2,) else seen))
