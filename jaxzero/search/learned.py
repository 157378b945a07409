"""Tree search in a learned model of the game, as in MuZero."""

from collections.abc import Callable

import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.masks import mask_logits
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.networks.world_model import WorldModel, expected_sign, require_scale
from jaxzero.search.config import SearchConfig
from jaxzero.search.model import Model, apply_temperature
from jaxzero.search.own_policy import MctxPolicy
from jaxzero.search.planner import Plan, run_search

LearnedPlanner = Callable[[Params, Array, Observation, Array], Plan]
"""A function `(params, key, observations [B, ...], legal [B, A]) -> Plan`."""


def make_learned_planner(
    env: Env,
    network: WorldModel,
    config: SearchConfig,
    *,
    discount: float = 1.0,
    policy: MctxPolicy | None = None,
) -> LearnedPlanner:
    """Makes a planner that searches a learned model of the game, as MuZero does.

    The planner is given only the observation and the legal actions at the root. Below the root, the
    model predicts everything, and no action is masked.

    Args:
        env: The game. Only its `max_return` is used, as the unit of values.
        network: The learned model.
        config: The search's settings.
        discount: The discount per move.
        policy: A policy from mctx, with its settings bound, to use in place of `config.policy`. It
            is called as `policy(params, key, root, recurrent_fn, invalid_actions=mask)`.

    Returns:
        A pure function `(params, key, observations, legal) -> Plan`. The observations have leaves
        `[B, ...]`, and `legal` is bool `[B, A]`.

    Raises:
        UserError: If `config` asks for anything that needs the game's real states, such as tree
            reuse, or if the model's `max_return` is not the game's.
    """
    if config.reuse:
        raise UserError("a learned model's tree holds no real positions to reuse; turn reuse off")
    if config.proofs == "on":
        raise UserError("a search of a learned model cannot prove results; set proofs to 'auto'")
    if config.sensible_moves or config.score_share:
        raise UserError("sensible_moves and score_share need the game's rules; turn both off")
    require_scale(network, env)

    def predict(params: Params, latents: PyTree) -> tuple[Array, Array]:
        logits, value, *_ = network.predict(params, latents)
        return apply_temperature(logits, config), network.to_number(value)

    def root_fn(params: Params, key: Array, inputs: tuple[Observation, Array]) -> mctx.RootFnOutput:
        observations, legal = inputs
        latents = network.represent(params, observations)
        logits, value = predict(params, latents)
        logits = mask_logits(logits, legal)
        return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=latents)

    def recurrent_fn(
        params: Params, key: Array, action: Array, latents: PyTree
    ) -> tuple[mctx.RecurrentFnOutput, PyTree]:
        latents, reward, sign, *_ = network.advance(params, latents, action)
        logits, value = predict(params, latents)
        output = mctx.RecurrentFnOutput(
            reward=network.to_number(reward),
            discount=discount * expected_sign(sign),
            prior_logits=logits,
            value=value,
        )
        return output, latents

    def plan(params: Params, key: Array, observations: Observation, legal: Array) -> Plan:
        root = root_fn(params, key, (observations, legal))
        model = Model(root_fn, recurrent_fn)
        return run_search(model, config, params, key, root, jnp.asarray(legal), policy=policy)

    return plan
