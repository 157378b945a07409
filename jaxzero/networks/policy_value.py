"""The built-in policy and value network."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.torsos import Features


class PolicyValue(nn.Module):
    torso: nn.Module
    num_actions: int
    dtype: str

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array]:
        features = self.torso(observation.astype(self.dtype))
        logits, value = policy_and_more(features, self.num_actions, 1)
        return logits, jnp.tanh(value[:, 0])


def head(outputs: int, x: Array, name: str = "head") -> Array:
    """A new float32 layer of the calling module. From zero, it starts even, whatever the seed."""
    return nn.Dense(outputs, kernel_init=nn.initializers.zeros, name=name)(x.astype(jnp.float32))


def policy_and_more(features: Features, num_actions: int, more: int) -> tuple[Array, Array]:
    """New heads of the calling module: logits `[B, num_actions]`, and outputs `[B, more]`."""
    output = head(num_actions + more, features.whole)
    logits = output[:, :num_actions]
    if (parts := action_parts(features, num_actions)) is not None:
        wanted = head(parts.shape[2], features.whole, "part_head")  # What to look for in each.
        passes = num_actions - parts.shape[1]
        logits += jnp.pad(jnp.sum(parts * wanted[:, None], axis=2), [(0, 0), (0, passes)])
    return logits, output[:, num_actions:]


def action_parts(features: Features, num_actions: int) -> Array | None:
    """The features' parts, if the actions are those parts and perhaps a pass."""
    parts = features.parts
    return parts if parts is not None and num_actions - parts.shape[1] in (0, 1) else None


def cast_for_search(params: Any, config: NetworkConfig) -> Any:
    """`make_network`'s weights, with the torso's already in its dtype. The outputs are the same.

    On a GPU, XLA would cast them again in every simulation, with a kernel for each array.
    """
    if config.torso not in ("mlp", "resnet"):  # The others compute their tables in float32.
        return params
    torso = jax.tree.map(lambda x: x.astype(config.dtype), params["params"]["torso"])
    return {"params": params["params"] | {"torso": torso}}
