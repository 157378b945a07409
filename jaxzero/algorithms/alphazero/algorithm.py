"""AlphaZero: self-play with a tree search, and a network that learns from the search's results."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.loops import least_lane
from jaxzero._utils.trees import count_elements
from jaxzero.agents.base import Agent
from jaxzero.agents.trained import network_agent, search_agent
from jaxzero.algorithms import common
from jaxzero.algorithms.alphazero import examples as stored
from jaxzero.algorithms.alphazero import growth
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.forks import Fork, offer_and_take
from jaxzero.algorithms.alphazero.gating import Gate, challenge
from jaxzero.algorithms.base import Phase, PhaseResult
from jaxzero.algorithms.state import Clock, TrainState
from jaxzero.config.base import SettingError
from jaxzero.envs.batched import Games, TimeStep
from jaxzero.games.registry import may_have_faults
from jaxzero.networks.base import Network
from jaxzero.networks.heads import cast_for_search
from jaxzero.replay.ring import Ring, Sample
from jaxzero.search.faults import faults_in_trees
from jaxzero.search.planner import Plan, blank_trees, tree_bytes
from jaxzero.search.reuse import clear_trees


class Shared(NamedTuple):
    """A `LearnerState` and two more fields. With a gate, `params` are the last to pass it."""

    params: Params
    latest: Params
    optimizer: PyTree
    clock: Clock
    initial_window: Array
    """The config's first replay window, or more if the run began with more examples than that."""
    gate: Gate | None


class Lanes(NamedTuple):
    """The common `Lanes`, with each lane's replay buffer and what its search carries over."""

    key: Array
    games: Games
    gained: Array
    ring: Ring
    unsettled: Array
    """How many of the ring's newest items belong to the game in progress, int32 `[lanes]`."""
    fork: Fork | None
    tree: mctx.Tree | None
    """The last search tree, if the next search reuses it."""
    smaller: tuple["Lanes", ...] = ()
    """The lanes of each smaller board on which the run begins."""


