"""The `WorldModel` contract: MuZero's networks, which stand in for a game's rules."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.trees import batch_size, flatten_batch
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.networks.base import Network, output_shapes, require_network
from jaxzero.networks.categorical import expected, two_hot

SIGNS = (-1, 0, 1)
"""What can follow a move: the other player's turn, the game's end, or the mover's turn again."""


class ChanceModel(NamedTuple):
    """What makes a `WorldModel` stochastic, as in Stochastic MuZero (Antonoglou et al., 2022).

    A move then takes two steps of the dynamics network. The player's action leads to an
    *afterstate*, and from there chance picks one of `codes` learned outcomes. So the dynamics are
    given one-hot rows `[B, num_actions + codes]` in place of actions, and only their second step's
    reward and sign count. The prediction network gives `num_actions + codes` logits: a state's
    policy, and then an afterstate's chances. An afterstate's value is for the player who moved.
    """

    encoder: Network
    """The network `(afterstates, next latents, paid [B, bins + 1]) -> logits [B, codes]`.

    It names the outcome that really followed, during training only. `paid` is the move's reward as
    a two-hot row times `sqrt(bins)`, and then its sign.
    """
    num_actions: int
    """The game's number of actions."""
    codes: int
    """The number of chance codes, which is the most outcomes of a move that can be told apart."""


@dataclasses.dataclass(frozen=True)
class WorldModel:
    """MuZero's networks, which work on a latent state: any pytree with leaves `[B, ...]`.

    They must keep the latent state normalised. A reward is for the player who moved, and a value is
    for the player to move. Both are logits over two or more bins, which span `limit` each way.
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
    """The `max_return` of the game, which is the unit of rewards and values."""
    limit: float | None = None
    """The largest reward or value that the bins hold, if that is not `max_return`."""
    chance: ChanceModel | None = None
    """The model of chance, without which a move has one outcome."""

    def init(self, key: Array, observations: Observation) -> Params:
        """Returns new weights for all the networks, by their names."""
        keys = jax.random.split(key, 4)
        params = {"representation": self.representation.init(keys[0], observations)}
        latents = self.represent(params, observations)
        actions = jnp.zeros(batch_size(observations), int)
        params["dynamics"] = self.dynamics.init(keys[1], latents, self._as_moves(actions))
        params["prediction"] = self.prediction.init(keys[2], latents)
        if self.projection is not None:
            params["projection"] = self.projection.init(keys[3], latents)
        if self.chance is not None:
            bins = self.advance(params, latents, actions)[1].shape[1]
            paid, own_key = jnp.zeros((len(actions), bins + 1)), jax.random.fold_in(key, len(keys))
            params["encoder"] = self.chance.encoder.init(own_key, latents, latents, paid)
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
            actions: int32 `[B]`. With `chance`, the numbers from `num_actions` on are the codes,
                and one-hot rows may be given instead.

        Returns:
            The next latent states, reward logits `[B, bins]`, and logits `[B, 3]` over `SIGNS`.
        """
        return self.dynamics.apply(params["dynamics"], latents, self._as_moves(actions))

    def predict(self, params: Params, latents: PyTree) -> tuple[PyTree, ...]:
        """Runs the prediction network.

        Args:
            params: The weights of all the networks.
            latents: The latent states.

        Returns:
            Policy logits `[B, A]`, and value logits `[B, bins]`. With `chance` the first are
            `[B, A + codes]`, of which a state uses the first `A` and an afterstate the rest.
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
        policy = logits[:, : self.chance.num_actions] if self.chance else logits
        return policy, self.to_number(value)

    def to_number(self, logits: Array) -> Array:
        """Returns the reward or value of `logits` `[..., bins]`, in units of `max_return`."""
        limit, exact_mean = self.limit or self.max_return, self.chance is not None
        return expected(logits, limit, exact_mean=exact_mean) / self.max_return

    def to_bins(self, number: Array, bins: int) -> Array:
        """Returns the distribution `[..., bins]` that `to_number` reads as `number`."""
        limit, exact_mean = self.limit or self.max_return, self.chance is not None
        return two_hot(number * self.max_return, bins, limit, exact_mean=exact_mean)

    def _as_moves(self, actions: Array) -> Array:
        if self.chance is None or jnp.ndim(actions) == 2:
            return actions
        return jax.nn.one_hot(actions, self.chance.num_actions + self.chance.codes)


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


def check_world_model(model: WorldModel, env: Env, observations: Observation) -> None:
    """Raises `UserError` unless a user's own `model` fits `env`, and its parts each other.

    `observations` is a batch of three inputs for its representation network.
    """
    if not isinstance(model, WorldModel):
        raise UserError(f"network is a {type(model).__name__}; give MuZero a jaxzero.WorldModel")
    require_scale(model, env)
    for name in ("representation", "dynamics", "prediction"):
        require_network(getattr(model, name), name)
    if model.projection is not None:
        require_network(model.projection, "projection")
    logits = env.num_actions
    if model.chance is not None:
        require_network(model.chance.encoder, "encoder")
        logits += model.chance.codes
        if model.chance.num_actions != env.num_actions:
            raise UserError(f"{env.name} has {env.num_actions} actions; give ChanceModel as many")

    def outputs(key: Array) -> PyTree:
        params = model.init(key, observations)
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
    elif not fits(prediction, logits, None):
        name, found, wanted = "prediction", prediction, f"(3, {logits}) and (3, bins)"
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
