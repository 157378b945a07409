"""DQN: epsilon-greedy play, and Q-learning from a replay buffer or from the newest moves."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.masks import highest, nth_legal
from jaxzero._utils.memory import size_in_bytes
from jaxzero._utils.trees import count_elements, zero_where
from jaxzero.agents.base import Agent
from jaxzero.algorithms import common
from jaxzero.algorithms.base import Metrics, PhaseResult
from jaxzero.algorithms.common.frames import blank_frames
from jaxzero.algorithms.dqn.agent import Recall, greedy_agent, q_values_and_recall
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.networks import QNetwork
from jaxzero.algorithms.dqn.targets import draw_sequences, make_examples
from jaxzero.algorithms.state import Clock, TrainState
from jaxzero.algorithms.stepwise import Stepwise
from jaxzero.envs.base import observation_spec
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.replay.priorities import Draw, PrioritisedRing
from jaxzero.replay.ring import Ring


class Shared(NamedTuple):
    """A `LearnerState`, with the target network and two counters."""

    params: Params
    latest: Params
    optimizer: PyTree
    clock: Clock
    target: Params
    """The weights of the target network, or `None` if there is none."""
    since_sync: Array
    """The env steps since `target` was due to change, times `learn.updates`, as int32 `[]`."""
    next_lane: Array
    """With no replay buffer, the first lane of the next batch over all devices, as int32 `[]`."""


class Lanes(NamedTuple):
    """The common `Lanes`, with what each lane's actor remembers, and its replay buffer."""

    key: Array
    games: Games
    gained: Array
    recall: Recall
    replay: PrioritisedRing


