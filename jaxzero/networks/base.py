"""The `Network` contract, and the ways to bring a Flax model to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env, blank_observations
from jaxzero.errors import UserError

Apply = Callable[[Any, Array], tuple[Any, ...]]
"""`(params, observations [B, ...]) -> (logits [B, A], values [B])`, for the player to move.

Any further outputs are left to your own loss.
"""


class Network(NamedTuple):
    """A network as two pure functions."""

    init: Callable[..., Any]
    """`(key, *inputs) -> params`."""
    apply: Callable[..., Any]
    """`(params, *inputs) -> outputs`: an `Apply`, or one part of a `WorldModel`."""

    @classmethod
    def from_linen(cls, module: nn.Module) -> "Network":
        """The network whose `apply` calls a Linen `module` on its inputs."""

        def init(key: Array, *inputs: Any) -> Any:
            variables = module.init(key, *inputs)
            _require_stateless(module, set(variables) - {"params"})
            return variables

        return cls(init, module.apply)

    @classmethod
    def from_nnx(cls, build: Callable[[Any], Any]) -> "Network":
        """The same for an NNX model, given a function that builds it from an `nnx.Rngs`."""
        from flax import nnx  # Linen users need not wait for it.

        if isinstance(build, nnx.Module):
            raise UserError("give from_nnx a function, as in: lambda rngs: MyModel(rngs=rngs)")
        model = nnx.eval_shape(lambda: build(nnx.Rngs(0)))
        graph, others = nnx.graphdef(model), nnx.state(model, nnx.Not(nnx.Param))
        _require_stateless(model, {type(x).__name__ for _, x in nnx.to_flat_state(others)})

        def init(key: Array, *inputs: Any) -> Any:
            return nnx.to_pure_dict(nnx.state(build(nnx.Rngs(key)), nnx.Param))

        return cls(init, lambda params, *inputs: nnx.merge(graph, params)(*inputs))


def _require_stateless(model: object, collections: set[str]) -> None:
    if collections:
        raise UserError(
            f"{type(model).__name__} has mutable state ({', '.join(sorted(collections))}), which "
            "self-play and checkpoints do not carry; use LayerNorm for BatchNorm, and no dropout"
        )


def require_network(network: object, name: str) -> None:
    if not isinstance(network, Network):
        raise UserError(
            f"{name} is a {type(network).__name__}; wrap it with jaxzero.Network.from_linen "
            "or jaxzero.Network.from_nnx"
        )


def traced(outputs: Callable[[Array], Any]) -> Any:
    """The shapes that `outputs`, which runs a user's own network, gives for a key."""
    try:
        return jax.eval_shape(outputs, jax.random.key(0))
    except flax.errors.InvalidRngError:
        raise UserError("the network draws random numbers, as for dropout; remove that") from None


def check_network(network: Network, env: Env) -> None:
    """Raises `UserError` unless a user's own `network` gives `env`'s logits and values."""
    require_network(network, "network")

    def outputs(key: Array) -> Any:
        observations = blank_observations(env, 3)
        params = network.init(key, observations)
        _require_stateless(
            network, {"batch_stats"} & set(params if isinstance(params, dict) else ())
        )
        return network.apply(params, observations)

    found = traced(outputs)
    shapes = [jnp.shape(x) for x in (found[:2] if isinstance(found, tuple) else [found])]
    if shapes != (wanted := [(3, env.num_actions), (3,)]):
        raise UserError(
            f"for 3 observations the network gives shapes {shapes}; "
            f"return a tuple of logits and values, {wanted}"
        )
