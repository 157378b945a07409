"""The `Network` contract, and the checks of a user's own network."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero.envs.base import Env, blank_observations
from jaxzero.errors import UserError
from jaxzero.networks.flax_models import ADD_MODE_ARGUMENT, linen_functions, nnx_functions
from jaxzero.networks.modes import has_modes

if TYPE_CHECKING:
    from flax import nnx

Apply = Callable[[Params, Observation], tuple[PyTree, ...]]
"""`(params, observations [B, ...]) -> (logits [B, A], values [B])`, for the player to move.

If the game needs a value for each player, the values are `[B, P]`, from the player to move on.
Any further outputs are left to your own loss.
"""


class Network(NamedTuple):
    """A neural network as two pure functions.

    A model with BatchNorm or dropout runs in training mode within a `Learner`'s loss, and in
    evaluation mode everywhere else, even under your own `jax.grad`.
    Its running statistics are part of its `params`.

    Example:
        >>> import jaxzero as jz
        >>> import flax.linen as nn, jax, jax.numpy as jnp
        >>> network = jz.Network.from_linen(nn.Dense(3))
        >>> params = network.init(jax.random.key(0), jnp.zeros((1, 5)))
        >>> network.apply(params, jnp.zeros((8, 5))).shape
        (8, 3)
    """

    init: Callable[..., Params]
    """Makes new weights: `(key, *inputs) -> params`."""
    apply: Callable[..., PyTree]
    """Runs the network on a batch: `(params, *inputs) -> outputs`."""

    @classmethod
    def from_linen(cls, module: nn.Module) -> "Network":
        """Wraps a Flax Linen module.

        Args:
            module: The model. If it has BatchNorm or dropout, its `__call__` must take an argument
                named `train`, `training`, `is_training`, `deterministic` or `use_running_average`.

        Returns:
            The network whose `apply` calls the module on its inputs.
        """
        return cls(*linen_functions(module))

    @classmethod
    def from_nnx(cls, build: Callable[["nnx.Rngs"], "nnx.Module"]) -> "Network":
        """Wraps a Flax NNX model, whose mode is switched with its `train` and `eval` methods.

        Args:
            build: A function that makes the model from an `nnx.Rngs`, so that each seed gets its
                own weights.

        Returns:
            The network whose `apply` calls the model on its inputs.
        """
        return cls(*nnx_functions(build))


def require_network(network: object, name: str) -> None:
    """Raises `UserError` unless the argument called `name` is a `Network`."""
    if not isinstance(network, Network):
        raise UserError(
            f"{name} is a {type(network).__name__}; wrap it with jaxzero.Network.from_linen "
            "or jaxzero.Network.from_nnx"
        )


def output_shapes(run_network: Callable[[Array], PyTree]) -> PyTree:
    """Returns the shapes that a function of a key gives, which runs a user's own network."""
    try:
        return jax.eval_shape(run_network, jax.random.key(0))
    except flax.errors.InvalidRngError:
        raise UserError(
            f"the network draws random numbers even when it plays; {ADD_MODE_ARGUMENT}"
        ) from None


def check_network(network: Network, env: Env, values: tuple[int, ...] = ()) -> None:
    """Raises `UserError` unless a user's own `network` gives logits, and `values` of that shape."""
    require_network(network, "network")

    def run_network(key: Array) -> PyTree:
        observations = blank_observations(env, 3)
        params = network.init(key, observations)
        if isinstance(params, dict) and "batch_stats" in params and not has_modes(params):
            raise UserError(
                "the network has mutable state (batch_stats), which would never be updated; "
                "wrap its module with jaxzero.Network.from_linen"
            )
        return network.apply(params, observations)

    found = output_shapes(run_network)
    shapes = [jnp.shape(x) for x in (found[:2] if isinstance(found, tuple) else [found])]
    if shapes != (wanted := [(3, env.num_actions), (3, *values)]):
        raise UserError(
            f"for 3 observations the network gives shapes {shapes}; "
            f"return a tuple of logits and values, {wanted}"
        )
