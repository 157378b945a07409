"""mctx's two search policies, set up for games."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.masks import MASKED, mask_logits
from jaxzero.search.config import SearchConfig
from jaxzero.search.nodes import ROOT

MakeLoop = Callable[[mctx.RootActionSelectionFn, mctx.InteriorActionSelectionFn], mctx.LoopFn]


def gumbel_policy(
    params: Any,
    key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    make_loop: MakeLoop,
    config: SearchConfig,
) -> mctx.PolicyOutput:
    """Policy improvement by planning with Gumbel (Danihelka et al., 2022)."""
    legal = root.prior_logits != MASKED
    qtransform = functools.partial(
        mctx.qtransform_completed_by_mix_value,
        value_scale=config.value_scale,
        rescale_values=config.rescale_values,
    )
    halving = {
        "num_simulations": config.simulations,
        "max_num_considered_actions": min(config.considered_actions, legal.shape[1]),
        "qtransform": qtransform,
    }
    at_root = functools.partial(mctx.gumbel_muzero_root_action_selection, **halving)
    below = functools.partial(mctx.gumbel_muzero_interior_action_selection, qtransform=qtransform)
    return mctx.gumbel_muzero_policy(
        params,
        key,
        root,
        recurrent_fn,
        invalid_actions=~legal,
        gumbel_scale=config.gumbel_scale,
        loop_fn=make_loop(at_root, below),
        **halving,
    )


def puct_policy(
    params: Any,
    key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    make_loop: MakeLoop,
    config: SearchConfig,
) -> mctx.PolicyOutput:
    """AlphaZero's search (Silver et al., 2018), with a move drawn in proportion to its visits.

    This is `mctx.muzero_policy` but for the noise, which that spreads over illegal moves too.
    """
    legal = root.prior_logits != MASKED
    noise_key, search_key, action_key = jax.random.split(key, 3)
    if config.dirichlet_fraction > 0:
        root = root.replace(prior_logits=_with_noise(noise_key, root.prior_logits, legal, config))
    below = functools.partial(
        mctx.muzero_action_selection,
        pb_c_init=config.exploration,
        qtransform=functools.partial(puct_qtransform, config=config),
    )
    at_root = functools.partial(below, depth=0)
    tree = mctx.search(
        params,
        search_key,
        root=root,
        recurrent_fn=recurrent_fn,
        root_action_selection_fn=at_root,
        interior_action_selection_fn=below,
        num_simulations=config.simulations,
        invalid_actions=~legal,
        loop_fn=make_loop(at_root, below),
    )
    weights = tree.children_visits[:, ROOT] / config.simulations
    action = jax.random.categorical(action_key, jnp.log(weights))
    return mctx.PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def puct_qtransform(tree: mctx.Tree, node: Array, *, config: SearchConfig) -> Array:
    """Q-values `[A]`: rescaled, or as they are with a little under the node's for untried moves.

    mctx masks only the root. A zero prior alone does not keep PUCT off an illegal move when every
    legal one loses, so here such a move is worth minus infinity.
    """
    if config.rescale_values:
        q = mctx.qtransform_by_parent_and_siblings(tree, node)
    else:
        untried = tree.node_values[node] - config.first_play_reduction
        q = jnp.where(tree.children_visits[node] > 0, tree.qvalues(node), untried)
    return jnp.where(tree.children_prior_logits[node] == MASKED, -jnp.inf, q)


def _with_noise(key: Array, logits: Array, legal: Array, config: SearchConfig) -> Array:
    log_gammas = jax.random.loggamma(key, config.dirichlet_alpha, legal.shape)
    noise = jax.nn.softmax(mask_logits(log_gammas, legal))
    share = config.dirichlet_fraction
    prior = (1 - share) * jax.nn.softmax(logits) + share * noise
    return mask_logits(jnp.log(jnp.maximum(prior, jnp.finfo(prior.dtype).tiny)), legal)
