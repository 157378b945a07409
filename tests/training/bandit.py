"""A user's own algorithm that compiles in a moment, with all that the contract leaves open."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

import jaxzero as jz

QUICK = {"env": "tic-tac-toe", "iterations": 4, "progress": False}


@dataclasses.dataclass(frozen=True, kw_only=True)
class BanditConfig(jz.RunConfig):
    rate: float = 0.1
    noise: float = 1.0
    scale: float = 1.0
    """Only `init` reads this."""
    sharpness: float = 1.0
    """Only the agent reads this."""
    clip: float = 0.0
    """Python code branches on this."""
    size: int = 9
    evaluation: type(jz.RunConfig().evaluation) = jz.RunConfig().evaluation.replace(every=0)


class Shared(NamedTuple):
    """It has no clock, a typed key, weakly typed scalars and the same array twice."""

    params: dict
    target: dict
    key: jax.Array
    decay: float
    count: int
    trace: jax.Array


class Bandit(jz.Algorithm):
    """Moves a vector of preferences towards noisy ones. It plays no games; its lanes are keys."""

    config: BanditConfig

    def init(self, key):
        first, second, third = jax.random.split(key, 3)
        params = {
            "preferences": self.config.scale * jax.random.normal(first, (self.config.size,)),
            "offset": jax.random.normal(second, ()),
            "dropout": jax.random.key(7, impl="rbg"),
        }
        shared = Shared(params, params, second, 0.5, 0, jnp.ones(2, jnp.bfloat16))
        return jz.TrainState(shared, jax.random.split(third, 256))

    @property
    def phases(self):
        return {"learn": self.learn}

    def learn(self, state, axis_name):
        shared, config = state.shared, self.config
        keys = jax.vmap(jax.random.split)(state.lanes)
        noise = jax.vmap(lambda key: jax.random.normal(key, (config.size,)))(keys[:, 1]).mean(0)
        if axis_name is not None:
            noise = jax.lax.pmean(noise, axis_name)
        error = shared.params["preferences"] - 1 - config.noise * noise
        if config.clip:
            error = jnp.clip(error, -config.clip, config.clip)
        preferences = shared.params["preferences"] - config.rate * error
        shared = shared._replace(
            params=shared.params | {"preferences": preferences},
            key=jax.random.fold_in(shared.key, shared.count),
            count=shared.count + 1,
            trace=shared.trace * shared.decay * (1 - config.rate),  # It must stay bfloat16.
        )
        return jz.TrainState(shared, keys[:, 0]), {"loss": jnp.mean(error**2)}

    def agent(self, params, simulations=None):
        @jax.jit
        def act(params, carry, key, timestep):
            logits = self.config.sharpness * params["preferences"][:9]
            policy = jax.nn.softmax(jnp.where(timestep.legal, logits, -jnp.inf))
            return jz.Decision(policy.argmax(-1), policy, jnp.zeros(len(policy))), carry

        return jz.Agent(act, params)


def make(env: jz.Env, config: BanditConfig) -> jz.Algorithm:
    return Bandit(env, config)


def train(out, **options):
    return jz.train(make, out=out, **QUICK | options)


def resume(path, **options):
    return jz.resume(path, make, progress=False, **options)


def plain(tree):
    """Returns `tree` with each typed key as its data, which NumPy can compare."""

    def data(x):
        return jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x

    return jax.tree.map(data, tree)


def files_of(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != ".lock")
    return {file: file.read_bytes() for file in files}
