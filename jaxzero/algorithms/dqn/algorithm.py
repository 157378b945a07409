"""DQN as pure functions: `act`, `record` and `update`, and the phases that scan them."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxzero._utils.memory import size_in_bytes
from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import Clock, Metrics, Phase, Stepwise, TrainState
from jaxzero.algorithms.collectives import device_count, require_divisible, total
from jaxzero.algorithms.common.acting import Standing, lane_keys, with_next_key
from jaxzero.algorithms.common.history import (
    finished_games,
    holding,
    move_spec,
    replay_of,
    with_moves,
)
from jaxzero.algorithms.common.learning import Loss, idle_metrics, learning_metrics, mean_gradients
from jaxzero.algorithms.common.optimizer import rate_share, stepped
from jaxzero.algorithms.dqn.acting import Choice, Played, choose, epsilon, moved_on, started_anew
from jaxzero.algorithms.dqn.agent import Recall, greedy_agent
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.networks import QNetwork, blank_frames
from jaxzero.algorithms.dqn.state import Lanes, Shared
from jaxzero.algorithms.dqn.targets import make_examples
from jaxzero.algorithms.dqn.updating import after_update, draw_runs, is_ready
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError
from jaxzero.replay.ring import Ring, Sample

LEAST_ERROR = 1e-3
"""Added to each, since a new network's error is exactly 0 wherever there is no reward."""


