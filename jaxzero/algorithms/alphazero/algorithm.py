"""AlphaZero as pure `init`, `self_play`, `learn` and `step`."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxzero.agents.base import Agent
from jaxzero.agents.trained import network_agent, search_agent
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import example_spec, holding, settled_examples
from jaxzero.algorithms.alphazero.forks import Fork
from jaxzero.algorithms.alphazero.gating import Gate, challenge
from jaxzero.algorithms.alphazero.self_play import self_play
from jaxzero.algorithms.alphazero.state import Lanes, Shared
from jaxzero.algorithms.base import Algorithm, Clock, Metrics, Phase, TrainState
from jaxzero.algorithms.collectives import device_count, require_divisible, total
from jaxzero.algorithms.common.acting import lane_keys, with_next_key
from jaxzero.algorithms.common.examples import under_random_symmetries
from jaxzero.algorithms.common.learning import Loss, idle_metrics, learning_metrics, mean_gradients
from jaxzero.algorithms.common.optimizer import rate_share, stepped
from jaxzero.algorithms.common.targets import Target
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, blank_observations
from jaxzero.envs.batched import BatchedEnv
from jaxzero.networks.base import Network
from jaxzero.replay.ring import Ring, Sample
from jaxzero.search.planner import Planner, blank_trees, tree_bytes


@dataclasses.dataclass(frozen=True, eq=False)
class AlphaZero(Algorithm):
    """Made by `build.alphazero`."""

    env: Env
    config: AlphaZeroConfig
    network: Network
    loss: Loss
    optimizer: optax.GradientTransformation
    planner: Planner
    targets: Mapping[str, Target]
    own_parts: tuple[str, ...] = ()
    name: str = "alphazero"
    agent_settings = "env", "network", "play", "discount"

    def init(self, key: Array) -> TrainState:
        params_key, games_key, lanes_key = jax.random.split(key, 3)
        count = self.config.self_play.lanes
        params = self.network.init(params_key, blank_observations(self.env))
        games = BatchedEnv(self.env).init(games_key, count)
        example = example_spec(self.env, self.targets)
        lanes = Lanes(
            key=lane_keys(lanes_key, count),
            games=games,
            gained=jnp.zeros(count),
            ring=Ring.empty(example, count, self.config.replay.capacity // count),
            unsettled=jnp.zeros(count, jnp.int32),
            fork=Fork.none_yet(games) if self.config.self_play.fork_share else None,
            tree=blank_trees(self.env, self.config.search, count),
        )
        return TrainState(self._shared(params), lanes)

    def _shared(self, params: Any) -> Shared:
        # One buffer cannot be donated twice.
        latest, candidate = (jax.tree.map(jnp.copy, params) for _ in range(2))
        gate = Gate(candidate, jnp.int32(0)) if self.config.gating.every else None
        clock, window = Clock.start(self.config), jnp.float32(self.config.replay.initial_window)
        return Shared(params, latest, self.optimizer.init(params), clock, window, gate)

    @property
    def phases(self) -> Mapping[str, Phase]:
        phases = {"self_play": self.self_play, "learn": self.learn}
        return phases | {"gate": self.gate} if self.config.gating.every else phases

    def self_play(
        self, state: TrainState, axis_name: str | None = None
    ) -> tuple[TrainState, Metrics]:
        """Plays `self_play.moves` moves in every lane, and stores the positions."""
        state, key = with_next_key(state)
        parts = self.env, self.planner, self.targets, self.config
        lanes, metrics = self_play(*parts, state.shared.params, state.lanes, key, axis_name)
        return state._replace(lanes=lanes), metrics

    def learn(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        """Makes `learn.updates` updates, or none before a game has ended, and moves the clock."""
        config, clock = self.config.learn, state.shared.clock.tick()
        if not config.updates:
            return state._replace(shared=state.shared._replace(clock=clock)), idle_metrics()
        (_, lanes), key = with_next_key(state)
        batch = config.batch // device_count(axis_name)
        rate = rate_share(self.config.optimizer, state.shared.clock.progress)

        def update(shared: Shared, key: Array) -> tuple[Shared, Metrics]:
            sample = self.sample(state, key, batch)
            grads, metrics = self.gradients(shared.latest, sample, axis_name)
            latest, optimizer = stepped(
                self.optimizer, grads, shared.optimizer, shared.latest, rate, any_settled
            )
            shared = shared._replace(latest=latest, optimizer=optimizer)
            return shared.following_latest(1 - config.average), metrics

        any_settled = total(jnp.sum(lanes.ring.size > lanes.unsettled), axis_name) > 0
        shared, metrics = jax.lax.scan(update, state.shared, jax.random.split(key, config.updates))
        metrics = learning_metrics(metrics, shared.latest, rate, any_settled)
        return TrainState(shared._replace(clock=clock), lanes), metrics

    def gate(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        """Every `gating.every` calls, lets the new weights play if they beat the old."""
        (shared, lanes), key = with_next_key(state)
        gate, params, metrics = challenge(
            self.env, self.planner, self.config.gating, shared.gate, shared.params, key, axis_name
        )
        return TrainState(shared._replace(params=params, gate=gate), lanes), metrics

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """Examples from finished games within the history window, as `learn` draws them."""
        draw_key, symmetry_key = jax.random.split(key)
        ring, first = state.lanes.ring, state.shared.initial_window
        share = first + (1 - first) * state.shared.clock.progress
        window = jnp.maximum(share * ring.capacity, 1).astype(jnp.int32)
        examples, valid = ring.sample(draw_key, batch, skip=state.lanes.unsettled, window=window)
        if self.config.learn.symmetries:
            examples = under_random_symmetries(self.env, symmetry_key, examples, self.targets)
        return Sample(examples, valid)

    def gradients(
        self, params: Any, sample: Sample, axis_name: str | None = None
    ) -> tuple[Any, Metrics]:
        """The gradient of the mean loss over every device's valid examples, and mean metrics."""
        loss = functools.partial(self.loss, self.network)
        return mean_gradients(loss, params, sample.items, sample.valid, axis_name)[:2]

    def agent(self, params: Any, simulations: int | None = None) -> Agent:
        if simulations == 0:
            return network_agent(self.env, self.network.apply, params)
        search = self.config.play.at_its_best(simulations)
        return search_agent(self.env, self.network.apply, params, search, self.config.discount)

    def check_devices(self, count: int) -> None:
        config = self.config
        sizes = {"self_play.lanes": config.self_play.lanes, "learn.batch": config.learn.batch}
        require_divisible(sizes, count)
        if config.gating.every and config.gating.games % (2 * count):
            fix = f"make it a multiple of {2 * count}"
            raise SettingError("gating.games", f"each device plays them in pairs; {fix}")

    def working_bytes(self) -> int:
        config = self.config
        trees = max(config.self_play.lanes, config.gating.games * bool(config.gating.every))
        example = sum(4 * leaf.size for leaf in example_spec(self.env, self.targets).values())
        return max(trees * tree_bytes(self.env, config.search), config.learn.batch * example)

    def with_params(self, state: TrainState, params: Any) -> TrainState:
        return state._replace(shared=self._shared(params))

    def examples(self, state: TrainState) -> dict[str, np.ndarray]:
        return settled_examples(state.lanes.ring, state.lanes.unsettled)

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        ring = holding(state.lanes.ring, examples)
        window = jnp.maximum(state.shared.initial_window, ring.size.max() / ring.capacity)
        shared = state.shared._replace(initial_window=window)
        return TrainState(shared, state.lanes._replace(ring=ring))
