"""An agent's episodes in an emulator, whose games can be neither copied nor paused."""

import jax
import numpy as np
from jax import Array

from jaxzero._utils.trees import select, stacked, take_rows
from jaxzero.agents.base import Agent, legal_actions
from jaxzero.envs.emulator import Emulator, emulator_seed, timestep
from jaxzero.envs.faults import require_valid_timestep
from jaxzero.evaluation.batches import hashed_with_move
from jaxzero.evaluation.pools import Results

MAX_LANES = 8


def play_emulated(env: Emulator, agent: Agent, games: int, key: Array) -> Results:
    """The results of `games` episodes.

    Every lane owes a fixed number of them. Taking the first to end would favour short ones.
    """
    lanes = min(games, MAX_LANES)
    owed, ended = np.bincount(np.arange(games) % lanes), []
    carry, returns, records = agent.init(lanes), np.zeros(lanes), np.zeros(lanes, np.int64)
    starts = np.zeros_like(records)
    split = jax.jit(lambda key: tuple(jax.random.split(key)))
    with env.running(lanes, emulator_seed(key)) as running:
        while owed.any():
            (key, act_key), now = split(key), timestep(running.games)
            decision, carry = agent.act(agent.params, carry, act_key, now)
            _, after = running.step(actions := legal_actions(decision, now))
            require_valid_timestep(env, after)
            first = hashed_with_move(0 * records, now, 0 * actions)
            starts = np.where(now.moves == 0, first, starts)
            returns += after.rewards[:, 0]
            records = hashed_with_move(records, now, actions)
            if (finished := np.asarray(after.finished)).any():
                results = Results(
                    returns, 0 * returns, np.asarray(after.truncated), records, starts, {}
                )
                for lane in np.flatnonzero(finished & (owed > 0)):
                    ended.append(take_rows(results, lane))
                    owed[lane] -= 1
                returns[finished] = records[finished] = 0
                carry = select(after.finished, agent.init(lanes), carry)
    return stacked(ended)
