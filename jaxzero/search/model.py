"""Turns a game's rules and an evaluator into the root and recurrent functions that mctx needs."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.masks import MASKED, mask_logits
from jaxzero._utils.trees import select, zero_where
from jaxzero.envs.base import Env, State, has_chance
from jaxzero.envs.batched import BatchedEnv, awaits_chance, unpaid
from jaxzero.envs.hints import sensible_actions
from jaxzero.envs.ownership import has_ownership, with_score
from jaxzero.envs.planning import in_turn_order, needs_value_per_player, of_seat, value_shape
from jaxzero.errors import UserError
from jaxzero.networks.base import Apply
from jaxzero.search.chance import SampledChanceEnv, expected_value, value_from_afterstate
from jaxzero.search.config import SearchConfig
from jaxzero.search.nodes import Node

Evaluator = Callable[[Params, Array, State], tuple[Array, Array]]
"""A function `(params, key, states) -> (logits [B, A], values [B])`, for the player to move.

If the game needs a value for each player, the values are `[B, P]`, from the player to move on.
"""


class Model(NamedTuple):
    """What a search needs to know about a game. A node's *embedding* is its state or latent."""

    root_fn: Callable[[Params, Array, PyTree], mctx.RootFnOutput]
    """The function `(params, key, positions) -> RootFnOutput` that evaluates the roots."""
    recurrent_fn: mctx.RecurrentFn
    """The function `(params, key, actions, embeddings) -> (RecurrentFnOutput, embeddings)`."""
    is_chance: Callable[[PyTree], Array | None] = lambda embedding: None
    """The function that marks the chance nodes among embeddings, or gives `None` without chance."""
    seat: Callable[[PyTree], Array | None] = lambda embedding: None
    """The function that gives the player to move, if the model has a value for each player.

    Its rewards, discounts and values are then `[B, P]`, by seat. Otherwise this gives `None`.
    """
    node_value: Callable[[Node], Array] = expected_value
    """The function that gives a node's value from its children's, in a model with chance."""

    def for_mctx(self, root: mctx.RootFnOutput) -> mctx.RootFnOutput:
        """Returns roots from `root_fn` with only the value of the player to move."""
        seat = self.seat(root.embedding)
        return root if seat is None else root.replace(value=of_seat(root.value, seat))


def apply_temperature(logits: Array, config: SearchConfig) -> Array:
    """Divides a network's logits by the prior's temperature.

    The result stays above `MASKED`, so an action that the network masks is not taken to be illegal.
    """
    return jnp.maximum(logits.astype(jnp.float32) / config.prior_temperature, MASKED / 2)


def network_model(env: Env, apply: Apply, config: SearchConfig, discount: float) -> Model:
    """Returns the `game_model` in which the network `apply` evaluates the positions."""

    def evaluate(params: Params, key: Array, state: State) -> tuple[Array, Array]:
        logits, value, *_ = apply(params, jax.vmap(env.observe)(state))
        if value.shape != (wanted := (len(logits), *value_shape(env))):
            raise UserError(f"the network gives values of shape {value.shape}; make it {wanted}")
        logits = apply_temperature(logits, config)
        if config.sensible_moves:
            logits = mask_logits(logits, sensible_actions(env, state))
        return logits, value

    model = game_model(env, evaluate, config, discount)
    if not config.score_share:
        return model
    if has_chance(env) or not has_ownership(env):
        raise UserError(
            "score_share needs two players, no chance, and an ownership_map or two planes of "
            f"stones, which {env.name} does not have; set it to 0"
        )

    def recurrent_fn(
        params: Params, key: Array, action: Array, parent: State
    ) -> tuple[mctx.RecurrentFnOutput, State]:
        output, child = model.recurrent_fn(params, key, action, parent)
        reward = scored_reward(env, config, parent.player, child) / env.max_return
        return output.replace(reward=jnp.where(parent.finished, 0, reward)), child

    return model._replace(recurrent_fn=recurrent_fn)


def scored_reward(env: Env, config: SearchConfig, mover: Array, after: State) -> Array:
    """Returns what the moves that led to `after` paid `mover` `[B]`, with the score's share."""
    if config.score_share:
        after = jax.vmap(lambda state: with_score(env, state, config.score_share))(after)
    return mover_view(mover, after)[0]


def game_model(env: Env, evaluate: Evaluator, config: SearchConfig, discount: float = 1.0) -> Model:
    """Returns the model that follows the true rules of `env`, and whose embeddings are its states.

    Rewards and values are in units of `env.max_return`.
    """
    if config.afterstates and (env.num_players > 1 or env.random_steps or not env.num_outcomes):
        raise UserError(
            "afterstates need one player, and a list of the chance outcomes, which "
            f"{env.name} does not have; turn them off"
        )
    if not env.random_steps:
        return _explicit_model(env, evaluate, discount, afterstates=config.afterstates)

    def evaluate_unwrapped(params: Params, key: Array, state: State) -> tuple[Array, Array]:
        return evaluate(params, key, SampledChanceEnv.unwrap(state))

    wrapped = SampledChanceEnv(env, config.outcomes_drawn)
    model = _explicit_model(wrapped, evaluate_unwrapped, discount)

    def root_fn(params: Params, key: Array, state: State) -> mctx.RootFnOutput:
        return model.root_fn(params, key, jax.vmap(SampledChanceEnv.wrap)(state))

    return model._replace(root_fn=root_fn)


