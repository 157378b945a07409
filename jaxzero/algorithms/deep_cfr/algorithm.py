"""Deep CFR as pure functions: `traverse`, `advantage` and `strategy`."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import mask_logits
from jaxzero._utils.memory import size_in_bytes
from jaxzero.agents.base import Agent, Decision, choose_among, memoryless
from jaxzero.algorithms.base import Algorithm, Clock, Metrics, Phase, TrainState
from jaxzero.algorithms.collectives import device_count, require_divisible, total
from jaxzero.algorithms.common.acting import Standing, fault_metrics, lane_keys, with_next_key
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.common.learning import diverged
from jaxzero.algorithms.deep_cfr.config import DeepCFRConfig
from jaxzero.algorithms.deep_cfr.external import sample_externally
from jaxzero.algorithms.deep_cfr.fitting import Fit, Learner
from jaxzero.algorithms.deep_cfr.outcome import sample_outcomes
from jaxzero.algorithms.deep_cfr.regrets import current_policy, regret_examples, strategy_examples
from jaxzero.algorithms.deep_cfr.visits import Advice, Visits
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, observation_spec, state_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.games.registry import may_have_faults
from jaxzero.replay.reservoir import Reservoir
from jaxzero.replay.ring import Sample

LAST_TURN = 2**30


class Shared(NamedTuple):
    """The dicts here and in `Lanes` have `advantage`, and `strategy` if that makes any updates."""

    params: dict[str, Any]
    optimizers: dict[str, Any]
    clock: Clock
    turn: Array
    """int32 `[]`: iterations so far. Past `LAST_TURN` it only tells odd from even."""
    key: Array
    """For restarted weights."""


class Lanes(NamedTuple):
    """A lane for each of the config's `shards`."""

    key: Array
    """uint32 `[lanes, 2]`."""
    reservoirs: dict[str, Reservoir]