@dataclasses.dataclass(frozen=True)
class AlphaZero(common.SearchAlgorithm[Network]):
    """The algorithm that the function `alphazero` makes."""

    config: AlphaZeroConfig
    smaller: Mapping[int, "AlphaZero"] = dataclasses.field(default_factory=dict)
    """The algorithm for each smaller board on which the run begins, by the board's size."""
    name = "alphazero"

    def init(self, key: Array) -> TrainState:
        shared, lanes = super().init(key)
        smaller = [each.init(jax.random.fold_in(key, size)) for size, each in self.smaller.items()]
        return TrainState(shared, lanes._replace(smaller=tuple(each.lanes for each in smaller)))

    def new_shared(self, params: Params) -> Shared:
        candidate = jax.tree.map(jnp.copy, params)  # One buffer cannot be donated twice.
        gate = Gate(candidate, jnp.int32(0)) if self.config.gating.every else None
        window = jnp.float32(self.config.replay.initial_window)
        return Shared(*self.learner.init(params, self.config), initial_window=window, gate=gate)

    def new_lanes(self, lanes: common.Lanes) -> Lanes:
        count, example = len(lanes.key), stored.example_spec(self.env, self.targets)
        return Lanes(
            *lanes,
            ring=Ring.empty(example, count, self.config.replay.capacity // count),
            unsettled=jnp.zeros(count, jnp.int32),
            fork=Fork.none_yet(lanes.games) if self.config.self_play.fork_share else None,
            tree=blank_trees(self.env, self.config.search, count),
        )

    @property
    def phases(self) -> Mapping[str, Phase]:
        return {**super().phases, "gate": self.gate} if self.config.gating.every else super().phases

    def search(self, params: Params, lanes: Lanes, now: TimeStep, key: Array) -> Plan:
        if not {"network", "planner"} & set(self.own_parts):
            params = cast_for_search(params, self.config.network)
        return self.planner(params, key, now.state, lanes.tree)

    def self_play(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        if not self.smaller:
            return self._self_play(state, axis_name)
        board = growth.board_to_play(state, self._sizes, self.config.growth.until, axis_name)
        phases = [each._self_play for each in (*self.smaller.values(), self)]
        state, metrics = growth.on_board(board, phases, state, axis_name)
        return state, metrics | {"board_size": jnp.array(self._sizes)[least_lane(board)]}

    def learn(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        smaller: list[Phase] = [each.learn for each in self.smaller.values()]
        return self._learning([*smaller, super().learn], state, axis_name)

    def update(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        smaller: list[Phase] = [each.update for each in self.smaller.values()]
        return self._learning([*smaller, super().update], state, axis_name)

    def _learning(
        self, phases: list[Phase], state: TrainState, axis_name: str | None
    ) -> PhaseResult:
        """Runs the one of `phases`, which has one for each board, whose examples are ready."""
        if not self.smaller:
            return phases[0](state, axis_name)
        board = growth.board_to_learn(state, self._sizes, axis_name)
        return growth.on_board(board, phases, state, axis_name)

    @property
    def _sizes(self) -> list[int]:
        return [*self.smaller, growth.board_size(self.env, self.config)]

    def _self_play(self, state: TrainState, axis_name: str | None) -> PhaseResult:
        env, config = self.env, self.config
        played = self.play_moves(state, self._record, axis_name, observes_ends=False)
        lanes, (inherited, faults), metrics = played
        if "game_fault" in metrics:  # A fault in play comes before one that only a search has met.
            deeper = common.fault_metrics(faults, axis_name)["game_fault"]
            metrics["game_fault"] = jnp.where(metrics["game_fault"], metrics["game_fault"], deeper)
        if inherited is not None:
            shares = common.sum_over_devices(inherited.sum() / config.search.simulations, axis_name)
            metrics["inherited_share"] = shares / metrics["env_steps"]
        span = stored.settling_span(env, config.self_play.moves)
        ring = stored.settle(lanes.ring, lanes.unsettled, span, self.targets)
        return state._replace(lanes=lanes._replace(ring=ring)), metrics

    def _record(self, lanes: Lanes, step: common.Transition) -> tuple[Lanes, PyTree]:
        """Stores a move. Also returns its search's inherited visits, and the faults in its tree."""
        env, config, plan = self.env, self.config, step.extras.plan
        if lanes.fork is not None:
            lanes = offer_and_take(env, config.self_play, lanes, step)
        closed = step.after.finished | (lanes.unsettled + 1 >= stored.MAX_WAIT)
        example = stored.with_return_terms(env, config, self.searched_example(step), step, closed)
        if common.named_at_end(self.targets):
            example["last"] = closed
        lanes = lanes._replace(
            ring=lanes.ring.add(jax.tree.map(lambda x: x[:, None], example)),
            unsettled=jnp.where(closed, 0, lanes.unsettled + 1),
            tree=clear_trees(plan.tree, step.after.finished) if config.search.reuse else None,
        )
        faults = faults_in_trees(env, plan.tree, step.now.moves) if may_have_faults(env) else None
        return lanes, (plan.inherited, faults)

    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        settled = jnp.sum(state.lanes.ring.size > state.lanes.unsettled)
        return common.sum_over_devices(settled, axis_name) > 0

    def update_once(
        self, state: TrainState, key: Array, batch: int, ready: Array, axis_name: str | None
    ) -> PhaseResult:
        (examples, valid), shared = self.sample(state, key, batch), state.shared
        # Behind a gate, the moving average of the weights is only a candidate.
        average = shared.gate.candidate if shared.gate else shared.params
        new, measured = self.learner.update(
            shared._replace(params=average), examples, key, axis_name, weights=valid, ready=ready
        )
        if shared.gate:
            new = new._replace(params=shared.params, gate=new.gate._replace(candidate=new.params))
        return state._replace(shared=new), measured.metrics

    def gate(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Every `gating.every` iterations, lets the new weights play if they beat the old."""
        lanes, key = common.next_key(state.lanes)

        def best_moves(params: Params, now: TimeStep, key: Array) -> Array:
            return self.search(params, lanes._replace(tree=None), now, key).best

        shared, metrics = challenge(self.env, self.config, best_moves, state.shared, key, axis_name)
        return TrainState(shared, lanes), metrics

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """Draws examples from the finished games within the replay window."""
        draw_key, symmetry_key = jax.random.split(key)
        ring, first = state.lanes.ring, state.shared.initial_window
        share = first + (1 - first) * state.shared.clock.progress
        window = jnp.maximum(share * ring.capacity, 1).astype(jnp.int32)
        examples, valid = ring.sample(draw_key, batch, skip=state.lanes.unsettled, window=window)
        return Sample(self.augment(symmetry_key, examples), valid)

    def agent(self, params: Params, simulations: int | None = None) -> Agent:
        if simulations == 0:
            sensible = self.config.play.sensible_moves
            return network_agent(self.env, self.network.apply, params, sensible_moves=sensible)
        search = self.config.play.without_noise(simulations)
        return search_agent(self.env, self.network.apply, params, search, self.config.discount)

    def check_devices(self, count: int) -> None:
        super().check_devices(count)
        if self.config.gating.every and self.config.gating.games % (2 * count):
            fix = f"make it a multiple of {2 * count}"
            raise SettingError("gating.games", f"each device plays them in pairs; {fix}")

    def working_bytes(self) -> int:
        config = self.config
        trees = max(config.self_play.lanes, config.gating.games if config.gating.every else 0)
        example = 4 * count_elements(stored.example_spec(self.env, self.targets))
        return max(trees * tree_bytes(self.env, config.search), config.learn.batch * example)

    def examples(self, state: TrainState) -> common.Examples:
        return stored.settled_examples(state.lanes.ring, state.lanes.unsettled)

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        ring = stored.load_examples(state.lanes.ring, examples)
        window = jnp.maximum(state.shared.initial_window, ring.size.max() / ring.capacity)
        shared = state.shared._replace(initial_window=window)
        return TrainState(shared, state.lanes._replace(ring=ring))
