"""Choosing moves and storing them, whether a scan drives a JAX env or the host an emulator."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import highest, nth_legal
from jaxzero._utils.trees import zeroed
from jaxzero.algorithms.common.acting import Standing
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.common.history import as_learnt, last_slot, move_slot
from jaxzero.algorithms.dqn.agent import Recall, look
from jaxzero.algorithms.dqn.config import ActorConfig, DQNConfig
from jaxzero.algorithms.dqn.networks import QNetwork
from jaxzero.algorithms.dqn.state import Lanes, Shared
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep


class Choice(NamedTuple):
    action: Array
    """int32 `[lanes]`."""
    value: Array
    """float32 `[lanes]`: the highest Q-value."""
    recall: Recall
    """With the position just seen."""


class Played(NamedTuple):
    """One move in every lane, ready to store."""

    move: Examples
    last: Examples
    standing: Standing
    value: Array


def epsilon(config: ActorConfig, progress: Array) -> Array:
    fallen = jnp.minimum(progress / max(config.epsilon_decay_end, 1e-9), 1)
    return config.epsilon_start + fallen * (config.epsilon_end - config.epsilon_start)


def choose(
    env: Env, network: QNetwork, config: ActorConfig, shared: Shared, lanes: Lanes, key: Array
) -> Choice:
    """An epsilon-greedy move in every lane."""
    noise_key, draws_key = jax.random.split(key) if network.config.noisy else (key, key)
    now, params = BatchedEnv(env).observe(lanes.games), network.perturbed(shared.params, noise_key)
    q, recall = look(network, params, lanes.recall, now)
    coin, fraction = jax.random.uniform(draws_key, (2, len(q)))
    # Ties are broken at random, since a new network's Q-values are all equal.
    explores = coin < epsilon(config, shared.clock.progress)
    among = now.legal & (explores[:, None] | highest(q))
    return Choice(nth_legal(fraction, among), q.max(axis=1), recall)


def moved_on(
    env: Env, config: DQNConfig, lanes: Lanes, choice: Choice, games: Games, after: TimeStep
) -> tuple[Lanes, Played]:
    """The lanes at `games`, once `choice` has led to `after`, and what to store of that."""
    now, learnt = BatchedEnv(env).observe(lanes.games), as_learnt(after, config)
    move = move_slot(now, choice.action, learnt)
    last = last_slot(move, learnt)
    standing = Standing.after(env, now, after, lanes.gained, ends_seen=True)
    if lanes.recall.memory is not None:  # Each slot has the memory from before it was seen.
        move["memory"], last["memory"] = lanes.recall.memory, choice.recall.memory
    recall = zeroed(after.finished, choice.recall)
    lanes = lanes._replace(games=games, gained=standing.carried, recall=recall)
    return lanes, Played(move, last, standing, choice.value)


def started_anew(env: Env, lanes: Lanes, games: Games) -> Lanes:
    """The lanes at new `games`. One that was in progress ends where it stood, as at a limit."""
    now = BatchedEnv(env).observe(lanes.games)
    last = last_slot(move_slot(now, now.moves, now), now)
    if lanes.recall.memory is not None:
        last["memory"] = lanes.recall.memory
    replay = lanes.replay.add(*jax.tree.map(lambda x: x[:, None], (last, now.moves > 0)))
    gained, recall = jax.tree.map(jnp.zeros_like, (lanes.gained, lanes.recall))
    return Lanes(lanes.key, games, gained, recall, replay)
