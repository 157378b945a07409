"""The built-in world model.

Its latent is a torso's `Features`. Where the actions are the board's parts, it keeps a vector for
each, so that the dynamics can read the one played, with weights that all of them share.
"""

import dataclasses
from typing import Annotated

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero.algorithms.common.networks import make_torso
from jaxzero.config.base import Bounds, Count
from jaxzero.envs.base import Env
from jaxzero.networks.base import Network
from jaxzero.networks.config import Layers, NetworkConfig, SomeLayers
from jaxzero.networks.heads import action_head, action_parts, head
from jaxzero.networks.torsos import INITIALISER, Features, add_shared, cast, dense, normalise
from jaxzero.networks.world_model import SIGNS, WorldModel

Bins = Annotated[int, Bounds(2, 2001, "a whole number from 2 to 2001")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorldModelConfig(NetworkConfig):
    """The model's size. The torso is the representation network, and the others have its width."""

    blocks: Layers = 1
    """Residual blocks in the torso, of two layers each."""
    latent: Count = 64
    """The size of a latent state."""
    part_latent: Count = 16
    """Further latent units for each column, peg or cell, where those are the actions."""
    dynamics_blocks: SomeLayers = 1
    """Residual blocks in the dynamics, of two layers each."""
    bins: Bins = 21
    """Bins in the categorical distribution of a reward or value, over -max_return to max_return."""


class Representation(nn.Module):
    """MuZero's h: from an observation to a latent state."""

    torso: nn.Module
    num_actions: int
    config: WorldModelConfig

    @nn.compact
    def __call__(self, observation: Observation) -> Features:
        config, features = self.config, self.torso(cast(observation, self.config.dtype))
        parts = action_parts(features, self.num_actions)
        return Features(
            normalise(dense(config.latent, features.whole)),
            None if parts is None else normalise(dense(config.part_latent, parts)),
        )


class Dynamics(nn.Module):
    """MuZero's g: from a latent state and an action to the next one, a reward and a sign."""

    num_actions: int
    config: WorldModelConfig

    @nn.compact
    def __call__(self, latent: Features, action: Array) -> tuple[Features, Array, Array]:
        (x, parts), config = latent, self.config
        move = chosen = nn.one_hot(action, self.num_actions, dtype=x.dtype)
        if parts is not None:
            played = jnp.sum(parts * chosen[:, : parts.shape[1], None], axis=1)
            move = jnp.hstack([chosen, played])
        for _ in range(config.dynamics_blocks):
            hidden = nn.relu(dense(config.width, jnp.hstack([x, move])))
            x = normalise(x + dense(config.latent, hidden))
        if parts is not None:
            place = dense(parts[0].size, chosen).reshape(parts.shape)
            own, shared = dense(config.part_latent, parts), dense(config.part_latent, x)
            change = add_shared(own, shared[:, None])
            parts = normalise(parts + dense(config.part_latent, nn.relu(change + place)))
        output = head(config.bins + len(SIGNS), hidden)
        return Features(x, parts), output[:, : config.bins], output[:, config.bins :]


class Prediction(nn.Module):
    """MuZero's f: from a latent state to the logits of a policy and of a value."""

    num_actions: int
    config: WorldModelConfig

    @nn.compact
    def __call__(self, latent: Features) -> tuple[Array, Array]:
        hidden = latent._replace(whole=nn.relu(dense(self.config.width, latent.whole)))
        return action_head(hidden, self.num_actions, self.config.bins)


class Projection(nn.Module):
    """A projector, and a predictor on top of it, as in SimSiam (Chen and He, 2021)."""

    @nn.compact
    def __call__(self, latent: Features) -> tuple[Array, Array]:
        def layer(name: str, x: Array) -> Array:
            width = latent.whole.shape[1]
            return nn.Dense(width, use_bias=False, kernel_init=INITIALISER, name=name)(x)

        flat = jnp.hstack([x.reshape(len(x), -1) for x in jax.tree.leaves(latent)])
        projection = layer("projector_head", flat.astype(jnp.float32))
        hidden = nn.relu(layer("hidden_head", normalise(projection)))
        return projection, layer("predictor_head", hidden)


def make_world_model(env: Env, config: WorldModelConfig) -> WorldModel:
    """Makes the built-in model for `env`."""
    modules = (
        Representation(make_torso(env, config), env.num_actions, config),
        Dynamics(env.num_actions, config),
        Prediction(env.num_actions, config),
        Projection(),
    )
    representation, dynamics, prediction, projection = map(Network.from_linen, modules)
    return WorldModel(representation, dynamics, prediction, projection, float(env.max_return))
