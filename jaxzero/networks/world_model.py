"""The `WorldModel` contract: MuZero's networks, which stand in for a game's rules."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env, blank_observations
from jaxzero.errors import UserError
from jaxzero.networks.base import Network, require_network, traced
from jaxzero.networks.categorical import expected, two_hot

SIGNS = (-1, 0, 1)
"""What can follow a move: the other player's turn, the game's end, or the mover's turn again."""


@dataclasses.dataclass(frozen=True)
class WorldModel:
    """Networks over a latent: any pytree with leaves `[B, ...]`, which they keep normalised.

    Rewards are the mover's, and values are for the player to move. Both are logits over two or
    more bins, which span `max_return` either way.
    """

    representation: Network
    """`observations -> latents`."""
    dynamics: Network
    """`(latents, actions [B]) -> (latents, reward logits, logits [B, 3] over SIGNS)`."""
    prediction: Network
    """`latents -> (policy logits [B, A], value logits)`."""
    projection: Network | None = None
    """`latents -> (projections [B, P], guesses [B, P])`, which the consistency loss compares."""
    max_return: float = 1.0
    """It must be the game's."""

    def init(self, key: Array, observations: Array) -> dict[str, Any]:
        keys = jax.random.split(key, 4)
        params = {"representation": self.representation.init(keys[0], observations)}
        latents, actions = self.represent(params, observations), jnp.zeros(len(observations), int)
        params["dynamics"] = self.dynamics.init(keys[1], latents, actions)
        params["prediction"] = self.prediction.init(keys[2], latents)
        if self.projection is not None:
            params["projection"] = self.projection.init(keys[3], latents)
        return params

    def represent(self, params: Any, observations: Array) -> Any:
        return self.representation.apply(params["representation"], observations)

    def advance(self, params: Any, latents: Any, actions: Array) -> tuple[Any, ...]:
        return self.dynamics.apply(params["dynamics"], latents, actions)

    def predict(self, params: Any, latents: Any) -> tuple[Any, ...]:
        return self.prediction.apply(params["prediction"], latents)

    def project(self, params: Any, latents: Any) -> tuple[Any, ...]:
        """With no `projection`, both outputs are the latents themselves."""
        if self.projection is not None:
            return self.projection.apply(params["projection"], latents)
        return (jnp.hstack([x.reshape(len(x), -1) for x in jax.tree.leaves(latents)]),) * 2

    def evaluate(self, params: Any, observations: Array) -> tuple[Array, Array]:
        """Logits `[B, A]` and values `[B]`, as a policy and value network gives them."""
        logits, value, *_ = self.predict(params, self.represent(params, observations))
        return logits, self.to_number(value)

    def to_number(self, logits: Array) -> Array:
        """A reward or value `[...]` from its `logits` `[..., bins]`, in units of `max_return`."""
        return expected(logits, self.max_return) / self.max_return

    def to_bins(self, number: Array, bins: int) -> Array:
        """The distribution `[..., bins]` that `to_number` reads as `number`."""
        return two_hot(number * self.max_return, bins, self.max_return)


def expected_sign(logits: Array) -> Array:
    """`[...]`, from -1 to 1, for `logits` `[..., 3]` over `SIGNS`."""
    return jnp.sum(jax.nn.softmax(logits.astype(jnp.float32)) * jnp.array(SIGNS), axis=-1)


def require_scale(model: WorldModel, env: Env) -> None:
    """The bins are not evenly spaced, so another `max_return` would read them as other numbers."""
    if model.max_return != env.max_return:
        raise UserError(
            f"the model's max_return is {model.max_return:g}, and {env.name}'s is "
            f"{env.max_return:g}; give WorldModel max_return=env.max_return"
        )


def check_world_model(model: WorldModel, env: Env) -> None:
    """Raises `UserError` unless a user's own `model` fits `env`, and its parts each other."""
    if not isinstance(model, WorldModel):
        raise UserError(f"network is a {type(model).__name__}; give MuZero a jaxzero.WorldModel")
    require_scale(model, env)
    for name in ("representation", "dynamics", "prediction"):
        require_network(getattr(model, name), name)
    if model.projection is not None:
        require_network(model.projection, "projection")

    def outputs(key: Array) -> Any:
        params = model.init(key, observations := blank_observations(env, 3))
        latents = model.represent(params, observations)
        step = model.advance(params, latents, jnp.zeros(3, int))
        return latents, step, model.predict(params, latents), model.project(params, latents)

    def fits(found: Any, *widths: int | None) -> bool:
        """Whether `found` starts with arrays `[3, width]`, where `None` is any from 2 up."""
        shapes = [jnp.shape(x) for x in found] if isinstance(found, tuple) else []
        return len(shapes) >= len(widths) and all(
            len(shape) == 2 and shape == (3, width or max(shape[1], 2))
            for shape, width in zip(shapes, widths, strict=False)
        )

    latents, step, prediction, projection = traced(outputs)
    if not (isinstance(step, tuple) and step[0] == latents and fits(step[1:], None, len(SIGNS))):
        found, wanted = step, f"latents {_shapes(latents)} of the same dtype, (3, bins) and (3, 3)"
        name = "dynamics"
    elif not fits(prediction, env.num_actions, None):
        name, found, wanted = "prediction", prediction, f"(3, {env.num_actions}) and (3, bins)"
    elif model.projection and not (
        fits(projection, None, None) and projection[0].shape == projection[1].shape
    ):
        name, found, wanted = "projection", projection, "two arrays of one shape (3, width)"
    else:
        return
    raise UserError(
        f"for 3 observations the {name} gives shapes {_shapes(found)}; return a tuple of {wanted}"
    )


def _shapes(tree: Any) -> Any:
    return jax.tree.map(jnp.shape, tree)
