"""The `WorldModel` contract: MuZero's networks, which stand in for a game's rules."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.trees import batch_size, flatten_batch
from jaxzero.envs.base import Env, blank_observations
from jaxzero.errors import UserError
from jaxzero.networks.base import Network, output_shapes, require_network
from jaxzero.networks.categorical import expected, two_hot

SIGNS = (-1, 0, 1)
"""What can follow a move: the other player's turn, the game's end, or the mover's turn again."""


@dataclasses.dataclass(frozen=True)
class WorldModel:
    """MuZero's networks, which work on a latent state: any pytree with leaves `[B, ...]`.

    They must keep the latent state normalised. A reward is for the player who moved, and a value is
    for the player to move. Both are logits over two or more bins, which span `max_return` each way.
    """

    representation: Network
    """The network `observations -> latents`."""
    dynamics: Network
    """The network `(latents, actions [B]) -> (latents, reward logits, logits [B, 3] of SIGNS)`."""
    prediction: Network
    """The network `latents -> (policy logits [B, A], value logits)`."""
    projection: Network | None = None
    """The network `latents -> (projections [B, P], guesses [B, P])`, for the consistency loss."""
    max_return: float = 1.0
    """The `max_return` of the game, which fixes where the bins lie."""

    def init(self, key: Array, observations: Observation) -> Params:
        """Returns new weights for all the networks, by their names."""
        keys = jax.random.split(key, 4)
        params = {"representation": self.representation.init(keys[0], observations)}
        latents = self.represent(params, observations)
        actions = jnp.zeros(batch_size(observations), int)
        params["dynamics"] = self.dynamics.init(keys[1], latents, actions)
        params["prediction"] = self.prediction.init(keys[2], latents)
        if self.projection is not None:
            params["projection"] = self.projection.init(keys[3], latents)
        return params

    def represent(self, params: Params, observations: Observation) -> PyTree:
        """Runs the representation network.

        Args:
            params: The weights of all the networks.
            observations: A batch `[B, ...]`.

        Returns:
            The latent states.
        """
        return self.representation.apply(params["representation"], observations)

    def advance(self, params: Params, latents: PyTree, actions: Array) -> tuple[PyTree, ...]:
        """Runs the dynamics network.

        Args:
            params: The weights of all the networks.
            latents: The latent states.
            actions: int32 `[B]`.

        Returns:
            The next latent states, reward logits `[B, bins]`, and logits `[B, 3]` over `SIGNS`.
        """
        return self.dynamics.apply(params["dynamics"], latents, actions)

    def predict(self, params: Params, latents: PyTree) -> tuple[PyTree, ...]:
        """Runs the prediction network.

        Args:
            params: The weights of all the networks.
            latents: The latent states.

        Returns:
            Policy logits `[B, A]`, and value logits `[B, bins]`.
        """
        return self.prediction.apply(params["prediction"], latents)

    def project(self, params: Params, latents: PyTree) -> tuple[PyTree, ...]:
        """Returns projections and guesses. With no `projection`, both are the latents."""
        if self.projection is not None:
            return self.projection.apply(params["projection"], latents)
        return (flatten_batch(latents),) * 2

    def evaluate(self, params: Params, observations: Observation) -> tuple[Array, Array]:
        """Rates observations, as a policy and value network does.

        Args:
            params: The weights of all the networks.
            observations: A batch `[B, ...]`.

        Returns:
            Logits `[B, A]`, and values `[B]` in units of `max_return`.
        """
        logits, value, *_ = self.predict(params, self.represent(params, observations))
        return logits, self.to_number(value)

    def to_number(self, logits: Array) -> Array:
        """Returns the reward or value of `logits` `[..., bins]`, in units of `max_return`."""
        return expected(logits, self.max_return) / self.max_return

    def to_bins(self, number: Array, bins: int) -> Array:
        """Returns the distribution `[..., bins]` that `to_number` reads as `number`."""
        return two_hot(number * self.max_return, bins, self.max_return)


def expected_sign(logits: Array) -> Array:
    """Returns the mean sign `[...]`, from -1 to 1, of `logits` `[..., 3]` over `SIGNS`."""
    return jnp.sum(jax.nn.softmax(logits.astype(jnp.float32)) * jnp.array(SIGNS), axis=-1)


def require_scale(model: WorldModel, env: Env) -> None:
    """Refuses a model with another `max_return`, whose bins would read as other numbers."""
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

    def outputs(key: Array) -> PyTree:
        params = model.init(key, observations := blank_observations(env, 3))
        latents = model.represent(params, observations)
        step = model.advance(params, latents, jnp.zeros(3, int))
        return latents, step, model.predict(params, latents), model.project(params, latents)

    def fits(found: PyTree, *widths: int | None) -> bool:
        """Whether `found` starts with arrays `[3, width]`, where `None` is any from 2 up."""
        shapes = [jnp.shape(x) for x in found] if isinstance(found, tuple) else []
        return len(shapes) >= len(widths) and all(
            len(shape) == 2 and shape == (3, width or max(shape[1], 2))
            for shape, width in zip(shapes, widths, strict=False)
        )

    latents, step, prediction, projection = output_shapes(outputs)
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


def _shapes(tree: PyTree) -> PyTree:
    return jax.tree.map(jnp.shape, tree)