@dataclasses.dataclass(frozen=True, eq=False)
class DQN(Stepwise):
    """Made by `build.dqn`."""

    env: Env
    config: DQNConfig
    network: QNetwork
    loss: Loss
    optimizer: optax.GradientTransformation
    own_parts: tuple[str, ...] = ()
    name: str = "dqn"
    agent_settings = "env", "network", "learn"

    def init(self, key: Array) -> TrainState:
        params_key, games_key, lanes_key = jax.random.split(key, 3)
        config, count, slot = self.config, self.config.self_play.lanes, move_spec(self.env)
        if config.network.memory:
            slot["memory"] = jax.ShapeDtypeStruct((config.network.memory,), jnp.float16)
        ring = Ring.empty(slot, count, config.replay.capacity // count or config.least_slots)
        lanes = Lanes(
            key=lane_keys(lanes_key, count),
            games=BatchedEnv(self.env).init(games_key, count),
            gained=jnp.zeros(count),
            recall=Recall.blank(self.env, self.network, count),
            replay=replay_of(ring, config.run_length, config.history),
        )
        params = self.network.init(params_key, blank_frames(self.env, config.network))
        return TrainState(self._shared(params), lanes)

    def _shared(self, params: Any) -> Shared:
        # One buffer cannot be donated twice.
        latest, target = (
            jax.tree.map(jnp.copy, params) if wanted else None
            for wanted in (self.config.learn.average, self.config.learn.target_steps)
        )
        optimizer, clock = self.optimizer.init(params), Clock.start(self.config)
        return Shared(params, latest, target, optimizer, clock, jnp.int32(0), jnp.int32(0))

    @property
    def phases(self) -> Mapping[str, Phase]:
        return {"self_play": self.self_play, "learn": self.learn}

    def self_play(
        self, state: TrainState, axis_name: str | None = None
    ) -> tuple[TrainState, Metrics]:
        """Plays `self_play.moves` moves in every lane, and stores them."""
        state, key = with_next_key(state)
        env, config, (shared, lanes) = self.env, self.config.self_play, state

        def move(lanes: Lanes, keys: Array) -> tuple[Lanes, Played]:
            choice = choose(env, self.network, config, shared, lanes, keys[0])
            games, after = BatchedEnv(env).step(lanes.games, choice.action, keys[1])
            return moved_on(env, self.config, lanes, choice, games, after)

        lanes, played = jax.lax.scan(move, lanes, jax.random.split(key, (config.moves, 2)))
        state = TrainState(shared, _storing(lanes, played))
        return state, self.play_metrics(state, (played.standing, played.value), axis_name)

    def learn(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        """Makes `learn.updates` updates, or none until the replay is ready, and moves the clock."""
        metrics = idle_metrics()
        if updates := self.config.learn.updates:
            state, key = with_next_key(state)
            ready = self.is_ready(state, axis_name)
            update = functools.partial(self._update, ready=ready, axis_name=axis_name)
            state, each = jax.lax.scan(update, state, jax.random.split(key, updates))
            metrics = self.update_metrics(state, each, ready)
        shared = state.shared._replace(clock=state.shared.clock.tick())
        return TrainState(shared, state.lanes), metrics

    def restart(self, state: TrainState, games: Games) -> TrainState:
        return state._replace(lanes=started_anew(self.env, state.lanes, games))

    def act(self, state: TrainState) -> tuple[TrainState, Choice]:
        state, key = with_next_key(state)
        return state, choose(self.env, self.network, self.config.self_play, *state, key)

    def record(
        self, state: TrainState, choice: Choice, games: Games, after: TimeStep
    ) -> tuple[TrainState, tuple[Standing, Array]]:
        lanes, played = moved_on(self.env, self.config, state.lanes, choice, games, after)
        lanes = _storing(lanes, jax.tree.map(lambda x: x[None], played))
        return state._replace(lanes=lanes), (played.standing, played.value)

    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        return is_ready(self.config, state.lanes.replay, axis_name)

    def update(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        state, key = with_next_key(state)
        return self._update(state, key, self.is_ready(state, axis_name), axis_name)

    def _update(
        self, state: TrainState, key: Array, ready: Array, axis_name: str | None
    ) -> tuple[TrainState, Metrics]:
        config, (shared, lanes) = self.config, state
        batch, progress = config.learn.batch // device_count(axis_name), shared.clock.progress
        draw_key, target_key, noise_key = (
            jax.random.split(key, 3) if config.network.noisy else [key] * 3
        )
        draw = draw_runs(config, state, draw_key, batch)
        examples = self._examples(shared, draw.items, target_key)

        def loss(params: Any, examples: Any) -> tuple[Array, Metrics]:
            return self.loss(self.network, self.network.perturbed(params, noise_key), examples)

        weights = draw.weights(config.replay.importance_at(progress))
        grads, metrics, each = mean_gradients(loss, shared.learning, examples, weights, axis_name)
        rate = rate_share(config.optimizer, progress)
        params, optimizer = stepped(
            self.optimizer, grads, shared.optimizer, shared.learning, rate, ready
        )
        shared = after_update(config, shared, params)
        if config.replay.capacity and (exponent := config.replay.priority_exponent):
            priorities = (each["value_error"] + LEAST_ERROR) ** exponent
            learnt = draw._replace(valid=draw.valid & ready)
            lanes = lanes._replace(replay=lanes.replay.update(learnt, priorities))
        return TrainState(shared._replace(optimizer=optimizer), lanes), metrics

    def _examples(self, shared: Shared, slots: Any, key: Array) -> Any:
        learning = target = self.network.perturbed(shared.learning, key)
        if shared.target is not None:
            target = self.network.perturbed(shared.target, jax.random.fold_in(key, 1))
        return make_examples(self.network, self.config, learning, target, slots)

    def play_metrics(
        self, state: TrainState, recorded: Any, axis_name: str | None = None
    ) -> Metrics:
        standings, values = recorded
        metrics = standings.metrics(axis_name)
        mean_q = total(values.sum(), axis_name) / metrics["env_steps"]
        return metrics | {
            "mean_q": mean_q / self.config.learn.reward_scale,
            "epsilon": epsilon(self.config.self_play, state.shared.clock.progress),
        }

    def update_metrics(self, state: TrainState, each: Metrics, learnt: Array) -> Metrics:
        rate = rate_share(self.config.optimizer, state.shared.clock.progress)
        return learning_metrics(each, state.shared.learning, rate, learnt)

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """Runs with their targets, as `learn` draws them; see `targets.make_examples`."""
        draw_key, noise_key = jax.random.split(key)
        draw = draw_runs(self.config, state, draw_key, batch)
        return Sample(self._examples(state.shared, draw.items, noise_key), draw.valid)

    def agent(self, params: Any, simulations: int | None = None) -> Agent:
        """It has no search, so `simulations` changes nothing."""
        return greedy_agent(self.env, self.network, params, self.config.learn.reward_scale)

    def check_devices(self, count: int) -> None:
        config = self.config
        sizes = {"self_play.lanes": config.self_play.lanes, "learn.batch": config.learn.batch}
        require_divisible(sizes, count)

    def working_bytes(self) -> int:
        config, frame = self.config, observation_spec(self.env)
        stored = 2 * config.self_play.moves * config.self_play.lanes * size_in_bytes(frame)
        stacks = config.learn.batch * (config.sequence + config.learn.burn_in)
        return max(stored, stacks * config.network.frames * 4 * frame.size)

    def with_params(self, state: TrainState, params: Any) -> TrainState:
        return state._replace(shared=self._shared(params))

    def examples(self, state: TrainState) -> dict[str, np.ndarray]:
        return finished_games(state.lanes.replay.ring)

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        if not self.config.replay.capacity:
            raise UserError("this run has no replay to hold them; set replay.capacity")
        if "policy" in examples:
            raise UserError("it holds a search's examples; export a run of DQN")
        ring = holding(state.lanes.replay.ring, examples)
        replay = replay_of(ring, self.config.run_length, self.config.history)
        return state._replace(lanes=state.lanes._replace(replay=replay))


def _storing(lanes: Lanes, played: Played) -> Lanes:
    replay = with_moves(lanes.replay, played.move, played.last, played.standing.finished)
    return lanes._replace(replay=replay)
