"""Deep CFR: traversals that estimate regrets, and networks fitted to reservoirs of them."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.masks import highest, mask_logits
from jaxzero._utils.memory import size_in_bytes
from jaxzero._utils.trees import select
from jaxzero.agents.base import Agent, Decision, choose_among, memoryless_agent
from jaxzero.algorithms import common
from jaxzero.algorithms.base import Algorithm, Metrics, Phase, PhaseResult
from jaxzero.algorithms.deep_cfr import regrets
from jaxzero.algorithms.deep_cfr.config import DeepCFRConfig, FitConfig
from jaxzero.algorithms.deep_cfr.external import sample_externally
from jaxzero.algorithms.deep_cfr.outcome import sample_outcomes
from jaxzero.algorithms.state import Clock, TrainState
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, blank_observations, observation_spec, state_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.games.registry import may_have_faults
from jaxzero.networks.base import Network
from jaxzero.replay.reservoir import Reservoir
from jaxzero.replay.ring import Sample

LAST_TURN = 2**30


class Shared(NamedTuple):
    """Each dict has the key `advantage`, and `strategy` if that network makes any updates.

    The weights and optimiser states lead with an axis of seats: 2, or 1 if they share a network.
    """

    params: dict[str, Params]
    optimizers: dict[str, PyTree]
    clock: Clock
    turn: Array
    """The iterations so far, int32 `[]`. Past `LAST_TURN` it only tells odd from even."""
    key: Array
    """The random key for restarted weights, which all devices must share."""


class Lanes(NamedTuple):
    """A lane for each of the config's `shards`, with a key and a part of each reservoir."""

    key: Array
    reservoirs: dict[str, Reservoir]


class Model(NamedTuple):
    """The advantage network or the strategy network, with how it learns."""

    config: FitConfig
    network: Network
    learner: common.Learner

    def outputs(self, params: Params, now: TimeStep) -> tuple[Array, Array]:
        """Returns outputs `[B, A]` and values `[B]` from the network of the player to move."""
        seats = [
            self.network.apply(_of_seat(params, seat), now.observation)[:2]
            for seat in range(self.config.seats)
        ]
        return select(now.player == 0, *seats) if self.config.per_seat else seats[0]


