"""The built-in optimisers, and a schedule that follows progress through the budget."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero.algorithms.config import OptimizerConfig
from jaxzero.errors import UserError


def make_optimizer(
    config: OptimizerConfig, own: optax.GradientTransformation | None = None
) -> optax.GradientTransformation:
    """A user's `own`, or the config's, at its peak rates, which `stepped` scales."""
    if own is not None:
        if isinstance(own, type) or not (hasattr(own, "init") and hasattr(own, "update")):
            raise UserError(
                f"optimizer is a {type(own).__name__}; give one of optax's, as in optax.adam(1e-3)"
            )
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


def stepped(
    optimizer: optax.GradientTransformation,
    grads: Any,
    state: Any,
    params: Any,
    rate: Array,
    ready: Array | None = None,
) -> tuple[Any, Any]:
    """The weights and the optimiser's state after an update, or as they were if not `ready`.

    Empty gradients would use up Adam's warm-up, and its first real steps would be too large.
    """
    updates, new_state = optimizer.update(grads, state, params)
    if ready is not None:
        rate, new_state = rate * ready, optax.tree.where(ready, new_state, state)
    return optax.tree.add_scale(params, rate, updates), new_state


def _with_plain_keys(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """`optimizer`, with any random key in its state kept as plain words, which files can hold."""

    def is_key(leaf: Any) -> bool:
        return jnp.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)

    def plain(state: Any) -> Any:
        return jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, state)

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        typed = jax.tree.map(
            lambda x, like: jax.random.wrap_key_data(x) if is_key(like) else x,
            state,
            jax.eval_shape(optimizer.init, params),
        )
        updates, state = optimizer.update(grads, typed, params)
        return updates, plain(state)

    return optax.GradientTransformation(lambda params: plain(optimizer.init(params)), update)


def rate_share(config: OptimizerConfig, progress: Array) -> Array:
    """The share of the peak learning rate at `progress`, from 0 to 1."""
    fallen = jnp.clip((progress - config.decay_start) / max(1 - config.decay_start, 1e-6), 0, 1)
    height = {
        "linear": 1 - fallen,
        "cosine": (1 + jnp.cos(jnp.pi * fallen)) / 2,
        "constant": jnp.ones_like(fallen),
    }[config.schedule]
    return config.final_rate + (1 - config.final_rate) * height


def _hidden_matrices(params: Any) -> Any:
    """How Muon should view each parameter as a matrix, or `None` to leave it to Adam."""

    def view(path: Any, param: Array) -> Any:
        if param.ndim < 2 or "head" in jax.tree_util.keystr(path):
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(param.ndim - 1)), param.ndim - 1)

    return jax.tree.map_with_path(view, params)
