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
from jaxzero._utils.trees import flatten_batch
from jaxzero.algorithms.common.networks import make_torso
from jaxzero.config.base import Bounds, Count, NonNegative
from jaxzero.envs.base import Env
from jaxzero.networks.base import Network
from jaxzero.networks.config import Layers, NetworkConfig, SomeLayers
from jaxzero.networks.heads import action_head, action_parts, head
from jaxzero.networks.torsos import INITIALISER, Features, add_shared, cast, dense, normalise
from jaxzero.networks.world_model import SIGNS, ChanceModel, WorldModel

Bins = Annotated[int, Bounds(2, 2001, "a whole number from 2 to 2001")]
Codes = Annotated[int, Bounds(0, 128, "a whole number from 0 to 128")]
Frames = Annotated[int, Bounds(1, 128, "a whole number from 1 to 128")]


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
    """Bins in the categorical distribution of a reward or value, over the range of values."""
    value_limit: NonNegative = 0.0
    """The largest reward or discounted return that the bins hold, either way from 0, in the game's
    own units. With 0 it is the game's max_return, which an emulator does not declare."""
    frames: Frames = 1
    """How many of the last observations the model is shown (frame stacking), for one player."""
    chance_codes: Codes = 0
    """The outcomes of a move that the model can tell apart (Stochastic MuZero's codebook size).
    With 0 the model is deterministic."""


class Representation(nn.Module):
    """MuZero's h: from an observation to a latent state."""

    torso: nn.Module
    num_actions: int
    config: WorldModelConfig

    @nn.compact
    def __call__(self, observation: Observation) -> Features:
        config = self.config
        if config.frames > 1:
            observation = jax.tree.map(self._frames_as_planes, observation)
        features = self.torso(cast(observation, config.dtype))
        parts = action_parts(features, self.num_actions)
        return Features(
            normalise(dense(config.latent, features.whole)),
            None if parts is None else normalise(dense(config.part_latent, parts)),
        )

    def _frames_as_planes(self, stack: Array) -> Array:
        if self.config.planes_first and stack.ndim > 4:
            return jax.lax.collapse(stack, 1, 3)
        if self.config.planes_first:
            return stack
        planes = jnp.moveaxis(stack, 1, -1)
        return jax.lax.collapse(planes, 3) if planes.ndim > 4 else planes


class Dynamics(nn.Module):
    """MuZero's g: from a latent state and an action to the next one, a reward and a sign."""

    num_actions: int
    config: WorldModelConfig

    @nn.compact
    def __call__(self, latent: Features, action: Array) -> tuple[Features, Array, Array]:
        (x, parts), config = latent, self.config
        chosen = action if config.chance_codes else nn.one_hot(action, self.num_actions)
        move = chosen = chosen.astype(x.dtype)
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
        codes = self.config.chance_codes
        policy, more = action_head(hidden, self.num_actions, codes + self.config.bins)
        return jnp.hstack([policy, more[:, :codes]]), more[:, codes:]


class Encoder(nn.Module):
    """Stochastic MuZero's e: from an afterstate and what really followed, to a code's logits."""

    config: WorldModelConfig

    @nn.compact
    def __call__(self, afterstate: Features, reached: Features, paid: Array) -> Array:
        width, inputs = self.config.width, (afterstate, reached, paid)
        # Each input has a layer of its own, so that the reward weighs as much as a whole latent.
        hidden = sum(dense(width, flatten_batch(cast(x, jnp.float32))) for x in inputs)
        return nn.Dense(self.config.chance_codes, name="head")(nn.relu(hidden))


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
    chance = ChanceModel(Network.from_linen(Encoder(config)), env.num_actions, config.chance_codes)
    return WorldModel(
        representation,
        dynamics,
        prediction,
        projection,
        max_return=float(env.max_return),
        limit=config.value_limit or None,
        chance=chance if config.chance_codes else None,
    )
