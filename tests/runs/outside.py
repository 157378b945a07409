"""A user's file with a tiny algorithm, which the tests copy into a folder of their own."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

import jaxzero as jz
from jaxzero.algorithms.state import Clock
from tests.support import TINY

Path("imported").touch()


@dataclasses.dataclass(frozen=True)
class Noise(jz.Config):
    scale: float = 0.1
    """The deviation of the noise."""
    limit: float | None = 5.0


@dataclasses.dataclass(frozen=True)
class DriftConfig(jz.RunConfig):
    rate: float = 1.0
    """How far each iteration moves the preferences."""
    lanes: int = 4
    sign: Literal[1, -1] = 1
    sizes: tuple[int, ...] = (1, 2)
    noise: Noise = Noise()


class Shared(NamedTuple):
    params: dict
    clock: Clock


class Drift(jz.Algorithm):
    """It comes to prefer the last legal action, or with a negative rate the first."""

    config: DriftConfig

    def init(self, key):
        lanes = jax.random.normal(key, (self.config.lanes,))
        params = {"liking": jnp.zeros(self.env.num_actions)}
        return jz.TrainState(Shared(params, Clock.start(self.config)), lanes)

    @property
    def phases(self):
        return {"drift": self.drift}

    def drift(self, state, axis_name):
        step = self.config.rate * self.config.sign * jnp.arange(self.env.num_actions)
        shared = state.shared._replace(params={"liking": state.shared.params["liking"] + step})
        lanes = state.lanes + self.config.noise.scale * jnp.sin(state.lanes)
        metrics = {"loss": step.sum(), "env_steps": jnp.int32(10), "updates": jnp.int32(3)}
        return jz.TrainState(shared, lanes), metrics | {"diverged": ~jnp.isfinite(step.sum())}

    def agent(self, params, simulations=None):
        def act(params, carry, key, timestep):
            policy = jax.nn.softmax(jnp.where(timestep.legal, params["liking"], -jnp.inf))
            return jz.Decision(policy.argmax(axis=1), policy, policy[:, 0]), carry

        return jz.Agent(jax.jit(act), params)


class Other(Drift):
    pass


class Tiles(type(jz.make_env("tic-tac-toe"))):
    name = "tiles"


DEFAULTS = DriftConfig(iterations=2, rate=2.0).replace(evaluation={"every": 0})
SMALL = jz.AlphaZeroConfig(iterations=1).replace(**TINY, evaluation={"every": 0})


def make(env: jz.Env, config: DriftConfig | None = DEFAULTS) -> jz.Algorithm:
    return Drift(env, config)


def fixed(env):
    return Drift(env, DEFAULTS.replace(rate=-3.0))


def own_loss(env, config=SMALL):
    return jz.alphazero(env, config, loss=jz.policy_value_loss)
