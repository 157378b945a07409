"""A game's rules and an evaluator, as the root and recurrent functions that mctx asks for."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import select

Evaluator = Callable[[Any, Array, State], tuple[Array, Array]]
"""`(params, key, states) -> (logits [B, A], values [B])`, the values for the player to move."""

# Finite, as mctx's own mask is: minus infinity would put NaN in a softmax or a cross-entropy.
MASKED = np.finfo(np.float32).min


class Model(NamedTuple):
    root_fn: Callable[[Any, Array, State], mctx.RootFnOutput]
    recurrent_fn: mctx.RecurrentFn


def mask_logits(logits: Array, legal: Array) -> Array:
    return jnp.where(legal, logits.astype(jnp.float32), MASKED)


def game_model(env: Env, evaluate: Evaluator, discount: float = 1.0) -> Model:
    """The true rules of `env` as a model, with values always for the player to move."""

    def root_fn(params: Any, key: Array, state: State) -> mctx.RootFnOutput:
        logits, value = evaluate(params, key, state)
        # mctx goes on expanding below a finished game. A flat prior keeps that subtree shallow.
        return mctx.RootFnOutput(
            prior_logits=jnp.where(state.finished[:, None], 0, mask_logits(logits, state.legal)),
            value=jnp.where(state.finished, 0, value.astype(jnp.float32)),
            embedding=state,
        )

    def recurrent_fn(
        params: Any, key: Array, action: Array, parent: State
    ) -> tuple[mctx.RecurrentFnOutput, State]:
        step_key, evaluate_key = jax.random.split(key)
        child = jax.vmap(env.step)(parent, action, jax.random.split(step_key, len(action)))
        reward, sign = mover_view(parent.player, child)
        child = select(parent.finished, parent, child)
        prediction = root_fn(params, evaluate_key, child)
        output = mctx.RecurrentFnOutput(
            reward=jnp.where(parent.finished, 0, reward),
            discount=jnp.where(child.finished, 0, discount * sign),
            prior_logits=prediction.prior_logits,
            value=prediction.value,
        )
        return output, child

    return Model(root_fn, recurrent_fn)


def mover_view(mover: Array, after: State) -> tuple[Array, Array]:
    """The reward `[B]` of the player who moved, and the sign `[B]` of `after`'s value to them.

    The sign follows the player and not the ply, so an extra turn keeps it.
    """
    is_mover = jnp.arange(after.rewards.shape[1]) == mover[:, None]
    return jnp.sum(after.rewards * is_mover, axis=1), jnp.where(after.player == mover, 1.0, -1.0)
