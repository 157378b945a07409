"""The outline of an algorithm that plays into a replay buffer, and learns from samples of it."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Generic, Protocol, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero.algorithms.base import Algorithm, Metrics, Phase, PhaseResult
from jaxzero.algorithms.collectives import device_count, require_divisible
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.common.learner import Learner, require_per_example
from jaxzero.algorithms.common.rollout import Lanes, Record, next_key, rollout
from jaxzero.algorithms.state import TrainState
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep


class Initialisable(Protocol):
    @property
    def init(self) -> Callable[..., Params]: ...


NetworkT = TypeVar("NetworkT", bound=Initialisable)
Loss = Callable[[NetworkT, Params, Examples], tuple[Array, Metrics]]
"""`(network, params, examples) -> (losses [B], metrics)`, where each metric is `[B]` too."""


@dataclasses.dataclass(frozen=True)
class ReplayAlgorithm(Algorithm, Generic[NetworkT]):
    """An iteration is `self_play`, which fills a replay buffer, and then `learn`.

    The config has the groups `self_play`, `learn` and `optimizer`.
    """

    env: Env
    config: Any
    network: NetworkT
    loss: Loss[NetworkT]
    optimizer: optax.GradientTransformation | None
    """The user's own optimiser, or `None` for the config's."""
    own_parts: tuple[str, ...] = dataclasses.field()

    def __post_init__(self) -> None:
        _ = self.learner  # Making it checks the optimiser.
        if "loss" in self.own_parts:
            self.check_loss()

    @abc.abstractmethod
    def new_params(self, key: Array) -> Params:
        """Returns the first weights."""

    @abc.abstractmethod
    def new_lanes(self, lanes: Lanes) -> PyTree:
        """Returns the state's `lanes`: the given new games, an empty replay buffer and the rest."""

    @abc.abstractmethod
    def choose(
        self, shared: PyTree, lanes: PyTree, now: TimeStep, key: Array
    ) -> tuple[Array, PyTree]:
        """Selects an action for each game, with exploration. Returns them and any extras."""

    @abc.abstractmethod
    def self_play(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Plays `self_play.moves` moves in every lane, and stores the positions."""

    @abc.abstractmethod
    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        """Returns whether enough is stored, over all devices, to learn from."""

    @abc.abstractmethod
    def update_once(
        self, state: TrainState, key: Array, batch: int, ready: Array, axis_name: str | None
    ) -> PhaseResult:
        """Draws `batch` examples on this device, and makes one update if it is `ready`."""

    @property
    def learner(self) -> Learner:
        """The learner that minimises the loss."""
        loss, config = functools.partial(self.loss, self.network), self.config
        return Learner(loss, config.optimizer, config.learn.average, self.optimizer)

    def new_shared(self, params: Params) -> PyTree:
        """Returns the state's `shared` for a run that starts from `params`."""
        return self.learner.init(params, self.config)

    def init(self, key: Array) -> TrainState:
        params = self.new_params(jax.random.split(key)[0])
        lanes = Lanes.start(self.env, key, self.config.self_play.lanes)
        return TrainState(self.new_shared(params), self.new_lanes(lanes))

    @property
    def phases(self) -> Mapping[str, Phase]:
        return {"self_play": self.self_play, "learn": self.learn}

    def play_moves(
        self,
        state: TrainState,
        record: Record,
        axis_name: str | None,
        *,
        observes_ends: bool = True,
    ) -> tuple[PyTree, PyTree, Metrics]:
        """Runs an iteration's `rollout`. Its moves are masked, so they are not checked again."""
        moves = self.config.self_play.moves
        return rollout(
            self.env,
            state.lanes,
            functools.partial(self.choose, state.shared),
            moves,
            axis_name,
            record=record,
            observes_ends=observes_ends,
            checks_moves=False,
        )

    def learn(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Makes `learn.updates` updates, or none until enough is stored, and moves the clock."""
        if not self.config.learn.updates:
            idle = {"updates": jnp.int32(0), "diverged": jnp.bool_(False)}
            return state.with_clock(state.shared.clock.tick()), idle
        lanes, key = next_key(state.lanes)
        update = functools.partial(
            self.update_once,
            batch=self.config.learn.batch // device_count(axis_name),
            ready=(ready := self.is_ready(state, axis_name)),
            axis_name=axis_name,
        )
        keys = jax.random.split(key, self.config.learn.updates)
        state, each = jax.lax.scan(update, state._replace(lanes=lanes), keys)
        shared, metrics = self.learner.finish(state.shared, each, ready)
        return state._replace(shared=shared), metrics

    def update(self, state: TrainState, axis_name: str | None = None) -> PhaseResult:
        """Makes a single update, for a caller that drives the algorithm step by step."""
        lanes, key = next_key(state.lanes)
        batch = self.config.learn.batch // device_count(axis_name)
        ready = self.is_ready(state, axis_name)
        return self.update_once(state._replace(lanes=lanes), key, batch, ready, axis_name)

    def update_metrics(self, state: TrainState, each: Metrics, learnt: Array) -> Metrics:
        """Returns an iteration's metrics from those of `update`, which count if `learnt` is set."""
        return self.learner.finish(state.shared, each, learnt)[1]

    def check_devices(self, count: int) -> None:
        config = self.config
        sizes = {"self_play.lanes": config.self_play.lanes, "learn.batch": config.learn.batch}
        require_divisible(sizes, count)

    def with_params(self, state: TrainState, params: Params) -> TrainState:
        return state._replace(shared=self.new_shared(params))

    def check_loss(self) -> Metrics:
        """Raises `UserError` unless the loss keeps the examples apart. Returns its metrics."""

        def loss_of_three(key: Array) -> Metrics:
            state = self.init(key)
            result = self.learner.loss(state.shared.params, self.sample(state, key, 3).items)
            return require_per_example(result, 3)[1]

        return jax.eval_shape(loss_of_three, jax.random.key(0))


def require_capacity(capacity: int, lanes: int, slots: int, what: str) -> None:
    """Refuses a replay buffer without `slots` slots in each lane, which must hold `what`."""
    if capacity < lanes * slots:
        fault = f"{capacity} is too small for {what} in each of {lanes} lanes"
        raise SettingError("replay.capacity", f"{fault}; make it at least {lanes * slots}")
