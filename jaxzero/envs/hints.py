"""Reads the optional methods by which a game can help a search or a network."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env, State


def defines(env: Env, method: str) -> bool:
    """Returns whether a game has its own version of one of the optional methods of `Env`."""
    return getattr(type(env), method) is not getattr(Env, method)


def sensible_actions(env: Env, states: State) -> Array:
    """Returns a batch's sensible legal actions `[B, A]`, or all legal ones where none is."""
    sensible = jax.vmap(env.sensible_moves)(states) & states.legal
    return jnp.where(sensible.any(axis=1, keepdims=True), sensible, states.legal)
