"""Tree search in a learned model of the game, as in MuZero."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.masks import mask_logits
from jaxzero._utils.trees import select
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.networks.world_model import ChanceModel, WorldModel, expected_sign, require_scale
from jaxzero.search.chance import value_from_afterstate
from jaxzero.search.config import SearchConfig
from jaxzero.search.model import Model, apply_temperature, pad_logits
from jaxzero.search.own_policy import MctxPolicy
from jaxzero.search.planner import Plan, run_search

LearnedPlanner = Callable[[Params, Array, Observation, Array], Plan]
"""A function `(params, key, observations [B, ...], legal [B, A]) -> Plan`."""
LEAST_CHANCE = 0.005
"""A chance code that is rarer than this is not searched. An unused one never quite reaches 0."""


class Latent(NamedTuple):
    """What a node holds in the search of a stochastic model."""

    state: PyTree
    is_afterstate: Array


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
    model predicts everything, and no action is masked. If the model has `chance`, a simulation
    follows either an action or an outcome.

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
    if config.afterstates:
        raise UserError("a learned model gets its afterstates from chance codes; turn this off")
    if network.chance is not None and (config.loop == "mctx" or policy is not None):
        raise UserError(
            "the model has chance, which mctx's own loop cannot search; "
            "use loop 'fast', and no policy of your own"
        )
    require_scale(network, env)
    if network.chance is None:
        model = _deterministic_model(network, config, discount)
    else:
        model = _stochastic_model(network, network.chance, config, discount)

    def plan(params: Params, key: Array, observations: Observation, legal: Array) -> Plan:
        root = model.root_fn(params, key, (observations, legal))
        return run_search(model, config, params, key, root, jnp.asarray(legal), policy=policy)

    return plan


def _deterministic_model(network: WorldModel, config: SearchConfig, discount: float) -> Model:
    """Returns the model whose roots are observations with their legal actions."""

    def predict(params: Params, latents: PyTree) -> tuple[Array, Array]:
        logits, value, *_ = network.predict(params, latents)
        return apply_temperature(logits, config), network.to_number(value)

    def root_fn(params: Params, key: Array, inputs: tuple[Observation, Array]) -> mctx.RootFnOutput:
        observations, legal = inputs
        latents = network.represent(params, observations)
        logits, value = predict(params, latents)
        logits = mask_logits(logits[:, : legal.shape[1]], legal)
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

    return Model(root_fn, recurrent_fn)


def _stochastic_model(
    network: WorldModel, chance: ChanceModel, config: SearchConfig, discount: float
) -> Model:
    """Returns the model in which a player's nodes and chance nodes alternate.

    The same two networks serve both kinds, so a simulation runs each of them once.
    """
    plain, actions = _deterministic_model(network, config, discount), chance.num_actions
    width = max(actions, chance.codes)

    def root_fn(params: Params, key: Array, inputs: tuple[Observation, Array]) -> mctx.RootFnOutput:
        root = plain.root_fn(params, key, inputs)
        embedding = Latent(root.embedding, is_afterstate=jnp.zeros(len(root.value), bool))
        return root.replace(prior_logits=pad_logits(root.prior_logits, width), embedding=embedding)

    def recurrent_fn(
        params: Params, key: Array, edge: Array, parent: Latent
    ) -> tuple[mctx.RecurrentFnOutput, Latent]:
        is_outcome = parent.is_afterstate
        step, state = plain.recurrent_fn(params, key, edge + actions * is_outcome, parent.state)
        policy, chances = jnp.split(step.prior_logits, [actions], axis=1)
        chances *= config.prior_temperature  # Probabilities of chance are not flattened.
        least = min(LEAST_CHANCE, 0.9 / chance.codes)  # The likeliest code always stays.
        chances = mask_logits(chances, jax.nn.softmax(chances) >= least)
        output = step.replace(
            reward=jnp.where(is_outcome, step.reward, 0),
            discount=jnp.where(is_outcome, step.discount, 1),
            prior_logits=select(is_outcome, pad_logits(policy, width), pad_logits(chances, width)),
        )
        return output, Latent(state, ~is_outcome)

    return Model(
        root_fn,
        recurrent_fn,
        is_chance=lambda latent: latent.is_afterstate,
        node_value=value_from_afterstate,
    )
