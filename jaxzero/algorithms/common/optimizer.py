"""The built-in optimisers, and a learning rate schedule that follows the run's budget."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.random_keys import unwrap_keys, wrap_keys
from jaxzero.algorithms.config import OptimizerConfig
from jaxzero.errors import UserError


def require_optimizer(own: object) -> None:
    """Raises `UserError` unless `own` is `None` or an optax optimiser."""
    is_optimizer = hasattr(own, "init") and hasattr(own, "update") and not isinstance(own, type)
    if own is not None and not is_optimizer:
        raise UserError(
            f"optimizer is a {type(own).__name__}; give one of optax's, as in optax.adam(1e-3)"
        )


def make_optimizer(
    config: OptimizerConfig, own: optax.GradientTransformation | None = None
) -> optax.GradientTransformation:
    """Returns a user's `own` optimiser, or else the config's, at its peak learning rates."""
    if own is not None:
        return _with_plain_keys(own)
    if config.max_gradient_norm:
        unclipped = make_optimizer(config.replace(max_gradient_norm=0))
        return optax.chain(optax.clip_by_global_norm(config.max_gradient_norm), unclipped)
    if config.name == "adamw":
        return optax.adamw(config.learning_rate, weight_decay=config.weight_decay)
    return optax.contrib.muon(
        config.muon_learning_rate,
        ns_steps=config.muon_steps,
        beta=config.muon_momentum,
        weight_decay=config.weight_decay,
        adam_learning_rate=config.learning_rate,
        muon_weight_dimension_numbers=_hidden_matrices,
    )


def rate_share(config: OptimizerConfig, progress: Array) -> Array:
    """Returns the share of the peak learning rate at `progress`, from 0 to 1."""
    span = jnp.maximum(1 - config.decay_start, 1e-6)
    fallen = jnp.clip((progress - config.decay_start) / span, 0, 1)
    height = {
        "linear": 1 - fallen,
        "cosine": (1 + jnp.cos(jnp.pi * fallen)) / 2,
        "constant": jnp.ones_like(fallen),
    }[config.schedule]
    return config.final_rate + (1 - config.final_rate) * height


def _with_plain_keys(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Wraps `optimizer` to keep any random key in its state as plain words, as files hold it."""

    def update(gradients: Params, state: PyTree, params: Params = None) -> tuple[Params, PyTree]:
        typed = wrap_keys(state, jax.eval_shape(optimizer.init, params))
        steps, state = optimizer.update(gradients, typed, params)
        return steps, unwrap_keys(state)

    return optax.GradientTransformation(lambda params: unwrap_keys(optimizer.init(params)), update)


def _hidden_matrices(params: Params) -> PyTree:
    """Returns how Muon should view each array as a matrix, or `None` to leave it to Adam."""

    def view(path: jax.tree_util.KeyPath, array: Array) -> object:
        if array.ndim < 2 or "head" in jax.tree_util.keystr(path):
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(array.ndim - 1)), array.ndim - 1)

    return jax.tree.map_with_path(view, params)
