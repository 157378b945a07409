"""The `Algorithm` contract: a few pure functions over one explicit state."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.agents.base import Agent
from jaxzero.algorithms.config import RunConfig
from jaxzero.envs.base import Env


class Clock(NamedTuple):
    """Where a run stands in its budget. Schedules read `progress`, and nothing else."""

    progress: Array
    """float32 `[]`, from 0 to 1."""
    pace: Array
    """float32 `[]`: what an iteration adds. It is 0 where only the caller knows the time."""

    @classmethod
    def start(cls, config: RunConfig) -> "Clock":
        return cls(jnp.float32(0), jnp.float32(1 / config.iterations if config.iterations else 0))

    def tick(self) -> "Clock":
        return self._replace(progress=jnp.minimum(self.progress + self.pace, 1))


class TrainState(NamedTuple):
    """Everything that training changes, in the two parts that devices treat differently."""

    shared: Any
    """The same on every device: a named tuple with at least `params` and `clock`."""
    lanes: Any
    """Divided among the devices. Each leaf is `[lanes, ...]`."""

    def with_progress(self, progress: float | Array) -> "TrainState":
        """The state with its schedules moved to `progress`, from 0 to 1."""
        clock = self.shared.clock
        clock = clock._replace(progress=jnp.full_like(clock.progress, progress))
        return self._replace(shared=self.shared._replace(clock=clock))


Metrics = dict[str, Any]
"""Scalars and `Tally`s, the same on every device.

An iteration's include how many `env_steps` and `updates` it made, and the flag `diverged`.
"""

Phase = Callable[[TrainState, str | None], tuple[TrainState, Metrics]]


class Algorithm(abc.ABC):
    """What the run loop needs. `axis_name` names the devices' axis under `pmap` or `shard_map`."""

    name: str
    env: Env
    config: RunConfig
    own_parts: tuple[str, ...]
    """Which parts are the user's own code, which a stored config cannot rebuild."""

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

    @abc.abstractmethod
    def check_devices(self, count: int) -> None:
        """Raises `UserError` unless the work divides among `count` devices."""

    def step(self, state: TrainState, axis_name: str | None = None) -> tuple[TrainState, Metrics]:
        """One iteration: every phase in turn."""
        metrics: Metrics = {}
        for phase in self.phases.values():
            state, new_metrics = phase(state, axis_name)
            metrics |= new_metrics
        return state, metrics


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
