"""Search in a learned model. The game gives the root's observation and legal moves, and no more."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.masks import mask_logits
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.networks.world_model import WorldModel, expected_sign, require_scale
from jaxzero.search.config import SearchConfig
from jaxzero.search.model import Model, tempered
from jaxzero.search.planner import Plan, search

LearnedPlanner = Callable[[Any, Array, Array, Array], Plan]
"""`(params, key, observations [B, ...], legal [B, A]) -> Plan`."""


def make_learned_planner(
    env: Env,
    network: WorldModel,
    config: SearchConfig,
    *,
    discount: float = 1.0,
    policy: Callable[..., mctx.PolicyOutput] | None = None,
) -> LearnedPlanner:
    """As `make_planner`, but in what `network` predicts. `env` gives only the unit of values."""
    if config.reuse:
        raise UserError("a learned model's tree holds no real position to reuse; clear reuse")
    if config.proofs == "on":
        raise UserError("a learned model can prove nothing; set proofs to 'auto'")
    require_scale(network, env)

    def predicted(params: Any, latents: Any) -> tuple[Array, Array]:
        logits, value, *_ = network.predict(params, latents)
        return tempered(logits, config), network.to_number(value)

    def root_fn(params: Any, key: Array, seen: tuple[Array, Array]) -> mctx.RootFnOutput:
        observations, legal = seen
        logits, value = predicted(params, latents := network.represent(params, observations))
        logits = mask_logits(logits, legal)
        return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=latents)

    def recurrent_fn(
        params: Any, key: Array, action: Array, latents: Any
    ) -> tuple[mctx.RecurrentFnOutput, Any]:
        latents, reward, sign, *_ = network.advance(params, latents, action)
        logits, value = predicted(params, latents)
        output = mctx.RecurrentFnOutput(
            reward=network.to_number(reward),
            discount=discount * expected_sign(sign),
            prior_logits=logits,
            value=value,
        )
        return output, latents

    def plan(params: Any, key: Array, observations: Array, legal: Array) -> Plan:
        root = root_fn(params, key, (observations, legal))
        model = Model(root_fn, recurrent_fn)
        return search(model, config, params, key, root, jnp.asarray(legal), policy=policy)

    return plan
