"""The `Algorithm` contract: a few pure functions over one explicit state."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.agents.base import Agent
from jaxzero.algorithms.collectives import require_divisible
from jaxzero.algorithms.config import RunConfig
from jaxzero.envs.base import Env
from jaxzero.envs.batched import Games, TimeStep
from jaxzero.errors import UserError
from jaxzero.games.registry import is_built_in
from jaxzero.replay.ring import Sample
from jaxzero.viz.model import ModelView


class Clock(NamedTuple):
    """Where a run stands in its budget. Schedules read `progress`, and nothing else."""

    progress: Array
    """float32 `[]`, from 0 to 1."""
    left: Array
    """int32 `[]`: iterations to go. Progress is derived, since a float32 sum of steps stalls."""
    budget: Array
    """int32 `[]`: in iterations. It is 0 where only the caller knows the time."""

    @classmethod
    def start(cls, config: RunConfig) -> "Clock":
        budget = config.iterations or 0
        return cls(jnp.float32(0), jnp.int32(budget), jnp.int32(budget))

    @classmethod
    def stopped(cls, progress: Any) -> "Clock":
        return cls(progress, (0 * progress).astype("int32"), (0 * progress).astype("int32"))

    def tick(self) -> "Clock":
        left = jnp.maximum(self.left - 1, 0)
        progress = jnp.where(self.budget > 0, (self.budget - left) / self.budget, self.progress)
        return Clock(progress, left, self.budget)


class TrainState(NamedTuple):
    """Everything that training changes, in the two parts that devices treat differently."""

    shared: Any
    """The same on every device: a named tuple with at least `params` and `clock`."""
    lanes: Any
    """Divided among the devices. Each leaf is `[lanes, ...]`."""

    def with_progress(self, progress: float | Array) -> "TrainState":
        """The state with its schedules set to `progress`, from 0 to 1, where they then stay."""
        clock = Clock.stopped(jnp.full_like(self.shared.clock.progress, progress))
        return self._replace(shared=self.shared._replace(clock=clock))


Metrics = dict[str, Any]
"""Scalars and `Tally`s, the same on every device.