@dataclasses.dataclass(frozen=True)
class DeepCFR(Algorithm):
    """The algorithm that `deep_cfr` makes. With a network per seat, players traverse in turn."""

    env: Env
    config: DeepCFRConfig
    models: Mapping[str, Model]
    own_parts: tuple[str, ...]
    name = "deep-cfr"
    agent_settings = "env", "play", "regrets", "advantage", "strategy"
    rate_metrics = {"nodes": "traverse"}  # noqa: RUF012

    def init(self, key: Array) -> TrainState:
        shared_key, lanes_key, *keys = jax.random.split(key, 4)
        lanes, params, reservoirs = self.config.shards, {}, {}
        for (kind, model), own_key in zip(self.models.items(), keys, strict=False):
            new_params = jax.vmap(functools.partial(self.new_params, kind))
            params[kind] = new_params(jax.random.split(own_key, model.config.seats))
        shared = self._new_shared(params, jax.random.key_data(shared_key))
        found = jax.eval_shape(lambda: self._examples(shared, self._visits(shared, key, None)[0]))
        for kind, model in self.models.items():
            one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), found[kind])
            reservoirs[kind] = Reservoir.empty(one, lanes, 2, model.config.capacity // lanes)
        return TrainState(shared, Lanes(common.lane_keys(lanes_key, lanes), reservoirs))

    def new_params(self, kind: str, key: Array) -> Params:
        """Returns new weights for one seat of the network `kind`."""
        return self.models[kind].network.init(key, blank_observations(self.env))

    def _new_shared(self, params: dict[str, Params], key: Array) -> Shared:
        def optimizer(kind: str) -> PyTree:
            start = functools.partial(self.models[kind].learner.init, config=self.config)
            return jax.vmap(start)(params[kind]).optimizer

        optimizers = {kind: optimizer(kind) for kind in self.models}
        return Shared(params, optimizers, Clock.start(self.config), jnp.int32(0), key)

    @property
    def phases(self) -> Mapping[str, Phase]:
        return {"traverse": self.traverse, "advantage": self.advantage, "strategy": self.strategy}

    def advice(self, params: Params, now: TimeStep) -> regrets.Advice:
        """Returns the regrets, the current policy and the value of the player to move."""
        found, value = self.models["advantage"].outputs(params["advantage"], now)
        policy = regrets.current_policy(self.config.regrets, found, now.legal)
        return regrets.Advice(found, policy, value)

    def traverse(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Makes `traversal.count` traversals, and offers what they find to the reservoirs."""
        lanes, key = common.next_key(state.lanes)
        visits_key, *add_keys = jax.random.split(key, 3)
        visits, metrics = self._visits(state.shared, visits_key, axis_name)
        if may_have_faults(self.env):
            metrics |= common.fault_metrics(visits.fault, axis_name)
        examples, reservoirs = self._examples(state.shared, visits), dict(lanes.reservoirs)
        if self.config.regrets.discounted:
            reservoirs["advantage"] = reservoirs["advantage"].cleared()
        keep = {"advantage": visits.teaches_regrets, "strategy": visits.teaches_strategy}
        for kind, key in zip(self.models, add_keys, strict=False):
            reservoirs[kind] = reservoirs[kind].add(key, examples[kind], visits.player, keep[kind])
        return state._replace(lanes=Lanes(lanes.key, reservoirs)), metrics

    def _visits(
        self, shared: Shared, key: Array, axis_name: str | None
    ) -> tuple[regrets.Visits, Metrics]:
        env, config, devices = self.env, self.config.traversal, common.device_count(axis_name)
        count, scale = config.count // devices, self.config.regrets.reward_scale
        # With one network for both seats, the players take turns within the iteration.
        offsets = jnp.zeros(count, int) if self.config.advantage.per_seat else jnp.arange(count)
        traversers = (shared.turn + offsets) % 2
        guide = functools.partial(self.advice, shared.params)
        if config.sampling == "external":
            room, width = count * config.nodes, config.frontier // devices
            visits, nodes = sample_externally(
                env, guide, key, traversers, width=width, room=room, scale=scale
            )
            counts = {"env_steps": nodes - count, "overflow": jnp.maximum(nodes - room, 0)}
            return visits, common.sum_over_devices(counts | {"nodes": nodes}, axis_name)
        visits, games, returns = sample_outcomes(env, guide, key, traversers, config, scale)
        state, moves = games
        ended = common.EpisodeStats(moves, returns, state.finished, ~state.terminated)
        figures = jax.vmap(env.statistics)(state).items()
        sums = {f"game/{name}": each.mean() / devices for name, each in figures}
        sums |= {"env_steps": moves.sum(), "nodes": moves.sum() + count}
        return visits, ended.metrics(axis_name) | common.sum_over_devices(sums, axis_name)

    def _examples(self, shared: Shared, visits: regrets.Visits) -> dict[str, common.Examples]:
        earlier = jnp.float32(shared.turn // self.config.advantage.seats)
        found = {
            "advantage": regrets.regret_examples(self.config.regrets, visits, earlier),
            "strategy": regrets.strategy_examples(visits),
        }
        for kind, model in self.models.items():
            found[kind]["weight"] = visits.weight * (earlier + 1) ** model.config.weight_power
        return found

    def advantage(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Fits the advantage network of the player who has just traversed."""
        return self._fit(state, "advantage", state.shared.turn % 2, axis_name)

    def strategy(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Fits the average policy of the player who did not traverse, and moves the clock."""
        metrics: Metrics = {}
        if "strategy" in self.models:
            state, means = self._fit(state, "strategy", 1 - state.shared.turn % 2, axis_name)
            metrics = {name: means.pop(name) for name in ("diverged", "updates")}
            metrics |= {f"strategy_{name}": mean for name, mean in means.items()}
        shared = state.shared
        turn = jnp.where(shared.turn < LAST_TURN, shared.turn + 1, shared.turn ^ 1)
        return state._replace(shared=shared._replace(clock=shared.clock.tick(), turn=turn)), metrics

    def _fit(
        self, state: TrainState, kind: str, player: Array, axis_name: str | None
    ) -> PhaseResult:
        """Makes an iteration's updates of the network `kind` of `player`, from its reservoir."""
        (config, _, learner), shared = self.models[kind], state.shared
        lanes, key = common.next_key(state.lanes)
        shared_key, restart_key = jax.random.split(shared.key)
        seat, size = player % config.seats, config.batch // common.device_count(axis_name)
        params, optimizer = _of_seat(both := (shared.params[kind], shared.optimizers[kind]), seat)
        if config.restart:
            params, _, optimizer, _ = learner.init(self.new_params(kind, restart_key), self.config)

        def update(fit: common.LearnerState, inputs: PyTree) -> tuple[common.LearnerState, Metrics]:
            places, rate, key = inputs
            batch, valid = lanes.reservoirs[kind].read(places)
            weights = jnp.where(valid, batch["weight"], 0)
            fit, measured = learner.update(fit, batch, key, axis_name, weights=weights, rate=rate)
            return fit, measured.metrics

        group = player if config.per_seat else None
        places = lanes.reservoirs[kind].places(key, config.updates * size, group)
        places = jax.tree.map(lambda x: x.reshape(config.updates, size), places)
        rates = jnp.linspace(1, 0 if config.anneal else 1, config.updates, endpoint=False)
        start = common.LearnerState(params, None, optimizer, shared.clock)
        inputs = places, rates, jax.random.split(key, config.updates)
        fit, metrics = learner.finish(*jax.lax.scan(update, start, inputs))
        del metrics["learning_rate_share"]  # The two networks each have their own.
        both = jax.tree.map(lambda x, new: x.at[seat].set(new), both, (fit.params, fit.optimizer))
        params, optimizers = shared.params | {kind: both[0]}, shared.optimizers | {kind: both[1]}
        shared = shared._replace(params=params, optimizers=optimizers, key=shared_key)
        return TrainState(shared, lanes), metrics

    def agent(self, params: Params, simulations: int | None = None) -> Agent:
        """Makes the agent that plays its policy. It has no search for `simulations`."""
        greedy = self.config.play.greedy

        def decide(params: Params, key: Array, now: TimeStep) -> Decision:
            _, policy, value = self.advice(params, now)
            if self.config.play.policy == "average":
                logits, _ = self.models["strategy"].outputs(params["strategy"], now)
                policy = jax.nn.softmax(mask_logits(logits, now.legal))
            if greedy:
                policy = highest(policy)
            return choose_among(key, policy, value / self.config.regrets.reward_scale)

        return memoryless_agent(decide, params)._replace(mixes=not greedy)

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """Draws examples from the advantage reservoirs of both players."""
        reservoir = state.lanes.reservoirs["advantage"]
        return reservoir.read(reservoir.places(key, batch, None))

    def examples(self, state: TrainState) -> common.Examples:
        reservoir = jax.device_get(state.lanes.reservoirs["advantage"])
        held = np.arange(reservoir.rows.shape[2]) < np.asarray(reservoir.size)[..., None]
        items = jax.device_get(jax.jit(reservoir.layout.unpack)(reservoir.rows[held]))
        return common.flat_examples(items) | {"player": np.nonzero(held)[1].astype(np.int8)}

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        raise UserError("a regret holds only for the policies that it came from; give none")

    def with_params(self, state: TrainState, params: Params) -> TrainState:
        return state._replace(shared=self._new_shared(params, state.shared.key))

    def check_metrics(self, metrics: Metrics) -> None:
        if metrics.get("overflow") and not metrics["diverged"]:
            raise SettingError(
                "traversal.nodes",
                f"the traversals had no room for {metrics['overflow']:,} positions or more; raise "
                "it and resume, or for a long game train with --traversal.sampling outcome",
            )

    def check_devices(self, count: int) -> None:
        traversal = self.config.traversal
        sizes = {f"{kind}.batch": model.config.batch for kind, model in self.models.items()}
        sizes |= {"traversal.count": traversal.count, "traversal.frontier": traversal.frontier}
        common.require_divisible(sizes | {"shards": self.config.shards}, count)

    def working_bytes(self) -> int:
        env, traversal = self.env, self.config.traversal
        each = traversal.nodes if traversal.sampling == "external" else env.max_moves
        position = size_in_bytes((state_spec(env), observation_spec(env))) + 16 * env.num_actions
        draws = max(model.config.updates * model.config.batch for model in self.models.values())
        frontier = traversal.frontier if traversal.sampling == "external" else 0
        return max(2 * (traversal.count * each + frontier) * position, 12 * draws)


def _of_seat(tree: PyTree, seat: Array | int) -> PyTree:
    return jax.tree.map(lambda x: x[seat], tree)