def _explicit_model(
    env: Env, evaluate: Evaluator, discount: float, *, afterstates: bool = False
) -> Model:
    """Returns the model of a game that has no chance, or that lists its chance outcomes."""
    per_player, max_return = needs_value_per_player(env), env.max_return

    def result_for(mover: Array, after: State) -> tuple[Array, Array]:
        return (
            (after.rewards, jnp.ones_like(after.rewards))
            if per_player
            else mover_view(mover, after)
        )

    def discount_where(counts: Array) -> Array:
        """Returns the discount where `counts` `[B]` is true, or else 1, to multiply values by."""
        discounts = jnp.where(counts, discount, 1)
        return discounts[:, None] if per_player else discounts

    def evaluate_player_node(params: Params, key: Array, state: State) -> tuple[Array, Array]:
        logits, value = evaluate(params, key, state)
        value = zero_where(state.finished, value.astype(jnp.float32))
        value = in_turn_order(value, -state.player) if per_player else value
        return mask_logits(logits, state.legal), value

    def evaluate_an_outcome(params: Params, key: Array, state: State) -> tuple[Array, Array]:
        # Most networks know only players' turns, so a chance node gets one sampled outcome's value.
        draw_key, evaluate_key = jax.random.split(key)
        sample = BatchedEnv(env).after_chance(unpaid(state), draw_key)
        logits, value = evaluate_player_node(params, evaluate_key, sample)
        reward, sign = result_for(state.player, sample)
        return logits, reward / max_return + sign * value * discount_where(awaits_chance(state))

    def evaluate_any_node(params: Params, key: Array, state: State) -> tuple[Array, Array]:
        rate = evaluate_player_node if afterstates else evaluate_an_outcome
        logits, value = rate(params, key, state)
        chances = jax.vmap(env.chances)(state)
        chance_logits = mask_logits(jnp.log(chances), chances > 0)
        width = max(env.num_actions, env.num_outcomes)
        logits, chance_logits = pad_logits(logits, width), pad_logits(chance_logits, width)
        return select(awaits_chance(state), chance_logits, logits), value

    def root_fn(params: Params, key: Array, state: State) -> mctx.RootFnOutput:
        evaluate_node = evaluate_any_node if env.num_outcomes else evaluate_player_node
        logits, value = evaluate_node(params, key, state)
        # mctx keeps expanding below a finished game. A flat prior keeps that subtree shallow.
        logits = jnp.where(state.finished[:, None], 0, logits)
        return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)

    def recurrent_fn(
        params: Params, key: Array, action: Array, parent: State
    ) -> tuple[mctx.RecurrentFnOutput, State]:
        step_key, evaluate_key = jax.random.split(key)
        child = jax.vmap(env.step)(parent, action, jax.random.split(step_key, len(action)))
        edge_discount: Array | float = discount
        if env.num_outcomes:
            after_outcome = jax.vmap(env.chance_step)(unpaid(parent), action)
            child = select(awaits_chance(parent), after_outcome, child)
            # A move and the chance outcomes that follow it are discounted once, together.
            edge_discount = discount_where(~awaits_chance(child))
        reward, sign = result_for(parent.player, child)
        child = select(parent.finished, parent, child)
        prediction = root_fn(params, evaluate_key, child)
        output = mctx.RecurrentFnOutput(
            reward=zero_where(parent.finished, reward / max_return),
            discount=zero_where(child.finished, edge_discount * sign),
            prior_logits=prediction.prior_logits,
            value=prediction.value,
        )
        return output, child

    model = Model(root_fn, recurrent_fn)
    if per_player:
        model = model._replace(seat=lambda state: jnp.maximum(state.player, 0))
    if afterstates:
        model = model._replace(node_value=value_from_afterstate)
    return model._replace(is_chance=awaits_chance) if env.num_outcomes else model


def pad_logits(logits: Array, width: int) -> Array:
    """Returns `logits` `[B, N]` as `[B, width]`, in which the further edges are masked."""
    return jnp.pad(logits, [(0, 0), (0, width - logits.shape[1])], constant_values=MASKED)


def mover_view(mover: Array, after: State) -> tuple[Array, Array]:
    """Returns the result of a move from the point of view of the player who made it.

    Args:
        mover: int32 `[B]`: the player who moved. Chance takes the point of view of player 0.
        after: The states that the moves led to.

    Returns:
        The mover's reward `[B]`, and the sign `[B]` that converts a value for the next player into
        one for the mover. The sign is +1 if the same player moves again, and otherwise -1.
    """
    mover, next_mover = jnp.maximum(mover, 0), jnp.maximum(after.player, 0)
    is_mover = jnp.arange(after.rewards.shape[1]) == mover[:, None]
    return jnp.sum(after.rewards * is_mover, axis=1), jnp.where(next_mover == mover, 1.0, -1.0)
