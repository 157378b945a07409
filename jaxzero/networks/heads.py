"""The built-in heads, which turn a torso's features into a policy, a value or action values."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.torsos import Features, cast

HeadName = Literal["policy", "value", "q", "ownership", "unbounded_value", "features"]


class TorsoWithHeads(nn.Module):
    """A torso that computes in `dtype`, and float32 heads by name."""

    torso: nn.Module
    num_actions: int
    dtype: str
    heads: tuple[HeadName, ...]
    values: int = 1
    """The number of players who have a value of their own."""

    @nn.compact
    def __call__(self, observation: Observation) -> tuple[Array, ...]:
        features = self.torso(cast(observation, self.dtype))
        logits, value = action_head(features, self.num_actions, self.values)
        outputs = {"policy": logits, "features": features.whole} | value_outputs(value)
        if "q" in self.heads:
            outputs["q"] = jnp.tanh(action_head(features, self.num_actions, 0, "q_head")[0])
        return tuple(outputs[name] for name in self.heads)


def value_outputs(unbounded: Array) -> dict[str, Array]:
    """Returns the heads that follow from a number for each of the `[B, values]`."""
    own = unbounded[:, 0]
    return {
        "value": jnp.tanh(own if unbounded.shape[1] == 1 else unbounded),
        "unbounded_value": own,
    }


def head(outputs: int, x: Array, name: str = "head") -> Array:
    """Applies a new float32 layer of the calling module. It starts at zero, whatever the seed."""
    return nn.Dense(outputs, kernel_init=nn.initializers.zeros, name=name)(x.astype(jnp.float32))


def action_head(
    features: Features, num_actions: int, more: int, name: str = "head"
) -> tuple[Array, Array]:
    """Applies a new head of the calling module, which gives `[B, num_actions]` and `[B, more]`."""
    output = head(num_actions + more, features.whole, name)
    per_action = output[:, :num_actions]
    if (parts := action_parts(features, num_actions)) is not None:
        query = head(parts.shape[2], features.whole, f"part_{name}")  # What to look for in a part.
        passes = num_actions - parts.shape[1]
        per_action += jnp.pad(jnp.sum(parts * query[:, None], axis=2), [(0, 0), (0, passes)])
    return per_action, output[:, num_actions:]


def action_parts(features: Features, num_actions: int) -> Array | None:
    """Returns the features of the board's parts, if the actions are those parts and any pass."""
    parts = features.parts
    return parts if parts is not None and num_actions - parts.shape[1] in (0, 1) else None


def cast_for_search(params: Params, config: NetworkConfig) -> Params:
    """Casts the torso's weights to its dtype ahead of a search, which leaves the outputs the same.

    On a GPU, XLA would otherwise cast them again in every simulation, with a kernel for each array.
    """
    if config.torso not in ("mlp", "resnet"):  # The others compute their tables in float32.
        return params
    torso = jax.tree.map(lambda x: x.astype(config.dtype), params["params"]["torso"])
    return {"params": params["params"] | {"torso": torso}}
