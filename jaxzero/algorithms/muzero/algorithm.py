"""MuZero as pure `init`, `self_play`, `learn` and `step`."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxzero.agents.base import Agent
from jaxzero.agents.trained import learned_search_agent, network_agent
from jaxzero.algorithms.base import Algorithm, Clock, Metrics, Phase, TrainState
from jaxzero.algorithms.collectives import device_count, require_divisible, total
from jaxzero.algorithms.common.acting import lane_keys, with_next_key
from jaxzero.algorithms.common.examples import Examples, under_random_symmetries
from jaxzero.algorithms.common.history import finished_games, holding, replay_of
from jaxzero.algorithms.common.learning import Loss, idle_metrics, learning_metrics, mean_gradients
from jaxzero.algorithms.common.optimizer import rate_share, stepped
from jaxzero.algorithms.common.targets import Target
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.history import slot_spec
from jaxzero.algorithms.muzero.reanalyse import reanalysed, reanalysed_shape
from jaxzero.algorithms.muzero.returns import n_step_values, unrolled
from jaxzero.algorithms.muzero.self_play import self_play
from jaxzero.algorithms.muzero.state import Lanes, Shared
from jaxzero.algorithms.muzero.view import view_model
from jaxzero.envs.base import Env, blank_observations
from jaxzero.envs.batched import BatchedEnv
from jaxzero.networks.world_model import WorldModel
from jaxzero.replay.priorities import Draw, PrioritisedRing
from jaxzero.replay.ring import Ring, Sample
from jaxzero.search.learned import LearnedPlanner
from jaxzero.search.planner import tree_bytes
from jaxzero.viz.model import ModelView


@dataclasses.dataclass(frozen=True, eq=False)
class MuZero(Algorithm):
    """Made by `build.muzero`."""

    env: Env
    config: MuZeroConfig
    network: WorldModel
    loss: Loss
    optimizer: optax.GradientTransformation
    planner: LearnedPlanner
    targets: Mapping[str, Target]
    own_parts: tuple[str, ...] = ()
    name: str = "muzero"
    agent_settings = "env", "network", "play", "discount"

    def init(self, key: Array) -> TrainState:
        params_key, games_key, lanes_key = jax.random.split(key, 3)
        config, count = self.config, self.config.self_play.lanes
        ring = Ring.empty(slot_spec(self.env, self.targets), count, config.replay.capacity // count)
        lanes = Lanes(
            key=lane_keys(lanes_key, count),
            games=BatchedEnv(self.env).init(games_key, count),
            gained=jnp.zeros(count),
            replay=replay_of(ring, config.learn.run_length),
        )
        params = self.network.init(params_key, blank_observations(self.env))
        return TrainState(self._shared(params), lanes)

    def _shared(self, params: Any) -> Shared:
        latest = jax.tree.map(jnp.copy, params)  # One buffer cannot be donated twice.
        return Shared(params, latest, self.optimizer.init(params), Clock.start(self.config))

    @property
    def phases(self) -> Mapping[str, Phase]:
        return {"self_play": self.self_play, "learn": self.learn}

    def self_play(
        self, state: TrainState, axis_name: str | None = None
    ) -> tuple[TrainState, Metrics]:
        """Plays `self_play.moves` moves in every lane, and stores the positions."""
        state, key = with_next_key(state)
        parts = self.env, self.network, self.planner, self.targets, self.config
        lanes, metrics = self_play(*parts, state.shared.params, state.lanes, key, axis_name)
        return state._replace(lanes=lanes), metrics

    def learn(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        """Makes `learn.updates` updates, or none before a run is whole, and moves the clock."""
        config, (shared, lanes) = self.config.learn, state
        clock, progress = shared.clock.tick(), shared.clock.progress
        if not config.updates:
            return TrainState(shared._replace(clock=clock), lanes), idle_metrics()
        (_, lanes), key = with_next_key(state)
        batch = config.batch // device_count(axis_name)
        rate = rate_share(self.config.optimizer, progress)
        importance = self.config.replay.importance_at(progress)
        any_whole = total(lanes.replay.trees.totals.sum(), axis_name) > 0
        loss = functools.partial(self.loss, self.network)

        def update(carry: tuple[Shared, PrioritisedRing], key: Array) -> tuple[Any, Metrics]:
            shared, replay = carry
            examples, draw = self._draw(replay, shared.params, key, batch)
            grads, metrics, each = mean_gradients(
                loss, shared.latest, examples, draw.weights(importance), axis_name
            )
            latest, optimizer = stepped(
                self.optimizer, grads, shared.optimizer, shared.latest, rate, any_whole
            )
            params = optax.incremental_update(latest, shared.params, 1 - config.average)
            if exponent := self.config.replay.priority_exponent:
                replay = replay.update(draw, each["value_error"] ** exponent)
            return (Shared(params, latest, optimizer, shared.clock), replay), metrics

        (shared, replay), metrics = jax.lax.scan(
            update, (shared, lanes.replay), jax.random.split(key, config.updates)
        )
        state = TrainState(shared._replace(clock=clock), lanes._replace(replay=replay))
        return state, learning_metrics(metrics, shared.latest, rate, any_whole)

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """Runs of positions with their targets, as `learn` draws them; see `returns.unrolled`."""
        examples, draw = self._draw(state.lanes.replay, state.shared.params, key, batch)
        return Sample(examples, draw.valid)

    def _draw(
        self, replay: PrioritisedRing, params: Any, key: Array, batch: int
    ) -> tuple[Examples, Draw]:
        config = self.config.learn
        draw_key, symmetry_key, search_key, moves_key = jax.random.split(key, 4)
        draw = replay.sample(draw_key, batch)
        runs = draw.items
        if config.symmetries:
            runs = under_random_symmetries(self.env, symmetry_key, runs, self.targets)
        runs = reanalysed(self.planner, params, search_key, runs, config)

        def evaluate(observations: Array) -> Array:
            return self.network.evaluate(params, observations)[1]

        values = n_step_values(
            runs,
            config.unroll + 1,
            config.return_steps,
            self.config.discount,
            evaluate if config.bootstrap == "network" else None,
        )
        return unrolled(moves_key, runs, values), draw

    def agent(self, params: Any, simulations: int | None = None) -> Agent:
        if simulations == 0:
            return network_agent(self.env, self.network.evaluate, params)
        search = self.config.play.at_its_best(simulations)
        return learned_search_agent(self.env, self.network, params, search, self.config.discount)

    def view_model(
        self, params: Any, depth: int | None, seed: int, opening_moves: int
    ) -> ModelView:
        return view_model(self.env, self.network, self.config, params, depth, seed, opening_moves)

    def check_devices(self, count: int) -> None:
        config = self.config
        sizes = {"self_play.lanes": config.self_play.lanes, "learn.batch": config.learn.batch}
        require_divisible(sizes, count)

    def working_bytes(self) -> int:
        def latent(key: Array) -> Any:
            observations = blank_observations(self.env)
            return self.network.represent(self.network.init(key, observations), observations)

        config, learn = self.config, self.config.learn
        trees = max(config.self_play.lanes, math.prod(reanalysed_shape(learn, learn.batch)))
        tree = tree_bytes(self.env, config.search, jax.eval_shape(latent, jax.random.key(0)))
        slot = sum(4 * leaf.size for leaf in slot_spec(self.env, self.targets).values())
        return max(trees * tree, learn.batch * learn.run_length * slot)

    def with_params(self, state: TrainState, params: Any) -> TrainState:
        return state._replace(shared=self._shared(params))

    def examples(self, state: TrainState) -> dict[str, np.ndarray]:
        return finished_games(state.lanes.replay.ring)

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        ring = holding(state.lanes.replay.ring, examples)
        replay = replay_of(ring, self.config.learn.run_length)
        return state._replace(lanes=state.lanes._replace(replay=replay))
