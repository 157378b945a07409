"""Plays an agent's episodes in an emulator, whose games can be neither copied nor paused."""

import jax
import numpy as np
from jax import Array

from jaxzero._utils.trees import select, stacked, take_rows
from jaxzero.agents.base import Agent, legal_actions
from jaxzero.envs.emulator import Emulator, emulator_seed, timestep
from jaxzero.envs.faults import require_valid_timestep
from jaxzero.evaluation.pools import GameResults, extend_hashes

MAX_LANES = 8
"""The largest number of episodes that are played in parallel."""


def play_emulated(env: Emulator, agent: Agent, games: int, key: Array) -> GameResults:
    """Plays `games` episodes, and returns their results with leaves `[games]`.

    Each parallel environment plays a fixed number of them. Taking the first episodes to end would
    bias the result towards short ones.
    """
    lanes = min(games, MAX_LANES)
    episodes_left, episodes = np.bincount(np.arange(games) % lanes), []
    carry, returns = agent.init(lanes), np.zeros(lanes)
    game_hashes, start_hashes = np.zeros(lanes, np.int64), np.zeros(lanes, np.int64)
    split = jax.jit(lambda key: tuple(jax.random.split(key)))
    with env.running(lanes, emulator_seed(key)) as running:
        while episodes_left.any():
            (key, act_key), now = split(key), timestep(running.games)
            decision, carry = agent.act(agent.params, carry, act_key, now)
            actions = legal_actions(decision, now)
            _, after = running.step(actions)
            require_valid_timestep(env, after)
            position_hashes = extend_hashes(np.zeros_like(game_hashes), now)
            start_hashes = np.where(now.moves == 0, position_hashes, start_hashes)
            returns += after.rewards[:, 0]
            game_hashes = extend_hashes(game_hashes, now, actions)
            if (finished := np.asarray(after.finished)).any():
                results = GameResults(
                    returns=returns,
                    opponent_returns=np.zeros((lanes, 1)),
                    truncated=np.asarray(after.truncated),
                    game_hashes=game_hashes,
                    start_hashes=start_hashes,
                    statistics={},
                )
                for lane in np.flatnonzero(finished & (episodes_left > 0)):
                    episodes.append(take_rows(results, lane))
                    episodes_left[lane] -= 1
                returns[finished] = game_hashes[finished] = 0
                carry = select(after.finished, agent.init(lanes), carry)
    return stacked(episodes)