@dataclasses.dataclass(frozen=True, eq=False)
class DeepCFR(Algorithm):
    """Made by `build.deep_cfr`. With a network for each seat, the players traverse in turn."""

    env: Env
    config: DeepCFRConfig
    learners: Mapping[str, Learner]
    own_parts: tuple[str, ...] = ()
    name: str = "deep-cfr"
    agent_settings = "env", "play", "regrets", "advantage", "strategy"
    rate_metrics = {"nodes": "traverse"}  # noqa: RUF012

    def init(self, key: Array) -> TrainState:
        shared_key, lanes_key, *keys = jax.random.split(key, 4)
        lanes, learners = self.config.shards, self.learners.items()
        params = {kind: each.init(keys[index]) for index, (kind, each) in enumerate(learners)}
        shared = self._shared(params, jax.random.key_data(shared_key))
        found = jax.eval_shape(lambda: self._examples(shared, self._visits(shared, key, None)[0]))
        one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), found)
        reservoirs = {
            kind: Reservoir.empty(one[kind], lanes, 2, each.config.capacity // lanes)
            for kind, each in learners
        }
        return TrainState(shared, Lanes(lane_keys(lanes_key, lanes), reservoirs))

    def _shared(self, params: dict[str, Any], key: Array) -> Shared:
        optimizers = {k: jax.vmap(x.optimizer.init)(params[k]) for k, x in self.learners.items()}
        return Shared(params, optimizers, Clock.start(self.config), jnp.int32(0), key)

    @property
    def phases(self) -> Mapping[str, Phase]:
        return {"traverse": self.traverse, "advantage": self.advantage, "strategy": self.strategy}

    def advice(self, params: Any, now: TimeStep) -> Advice:
        regrets, value = self.learners["advantage"].outputs(params["advantage"], now)
        return Advice(regrets, current_policy(self.config.regrets, regrets, now.legal), value)

    def traverse(
        self, state: TrainState, axis_name: str | None = None
    ) -> tuple[TrainState, Metrics]:
        """Makes `traversal.count` traversals, and offers what they find to the reservoirs."""
        state, key = with_next_key(state)
        visits_key, *add_keys = jax.random.split(key, 3)
        visits, metrics = self._visits(state.shared, visits_key, axis_name)
        if may_have_faults(self.env):
            metrics |= fault_metrics(visits.fault, axis_name)
        examples, reservoirs = self._examples(state.shared, visits), dict(state.lanes.reservoirs)
        if self.config.regrets.discounted:
            reservoirs["advantage"] = reservoirs["advantage"].cleared()
        keep = {"advantage": visits.teaches_regrets, "strategy": visits.teaches_strategy}
        for index, kind in enumerate(self.learners):
            offered = examples[kind], visits.player, keep[kind]
            reservoirs[kind] = reservoirs[kind].add(add_keys[index], *offered)
        return state._replace(lanes=Lanes(state.lanes.key, reservoirs)), metrics

    def _visits(self, shared: Shared, key: Array, axis_name: str | None) -> tuple[Visits, Metrics]:
        config, devices = self.config.traversal, device_count(axis_name)
        count, scale = config.count // devices, self.config.regrets.reward_scale
        together = not self.config.advantage.per_seat
        traversers = (shared.turn + together * jnp.arange(count)) % 2
        start = self.env, functools.partial(self.advice, shared.params), key, traversers
        if config.sampling == "external":
            room, width = count * config.nodes, config.frontier // devices
            visits, nodes = sample_externally(*start, width=width, room=room, scale=scale)
            counts = {"env_steps": nodes - count, "overflow": jnp.maximum(nodes - room, 0)}
            return visits, total(counts | {"nodes": nodes}, axis_name)
        visits, (state, moves), returns = sample_outcomes(*start, config, scale)
        ended = Standing(moves, returns, state.finished, ~state.terminated).metrics(axis_name)
        figures = jax.vmap(self.env.statistics)(state).items()
        means = {f"game/{name}": each.mean() / devices for name, each in figures}
        counts = {"env_steps": moves.sum(), "nodes": moves.sum() + count}
        return visits, ended | total(counts | means, axis_name)

    def _examples(self, shared: Shared, visits: Visits) -> dict[str, Examples]:
        earlier = jnp.float32(shared.turn // self.config.advantage.seats)
        found = {
            "advantage": regret_examples(self.config.regrets, visits, earlier),
            "strategy": strategy_examples(visits),
        }
        for kind, each in self.learners.items():
            found[kind]["weight"] = visits.weight * (earlier + 1) ** each.config.weight_power
        return found

    def advantage(
        self, state: TrainState, axis_name: str | None = None
    ) -> tuple[TrainState, Metrics]:
        """Fits the traverser's regrets."""
        return self._fitted(state, "advantage", state.shared.turn % 2, axis_name)

    def strategy(
        self, state: TrainState, axis_name: str | None = None
    ) -> tuple[TrainState, Metrics]:
        """Fits the average policy, of the player who did not traverse, and moves the clock."""
        metrics: Metrics = {}
        if "strategy" in self.learners:
            state, means = self._fitted(state, "strategy", 1 - state.shared.turn % 2, axis_name)
            metrics = {"diverged": means.pop("diverged")}
            metrics |= {f"strategy_{name}": mean for name, mean in means.items()}
        shared = state.shared
        turn = jnp.where(shared.turn < LAST_TURN, shared.turn + 1, shared.turn ^ 1)
        metrics["updates"] = jnp.int32(sum(each.config.updates for each in self.learners.values()))
        shared = shared._replace(clock=shared.clock.tick(), turn=turn)
        return TrainState(shared, state.lanes), metrics

    def check_metrics(self, metrics: Metrics) -> None:
        if metrics.get("overflow") and not metrics["diverged"]:
            raise SettingError(
                "traversal.nodes",
                f"the traversals had no room for {metrics['overflow']:,} positions or more; raise "
                "it and resume, or for a long game train with --traversal.sampling outcome",
            )

    def _fitted(
        self, state: TrainState, kind: str, player: Array, axis_name: str | None
    ) -> tuple[TrainState, Metrics]:
        state, key = with_next_key(state)
        shared, lanes = state
        shared_key, restart_key = jax.random.split(shared.key)
        fit, each = self.learners[kind].fitted(
            Fit(shared.params[kind], shared.optimizers[kind]),
            lanes.reservoirs[kind],
            player,
            (restart_key, key),
            shared.clock.progress,
            axis_name,
        )
        shared = shared._replace(
            params=shared.params | {kind: fit.params},
            optimizers=shared.optimizers | {kind: fit.optimizer},
            key=shared_key,
        )
        means = jax.tree.map(jnp.mean, each)
        return TrainState(shared, lanes), means | {"diverged": diverged(each, fit.params)}

    def agent(self, params: Any, simulations: int | None = None) -> Agent:
        """It plays at random by its policy, and has no search for `simulations` to change."""

        def decide(params: Any, key: Array, now: TimeStep) -> Decision:
            _, policy, value = self.advice(params, now)
            if self.config.play.policy == "average":
                logits, _ = self.learners["strategy"].outputs(params["strategy"], now)
                policy = jax.nn.softmax(mask_logits(logits, now.legal))
            return choose_among(key, policy, value / self.config.regrets.reward_scale)

        return memoryless(decide, params)._replace(mixes=True)

    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """From both players' advantage reservoirs."""
        reservoir = state.lanes.reservoirs["advantage"]
        return reservoir.read(reservoir.places(key, batch, None))

    def examples(self, state: TrainState) -> dict[str, np.ndarray]:
        reservoir = jax.device_get(state.lanes.reservoirs["advantage"])
        held = np.arange(reservoir.rows.shape[2]) < np.asarray(reservoir.size)[..., None]
        items = jax.device_get(jax.jit(reservoir.layout.unpack)(reservoir.rows[held]))
        return items | {"player": np.nonzero(held)[1].astype(np.int8)}

    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        raise UserError("a regret holds only for the policies that it came from; give none")

    def with_params(self, state: TrainState, params: Any) -> TrainState:
        return state._replace(shared=self._shared(params, state.shared.key))

    def check_devices(self, count: int) -> None:
        traversal = self.config.traversal
        sizes = {f"{kind}.batch": each.config.batch for kind, each in self.learners.items()}
        sizes |= {"traversal.count": traversal.count, "traversal.frontier": traversal.frontier}
        require_divisible(sizes | {"shards": self.config.shards}, count)

    def working_bytes(self) -> int:
        env, traversal = self.env, self.config.traversal
        each = traversal.nodes if traversal.sampling == "external" else env.max_moves
        position = size_in_bytes((state_spec(env), observation_spec(env))) + 16 * env.num_actions
        draws = max(each.config.updates * each.config.batch for each in self.learners.values())
        frontier = traversal.frontier if traversal.sampling == "external" else 0
        return max(2 * (traversal.count * each + frontier) * position, 12 * draws)