class DQN(common.SequenceAlgorithm[QNetwork], Stepwise):
    """The algorithm that the function `dqn` makes. It can also drive an emulator."""

    config: DQNConfig
    name = "dqn"
    agent_settings = "env", "network", "learn"
    least_error = 1e-3  # A new network's error is exactly 0 wherever there is no reward.

    def new_params(self, key: Array) -> Params:
        return self.network.init(key, blank_frames(self.env, self.config.network.frames))

    def new_shared(self, params: Params) -> Shared:
        learn, state = self.config.learn, self.learner.init(params, self.config)
        target = jax.tree.map(jnp.copy, params) if learn.target_steps else None
        state = state if learn.average else state._replace(latest=None)
        return Shared(*state, target=target, since_sync=jnp.int32(0), next_lane=jnp.int32(0))

    def new_lanes(self, lanes: common.Lanes) -> Lanes:
        config, count, slot = self.config, len(lanes.key), common.move_spec(self.env)
        if config.network.memory:
            slot["memory"] = jax.ShapeDtypeStruct((config.network.memory,), jnp.float16)
        ring = Ring.empty(slot, count, config.replay.capacity // count or config.least_slots)
        replay = common.replay_over(ring, config.sequence_slots, config.history)
        return Lanes(*lanes, recall=Recall.blank(self.env, self.network, count), replay=replay)

    def choose(
        self, shared: Shared, lanes: Lanes, now: TimeStep, key: Array
    ) -> tuple[Array, PyTree]:
        """Selects epsilon-greedy actions. The extras are the new recall, and numbers to log."""
        params = self.network.perturbed(shared.params, jax.random.fold_in(key, 2**30))
        q, recall = q_values_and_recall(self.network, params, lanes.recall, now)
        coin, fraction = jax.random.uniform(key, (2, len(q)))
        epsilon = jnp.full(len(q), self.config.self_play.epsilon_at(shared.clock.progress))
        # Ties are broken at random, since a new network's Q-values are all equal.
        action = nth_legal(fraction, now.legal & ((coin < epsilon)[:, None] | highest(q)))
        value = q.max(axis=1) / self.config.learn.reward_scale
        return action, (recall, {"mean_q": value, "epsilon": epsilon})

    def slots_of(self, lanes: Lanes, step: common.Transition) -> tuple[Lanes, PyTree]:
        recall, numbers = step.extras
        slots = common.make_slots(step, {}, limit_ends_game=self.config.limit_ends_game)
        if recall.memory is not None:  # Each slot has the memory from before it was seen.
            slots.move["memory"], slots.last["memory"] = lanes.recall.memory, recall.memory
        return lanes._replace(recall=zero_where(slots.finished, recall)), (slots, numbers)

    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        stored = common.sum_over_devices(state.lanes.replay.ring.size.sum(), axis_name)
        return (stored >= self.config.replay.start) & super().is_ready(state, axis_name)

    def draw(self, state: TrainState, key: Array, batch: int) -> tuple[common.Examples, Draw]:
        """Draws sequences of moves with their targets; see `targets.make_examples`."""
        shared, draw = state.shared, draw_sequences(self.config, state, key, batch)
        noise_keys = jax.random.split(jax.random.fold_in(key, 2**30))
        online = target = self.network.perturbed(common.learning_params(shared), noise_keys[0])
        if shared.target is not None:
            target = self.network.perturbed(shared.target, noise_keys[1])
        return make_examples(self.network, self.config, online, target, draw.items), draw

    def learner_for_update(self, key: Array) -> common.Learner:
        def loss(params: Params, examples: common.Examples) -> tuple[Array, Metrics]:
            noisy = self.network.perturbed(params, jax.random.fold_in(key, 2**30 + 1))
            return self.loss(self.network, noisy, examples)

        return dataclasses.replace(self.learner, loss=loss)

    def update_once(
        self, state: TrainState, key: Array, batch: int, ready: Array, axis_name: str | None
    ) -> PhaseResult:
        (shared, lanes), metrics = super().update_once(state, key, batch, ready, axis_name)
        next_lane = (shared.next_lane + self.config.learn.batch) % self.config.self_play.lanes
        shared = move_target(self.config, shared._replace(next_lane=next_lane))
        return TrainState(shared, lanes), metrics

    def agent(self, params: Params, simulations: int | None = None) -> Agent:
        """Makes the greedy agent. It has no search, so `simulations` changes nothing."""
        return greedy_agent(self.env, self.network, params, self.config.learn.reward_scale)

    def working_bytes(self) -> int:
        config, frame = self.config, observation_spec(self.env)
        stored = 2 * config.self_play.moves * config.self_play.lanes * size_in_bytes(frame)
        stacks = config.learn.batch * (config.sequence + config.learn.burn_in)
        return max(stored, stacks * config.network.frames * 4 * count_elements(frame))

    def restart(self, state: TrainState, games: Games) -> TrainState:
        lanes, now = state.lanes, BatchedEnv(self.env).observe(state.lanes.games)
        memory = {} if lanes.recall.memory is None else {"memory": lanes.recall.memory}
        replay = common.cut_short(lanes.replay, now, memory)
        gained, recall = jax.tree.map(jnp.zeros_like, (lanes.gained, lanes.recall))
        return state._replace(lanes=Lanes(lanes.key, games, gained, recall, replay))


def move_target(config: DQNConfig, shared: Shared) -> Shared:
    """Moves the target network towards the learning one after an update, if that is due.

    An update stands for `lanes * moves / updates` env steps. They are counted in whole numbers,
    with the remainder kept, so the target's period does not drift.
    """
    if shared.target is None:
        return shared
    counted = shared.since_sync + config.self_play.lanes * config.self_play.moves
    due, since_sync = jnp.divmod(counted, config.learn.target_steps * config.learn.updates)

    def move(target: Params) -> Params:
        online = common.learning_params(shared)
        return optax.incremental_update(online, target, config.learn.target_rate)

    # A CPU saves a pass over the weights with a `cond`, at which a GPU would wait for the host.
    target = jax.lax.platform_dependent(
        shared.target,
        cpu=lambda target: jax.lax.cond(due > 0, move, lambda same: same, target),
        default=lambda target: optax.tree.where(due > 0, move(target), target),
    )
    return shared._replace(target=target, since_sync=since_sync)
