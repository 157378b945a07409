"""MuZero: self-play with a search of a learned model, and a model that learns from that search."""

import functools
import math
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
from jaxzero.algorithms.muzero import targets as stored
from jaxzero.algorithms.muzero.config import MuZeroConfig, Unroll
from jaxzero.algorithms.muzero.view import view_model
from jaxzero.algorithms.state import TrainState
from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import blank_observations
from jaxzero.envs.batched import Games, TimeStep
from jaxzero.evaluation.game import Game
from jaxzero.networks.world_model import WorldModel
from jaxzero.replay.priorities import Draw, PrioritisedRing
from jaxzero.replay.ring import Ring
from jaxzero.search.planner import Plan, tree_bytes
from jaxzero.viz.model import ModelView


class Lanes(NamedTuple):
    """The common `Lanes`, with each lane's replay buffer."""

    key: Array
    games: Games
    gained: Array
    replay: PrioritisedRing


class MuZero(common.SearchAlgorithm[WorldModel], common.SequenceAlgorithm[WorldModel]):
    """The algorithm that the function `muzero` makes. Its `shared` state is a `LearnerState`."""

    config: MuZeroConfig
    name = "muzero"

    def new_lanes(self, lanes: common.Lanes) -> Lanes:
        count, slot = len(lanes.key), stored.slot_spec(self.env, self.targets)
        ring = Ring.empty(slot, count, self.config.replay.capacity // count)
        return Lanes(*lanes, replay=common.replay_over(ring, self.config.learn.sequence_slots))

    def search(self, params: Params, lanes: Lanes, now: TimeStep, key: Array) -> Plan:
        return self.planner(params, key, now.observation, now.legal)

    def slots_of(self, lanes: Lanes, step: common.Transition) -> tuple[Lanes, PyTree]:
        more = {"explored": step.extras.explored, "reward": step.reward / self.env.max_return}
        more, limit_ends_game = more | self.searched_example(step), self.config.limit_ends_game
        return lanes, (common.make_slots(step, more, limit_ends_game=limit_ends_game), {})

    def store(self, state: TrainState, slots: common.Slots) -> TrainState:
        # A truncated game ends on the network's value. One test serves all the moves.
        evaluate = functools.partial(self._value, state.shared.params)
        values = jax.lax.cond(
            any_lane(slots.truncated),
            lambda: jax.lax.map(evaluate, slots.last["observation"]),
            lambda: jnp.zeros(slots.finished.shape),
        )
        last = slots.last | {"value": jnp.where(slots.last["sign"] == 0, 0, values)}
        return super().store(state, slots._replace(last=last))

    def draw(self, state: TrainState, key: Array, batch: int) -> tuple[common.Examples, Draw]:
        """Draws sequences of positions with their targets; see `targets.unroll_targets`."""
        config, params = self.config.learn, state.shared.params
        draw_key, symmetry_key, search_key, moves_key = jax.random.split(key, 4)
        draw = state.lanes.replay.sample(draw_key, batch)
        slots = self.augment(symmetry_key, draw.items)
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
        search = self.config.play.without_noise(simulations)
        return learned_search_agent(self.env, self.network, params, search, self.config.discount)

    def view_model(
        self, params: Params, depth: int | None, seed: int, opening_moves: int
    ) -> ModelView:
        depth = checked("depth", self.config.learn.unroll if depth is None else depth, Unroll)
        players = [self.agent(params)] * self.env.num_players
        start = Game.start(self.env, players, checked("seed", seed, Whole))
        episode = start.played_out(checked("opening_moves", opening_moves, Whole))
        return view_model(self.network, params, episode, depth, self.config.discount)

    def working_bytes(self) -> int:
        def latent(key: Array) -> PyTree:
            return self.network.represent(self.new_params(key), blank_observations(self.env))

        config, learn = self.config, self.config.learn
        trees = max(config.self_play.lanes, math.prod(stored.reanalysed_shape(learn, learn.batch)))
        tree = tree_bytes(self.env, config.search, jax.eval_shape(latent, jax.random.key(0)))
        slot = 4 * count_elements(stored.slot_spec(self.env, self.targets))
        return max(trees * tree, learn.batch * learn.sequence_slots * slot)
