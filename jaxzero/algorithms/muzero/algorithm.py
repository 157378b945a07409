"""MuZero: self-play with a search of a learned model, and a model that learns from that search."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.loops import any_lane
from jaxzero._utils.trees import count_elements, zero_where
from jaxzero.agents.base import Agent
from jaxzero.agents.trained import learned_search_agent, network_agent
from jaxzero.algorithms import common
from jaxzero.algorithms.common.frames import blank_frames
from jaxzero.algorithms.common.searching import Searched
from jaxzero.algorithms.muzero import targets as stored
from jaxzero.algorithms.muzero.config import MuZeroConfig, Unroll
from jaxzero.algorithms.muzero.frames import blank_inputs, inputs_of, stacking, with_inputs
from jaxzero.algorithms.muzero.view import view_model
from jaxzero.algorithms.state import TrainState
from jaxzero.algorithms.stepwise import Stepwise
from jaxzero.config.base import Whole, checked
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError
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
    frames: Observation | None = None
    """The observations `[lanes, frames - 1, ...]` before the present one, if they are stacked."""


class MuZero(common.SearchAlgorithm[WorldModel], common.SequenceAlgorithm[WorldModel], Stepwise):
    """The algorithm that the function `muzero` makes. Its `shared` state is a `LearnerState`."""

    config: MuZeroConfig
    name = "muzero"

    def new_params(self, key: Array) -> Params:
        return self.network.init(key, blank_inputs(self.env, self.config.network.frames))

    def new_lanes(self, lanes: common.Lanes) -> Lanes:
        count, slot = len(lanes.key), stored.slot_spec(self.env, self.targets)
        config, history = self.config, self.config.network.frames - 1
        ring = Ring.empty(slot, count, config.replay.capacity // count)
        replay = common.replay_over(ring, config.learn.sequence_slots, history)
        return Lanes(*lanes, replay=replay, frames=blank_frames(self.env, history, count))

    def search(self, params: Params, lanes: Lanes, now: TimeStep, key: Array) -> Plan:
        inputs, _ = inputs_of(lanes.frames, now.observation)
        return self.planner(params, key, inputs, now.legal)

    def choose(
        self, shared: PyTree, lanes: Lanes, now: TimeStep, key: Array
    ) -> tuple[Array, Searched]:
        """Keeps only the extras that are stored, since beside an emulator they leave the jit."""
        action, extras = super().choose(shared, lanes, now, key)
        plan = extras.plan._replace(tree=None)
        return action, Searched(plan, extras.explored, extras.gained)

    def slots_of(self, lanes: Lanes, step: common.Transition) -> tuple[Lanes, PyTree]:
        more = {"explored": step.extras.explored, "reward": step.reward / self.env.max_return}
        more, limit_ends_game = more | self.searched_example(step), self.config.limit_ends_game
        slots = common.make_slots(step, more, limit_ends_game=limit_ends_game)
        _, frames = inputs_of(lanes.frames, step.now.observation)
        slots.last["inputs"], _ = inputs_of(frames, step.after.observation)  # `store` takes these.
        return lanes._replace(frames=zero_where(slots.finished, frames)), (slots, {})

    def store(self, state: TrainState, slots: common.Slots) -> TrainState:
        # A truncated game ends on the network's value. One test serves all the moves.
        evaluate, last = functools.partial(self._value, state.shared.params), dict(slots.last)
        inputs = last.pop("inputs")
        values = jax.lax.cond(
            any_lane(slots.truncated),
            lambda: jax.lax.map(evaluate, inputs),
            lambda: jnp.zeros(slots.finished.shape),
        )
        last["value"] = jnp.where(last["sign"] == 0, 0, values)
        return super().store(state, slots._replace(last=last))

    def restart(self, state: TrainState, games: Games) -> TrainState:
        lanes, now = state.lanes, BatchedEnv(self.env).observe(state.lanes.games)
        value = self._value(state.shared.params, inputs_of(lanes.frames, now.observation)[0])
        replay = common.cut_short(lanes.replay, now, {"value": value})
        gained, frames = jax.tree.map(jnp.zeros_like, (lanes.gained, lanes.frames))
        return state._replace(lanes=Lanes(lanes.key, games, gained, replay, frames))

    def draw(self, state: TrainState, key: Array, batch: int) -> tuple[common.Examples, Draw]:
        """Draws sequences of positions with their targets; see `targets.unroll_targets`."""
        config, params = self.config.learn, state.shared.params
        draw_key, symmetry_key, search_key, moves_key = jax.random.split(key, 4)
        draw = state.lanes.replay.sample(draw_key, batch)
        slots = with_inputs(self.augment(symmetry_key, draw.items), self.config.network.frames)
        slots = stored.reanalyse(self.planner, params, search_key, slots, config)
        evaluate = functools.partial(self._value, params) if config.bootstrap == "network" else None
        values = stored.n_step_values(
            slots, config.unroll + 1, config.return_steps, self.config.discount, evaluate
        )
        examples = stored.unroll_targets(moves_key, slots, values)
        if self.network.chance is not None:
            examples = stored.with_action_values(examples, self.config.discount)
        return examples, draw

    def _value(self, params: Params, inputs: Observation) -> Array:
        return self.network.evaluate(params, inputs)[1]

    def agent(self, params: Params, simulations: int | None = None) -> Agent:
        env, config = self.env, self.config
        if simulations == 0:
            agent = network_agent(env, self.network.evaluate, params)
        else:
            search = config.play.without_noise(simulations)
            agent = learned_search_agent(env, self.network, params, search, config.discount)
        return stacking(agent, env, config.network.frames)

    def view_model(
        self, params: Params, depth: int | None, seed: int, opening_moves: int
    ) -> ModelView:
        if self.env.emulated:
            raise UserError(f"{self.env.name} is an emulator; view_model needs a game in JAX")
        depth = checked("depth", self.config.learn.unroll if depth is None else depth, Unroll)
        players = [self.agent(params)] * self.env.num_players
        start = Game.start(self.env, players, checked("seed", seed, Whole))
        episode = start.played_out(checked("opening_moves", opening_moves, Whole))
        return view_model(self.network, params, episode, depth, self.config)

    def working_bytes(self) -> int:
        def latent(key: Array) -> PyTree:
            return self.network.represent(self.new_params(key), blank_inputs(self.env, frames))

        config, learn, frames = self.config, self.config.learn, self.config.network.frames
        trees = max(config.self_play.lanes, math.prod(stored.reanalysed_shape(learn, learn.batch)))
        shapes = jax.eval_shape(latent, jax.random.key(0))
        tree = tree_bytes(self.env, config.search, shapes, config.network.chance_codes)
        slot = 4 * count_elements(stored.slot_spec(self.env, self.targets))
        return max(trees * tree, learn.batch * learn.sequence_slots * frames * slot)
