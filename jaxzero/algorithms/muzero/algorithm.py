"""MuZero: self-play with a search of a learned model, and a model that learns from that search."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.loops import any_lane
from jaxzero._utils.trees import count_elements
from jaxzero.agents.base import Agent
from jaxzero.agents.trained import learned_search_agent, network_agent
from jaxzero.algorithms import common
from jaxzero.algorithms.base import Metrics, TrainState
from jaxzero.algorithms.muzero import targets as stored
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.view import view_model
from jaxzero.envs.base import blank_observations
from jaxzero.envs.batched import Games, TimeStep
from jaxzero.networks.world_model import WorldModel
from jaxzero.replay.priorities import Draw, PrioritisedRing
from jaxzero.replay.ring import Ring
from jaxzero.search.learned import LearnedPlanner
from jaxzero.search.planner import Plan, tree_bytes
from jaxzero.viz.model import ModelView


class Lanes(NamedTuple):
    """The common `Lanes`, with each lane's replay buffer."""

    key: Array
    games: Games
    gained: Array
    replay: PrioritisedRing


@dataclasses.dataclass(frozen=True)
class MuZero(common.SequenceAlgorithm[WorldModel]):
    """The algorithm that the function `muzero` makes. Its `shared` state is a `LearnerState`."""

    config: MuZeroConfig
    planner: LearnedPlanner
    targets: Mapping[str, common.Target]
    name = "muzero"
    agent_settings = "env", "network", "play", "discount"

    def new_params(self, key: Array) -> Params:
        return self.network.init(key, blank_observations(self.env))

    def new_lanes(self, lanes: common.Lanes) -> Lanes:
        count, slot = len(lanes.key), stored.slot_spec(self.env, self.targets)
        ring = Ring.empty(slot, count, self.config.replay.capacity // count)
        return Lanes(*lanes, replay=common.replay_over(ring, self.config.learn.run_length))

    def self_play(
        self, state: TrainState, axis_name: str | None = None
    ) -> tuple[TrainState, Metrics]:
        env, config, params = self.env, self.config, state.shared.params

        def act(lanes: Lanes, now: TimeStep, key: Array) -> tuple[Array, common.Searched]:
            def search(key: Array) -> Plan:
                return self.planner(params, key, now.observation, now.legal)

            return common.search_and_choose(search, now, config.self_play, key)

        def record(lanes: Lanes, step: common.Transition) -> tuple[Lanes, PyTree]:
            more = common.searched_example(step, self.targets)
            more |= {"explored": step.extras.explored, "reward": step.reward / env.max_return}
            slots = common.make_slots(step, more, limit_ends_game=config.limit_ends_game)
            return lanes, (*slots, step.after.finished, step.after.truncated)

        lanes, (moves, lasts, finished, truncated), metrics = self.play_moves(
            state.lanes, act, record, axis_name
        )
        # A truncated game ends on the network's value. One test serves all the moves.
        evaluate = functools.partial(self._value, params)
        values = jax.lax.cond(
            any_lane(truncated),
            lambda: jax.lax.map(evaluate, lasts["observation"]),
            lambda: jnp.zeros(finished.shape),
        )
        lasts["value"] = jnp.where(lasts["sign"] == 0, 0, values)
        replay = common.add_moves(lanes.replay, moves, lasts, finished)
        return state._replace(lanes=lanes._replace(replay=replay)), metrics

    def draw(self, state: TrainState, key: Array, batch: int) -> tuple[common.Examples, Draw]:
        """Draws sequences of positions with their targets; see `targets.unroll_targets`."""
        config, params = self.config.learn, state.shared.params
        draw_key, symmetry_key, search_key, moves_key = jax.random.split(key, 4)
        slots = (draw := state.lanes.replay.sample(draw_key, batch)).items
        if config.symmetries:
            slots = common.augment(self.env, symmetry_key, slots, self.targets)
        slots = stored.reanalyse(self.planner, params, search_key, slots, config)
        evaluate = functools.partial(self._value, params) if config.bootstrap == "network" else None
        values = stored.n_step_values(
            slots, config.unroll + 1, config.return_steps, self.config.discount, evaluate
        )
        return stored.unroll_targets(moves_key, slots, values), draw

    def _value(self, params: Params, observations: PyTree) -> Array:
        return self.network.evaluate(params, observations)[1]

    def agent(self, params: Params, simulations: int | None = None) -> Agent:
        if simulations == 0:
            return network_agent(self.env, self.network.evaluate, params)
        search = self.config.play.at_its_best(simulations)
        return learned_search_agent(self.env, self.network, params, search, self.config.discount)

    def view_model(
        self, params: Params, depth: int | None, seed: int, opening_moves: int
    ) -> ModelView:
        return view_model(self.env, self.network, self.config, params, depth, seed, opening_moves)

    def working_bytes(self) -> int:
        def latent(key: Array) -> PyTree:
            return self.network.represent(self.new_params(key), blank_observations(self.env))

        config, learn = self.config, self.config.learn
        trees = max(config.self_play.lanes, math.prod(stored.reanalysed_shape(learn, learn.batch)))
        tree = tree_bytes(self.env, config.search, jax.eval_shape(latent, jax.random.key(0)))
        slot = 4 * count_elements(stored.slot_spec(self.env, self.targets))
        return max(trees * tree, learn.batch * learn.run_length * slot)
