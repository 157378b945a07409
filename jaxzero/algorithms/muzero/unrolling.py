"""Unrolls a model: what it predicts along a sequence of real moves, from their first position."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.trees import over_sequences
from jaxzero.networks.world_model import WorldModel

DYNAMICS_GRADIENT = 0.5
"""The share of the gradient at each unrolled latent that goes back a move further."""


class Outcomes(NamedTuple):
    """What really followed each of `K` moves. Leaves are `[B, K, ...]`."""

    latents: PyTree
    """The representations of the observations that were reached."""
    reward: Array
    """In units of `max_return`."""
    sign: Array


class Afterstates(NamedTuple):
    """What a stochastic model makes of the afterstates of `K` moves. Leaves are `[B, K, ...]`."""

    chances: Array
    """The logits of the codes, as predicted before the outcome is known."""
    value: Array
    """The logits of the value for the player who moved, which includes the move's reward."""
    encoded: Array
    """The encoder's probabilities of the codes, given the outcome."""
    code: Array
    """The likeliest of those codes, one-hot."""


class Unrolled(NamedTuple):
    """What a model predicts along `K` moves, as logits. Leaves are `[B, K + 1, ...]`."""

    latents: PyTree
    policy: Array
    value: Array
    reward: Array
    """`[B, K, bins]`."""
    sign: Array
    """`[B, K, 3]`."""
    afterstates: Afterstates | None = None


def unroll(
    network: WorldModel,
    params: Params,
    observation: Observation,
    actions: Array,
    outcomes: Outcomes | None = None,
) -> Unrolled:
    """Returns what the model predicts for playing `actions` `[B, K]` from `observation`.

    A stochastic model needs the real `outcomes`, and follows the code that it gives to each.
    """

    def move(latents: PyTree, step: tuple[Array, Outcomes]) -> tuple[PyTree, PyTree]:
        latents, reward, sign, *_ = network.advance(params, latents, step[0])
        encoding = None
        if network.chance is not None:
            encoded, code = _encode(network, params, latents, step[1], reward.shape[1])
            encoding = latents, encoded, code
            # The gradient passes straight through the choice of a code, to the encoder.
            chosen = code + encoded - jax.lax.stop_gradient(encoded)
            as_move = jnp.pad(chosen, [(0, 0), (network.chance.num_actions, 0)])
            latents, reward, sign, *_ = network.advance(params, latents, as_move)
        onward = jax.tree.map(lambda x: optax.scale_gradient(x, DYNAMICS_GRADIENT), latents)
        return onward, (latents, reward, sign, encoding)

    predict = functools.partial(over_sequences, functools.partial(network.predict, params))
    first = network.represent(params, observation)
    steps = _swap_leading_axes((actions, outcomes if network.chance else None))
    _, (later, reward, sign, encoding) = jax.lax.scan(move, first, steps)
    latents = jax.tree.map(lambda x, rest: jnp.concatenate([x[None], rest]), first, later)
    (policy, value, *_), afterstates = predict(latents), None
    if network.chance is not None:
        logits, action_value, *_ = predict(encoding[0])
        count = network.chance.num_actions
        afterstates = Afterstates(logits[..., count:], action_value, *encoding[1:])
        policy = policy[..., :count]
    return _swap_leading_axes(Unrolled(latents, policy, value, reward, sign, afterstates))


def _encode(
    network: WorldModel, params: Params, afterstates: PyTree, real: Outcomes, bins: int
) -> tuple[Array, Array]:
    """Returns the encoder's probabilities `[B, codes]`, and the likeliest code, one-hot."""
    assert network.chance is not None
    # Two-hot rewards are far apart even if their numbers are close, and so get different codes.
    paid = jnp.column_stack([bins**0.5 * network.to_bins(real.reward, bins), real.sign])
    inputs = jax.lax.stop_gradient((afterstates, real.latents, paid))
    logits = network.chance.encoder.apply(params["encoder"], *inputs).astype(jnp.float32)
    return jax.nn.softmax(logits), jax.nn.one_hot(logits.argmax(axis=1), network.chance.codes)


def _swap_leading_axes(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)