An iteration's include how many `env_steps` and `updates` it made, and the flag `diverged`; an
algorithm that walks trees adds their `nodes`. NaN stands for a figure that this iteration does not
have.
"""

Phase = Callable[[TrainState, str | None], tuple[TrainState, Metrics]]


def merge_metrics(earlier: Metrics, later: Metrics) -> Metrics:
    """The metrics of two phases. The iteration has diverged if either has."""
    if "diverged" in earlier and "diverged" in later:
        later = later | {"diverged": earlier["diverged"] | later["diverged"]}
    return earlier | later


class Algorithm(abc.ABC):
    """What the run loop needs. `axis_name` names the devices' axis under `pmap` or `shard_map`."""

    name: str
    env: Env
    config: RunConfig
    own_parts: tuple[str, ...]
    """Which parts are the user's own code, which a stored config cannot rebuild."""
    agent_settings: ClassVar[tuple[str, ...]] = "env", "network", "play", "discount"
    """All that its agents read, so that runs which differ in the rest can share a compiled one."""

    @abc.abstractmethod
    def init(self, key: Array) -> TrainState:
        """The state of a new run."""

    @property
    @abc.abstractmethod
    def phases(self) -> Mapping[str, Phase]:
        """The parts of an iteration, in order."""

    @abc.abstractmethod
    def agent(self, params: Any, simulations: int | None = None) -> Agent:
        """The player for `state.shared.params`, at its best and with no noise."""

    def check_devices(self, count: int) -> None:
        """Raises `UserError` unless the work divides among `count` devices."""
        config: Any = self.config
        sizes = {"self_play.lanes": config.self_play.lanes, "learn.batch": config.learn.batch}
        require_divisible(sizes, count)

    @abc.abstractmethod
    def working_bytes(self) -> int:
        """About how much memory the phases need beside the state, over all devices."""

    @abc.abstractmethod
    def with_params(self, state: TrainState, params: Any) -> TrainState:
        """A new run's `state`, starting from other weights."""

    @abc.abstractmethod
    def sample(self, state: TrainState, key: Array, batch: int) -> Sample:
        """Stored examples, as learning draws them."""

    @abc.abstractmethod
    def examples(self, state: TrainState) -> dict[str, np.ndarray]:
        """The stored examples of finished games, each array `[count, ...]`."""

    @abc.abstractmethod
    def with_examples(self, state: TrainState, examples: Mapping[str, np.ndarray]) -> TrainState:
        """A new run's `state`, with `examples` stored; or `UserError` if they do not fit."""

    def view_model(
        self, params: Any, depth: int | None, seed: int, opening_moves: int
    ) -> ModelView:
        raise UserError(f"{self.name} learns no model to view; open a MuZero run")

    def check_metrics(self, metrics: Metrics) -> None:  # noqa: B027
        """Raises `SettingError` if an iteration's `metrics`, on the host, show a fault."""

    def step(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        """One iteration: every phase in turn.

        Schedules move only with a budget in iterations; otherwise, use `state.with_progress`.
        """
        metrics: Metrics = {}
        for phase in self.phases.values():
            state, new_metrics = phase(state, axis_name)
            metrics = merge_metrics(metrics, new_metrics)
        return state, metrics


class Stepwise(Algorithm):
    """An algorithm that can also be driven a move at a time, as an emulator needs.

    Its config has `self_play.lanes`, `self_play.moves` and `learn.updates`. All that passes in and
    out beside the state is `[lanes, ...]`, but for metrics.
    """

    @abc.abstractmethod
    def restart(self, state: TrainState, games: Games) -> TrainState:
        """`state` at the start of new `games`, with those in progress ended as by a limit."""

    @abc.abstractmethod
    def act(self, state: TrainState) -> tuple[TrainState, Any]:
        """Also a choice, whose `action` is the move for each lane."""

    @abc.abstractmethod
    def record(
        self, state: TrainState, choice: Any, games: Games, after: TimeStep
    ) -> tuple[TrainState, Any]:
        """Stores what `choice` led to, as `BatchedEnv.step` gives it. Also a note of that."""

    @abc.abstractmethod
    def is_ready(self, state: TrainState, axis_name: str | None = None) -> Array:
        """Whether enough is stored to learn from."""

    @abc.abstractmethod
    def update(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        """One update."""

    @abc.abstractmethod
    def play_metrics(
        self, state: TrainState, recorded: Any, axis_name: str | None = None
    ) -> Metrics:
        """An iteration's, from the notes of `record`, stacked."""

    @abc.abstractmethod
    def update_metrics(self, state: TrainState, each: Metrics, learnt: Array) -> Metrics:
        """An iteration's, from those of `update`, stacked, which count only if it `learnt`."""


def names_of_own(env: Env, **parts: object) -> tuple[str, ...]:
    """An algorithm's `own_parts`: the game, unless it is built in, and those `parts` given."""
    given = {"env": not is_built_in(env)} | parts
    return tuple(name for name, part in given.items() if part)


def split(state: TrainState, devices: int) -> TrainState:
    """`state` with a leading axis of `devices`, for `pmap`: `shared` copied, `lanes` divided."""
    lanes = len(jax.tree.leaves(state.lanes)[0])
    if lanes % devices:
        raise ValueError(f"{lanes} lanes do not divide among {devices} devices")
    return TrainState(
        jax.tree.map(lambda x: jnp.broadcast_to(x, (devices, *x.shape)), state.shared),
        jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), state.lanes),
    )


def merge(state: TrainState) -> TrainState:
    """The inverse of `split`."""
    return TrainState(
        jax.tree.map(lambda x: x[0], state.shared),
        jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), state.lanes),
    )
