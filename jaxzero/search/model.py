"""A game's rules and an evaluator, as the root and recurrent functions that mctx asks for."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.masks import MASKED, mask_logits
from jaxzero._utils.trees import select
from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import BatchedEnv, awaits_chance, unpaid
from jaxzero.search.chance import Sampled
from jaxzero.search.config import SearchConfig

Evaluator = Callable[[Any, Array, State], tuple[Array, Array]]
"""`(params, key, states) -> (logits [B, A], values [B])`, the values for the player to move."""


class Model(NamedTuple):
    root_fn: Callable[[Any, Array, Any], mctx.RootFnOutput]
    recurrent_fn: mctx.RecurrentFn
    is_chance: Callable[[Any], Array | None] = lambda embedding: None
    """Where chance moves next, in a game that has any."""


def tempered(logits: Array, config: SearchConfig) -> Array:
    """A network's logits as a prior. A mask of the network's own must not pass for the game's."""
    return jnp.maximum(logits.astype(jnp.float32) / config.prior_temperature, MASKED / 2)


def game_model(env: Env, evaluate: Evaluator, config: SearchConfig, discount: float = 1.0) -> Model:
    """The true rules of `env` as a model. Values are for the mover, in units of `max_return`."""
    if not env.random_steps:
        return _listed_model(env, evaluate, discount, env.max_return)

    def evaluate_inner(params: Any, key: Array, state: State) -> tuple[Array, Array]:
        return evaluate(params, key, Sampled.unwrap(state))

    def root_fn(params: Any, key: Array, state: State) -> mctx.RootFnOutput:
        return model.root_fn(params, key, jax.vmap(Sampled.wrap)(state))

    model = _listed_model(
        Sampled(env, config.outcomes_drawn), evaluate_inner, discount, env.max_return
    )
    return model._replace(root_fn=root_fn)


def _listed_model(env: Env, evaluate: Evaluator, discount: float, unit: float) -> Model:
    def evaluate_player(params: Any, key: Array, state: State) -> tuple[Array, Array]:
        logits, value = evaluate(params, key, state)
        value = jnp.where(state.finished, 0, value.astype(jnp.float32))
        return mask_logits(logits, state.legal), value

    def evaluate_any(params: Any, key: Array, state: State) -> tuple[Array, Array]:
        """Networks know only players' turns, so a new chance node starts from one sample."""
        draw_key, evaluate_key = jax.random.split(key)
        sample = BatchedEnv(env).after_chance(unpaid(state), draw_key)
        logits, value = evaluate_player(params, evaluate_key, sample)
        reward, sign = mover_view(state.player, sample)
        chances = jax.vmap(env.chances)(state)
        width = max(env.num_actions, env.num_outcomes)
        logits, chances = (
            jnp.pad(x, [(0, 0), (0, width - x.shape[1])], constant_values=MASKED)
            for x in (logits, mask_logits(jnp.log(chances), chances > 0))
        )
        value = reward / unit + sign * value * jnp.where(awaits_chance(state), discount, 1)
        return select(awaits_chance(state), chances, logits), value

    def root_fn(params: Any, key: Array, state: State) -> mctx.RootFnOutput:
        logits, value = (evaluate_any if env.num_outcomes else evaluate_player)(params, key, state)
        # mctx goes on expanding below a finished game. A flat prior keeps that subtree shallow.
        logits = jnp.where(state.finished[:, None], 0, logits)
        return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)

    def recurrent_fn(
        params: Any, key: Array, action: Array, parent: State
    ) -> tuple[mctx.RecurrentFnOutput, State]:
        step_key, evaluate_key = jax.random.split(key)
        child = jax.vmap(env.step)(parent, action, jax.random.split(step_key, len(action)))
        onward: Array | float = discount
        if env.num_outcomes:
            drawn = jax.vmap(env.chance_step)(unpaid(parent), action)
            child = select(awaits_chance(parent), drawn, child)
            onward = jnp.where(awaits_chance(child), 1, discount)  # A move and its dice are one.
        reward, sign = mover_view(parent.player, child)
        child = select(parent.finished, parent, child)
        prediction = root_fn(params, evaluate_key, child)
        output = mctx.RecurrentFnOutput(
            reward=jnp.where(parent.finished, 0, reward / unit),
            discount=jnp.where(child.finished, 0, onward * sign),
            prior_logits=prediction.prior_logits,
            value=prediction.value,
        )
        return output, child

    model = Model(root_fn, recurrent_fn)
    return model._replace(is_chance=awaits_chance) if env.num_outcomes else model


def mover_view(mover: Array, after: State) -> tuple[Array, Array]:
    """The reward `[B]` of the player who moved, and the sign `[B]` of `after`'s value to them.

    The sign follows the player and not the ply, so an extra turn keeps it. Chance takes the view
    of player 0.
    """
    mover, next_mover = jnp.maximum(mover, 0), jnp.maximum(after.player, 0)
    is_mover = jnp.arange(after.rewards.shape[1]) == mover[:, None]
    return jnp.sum(after.rewards * is_mover, axis=1), jnp.where(next_mover == mover, 1.0, -1.0)
