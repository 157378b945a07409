"""The two built-in searches, Gumbel and PUCT, as mctx policies that respect illegal actions."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.masks import MASKED, mask_logits
from jaxzero.search.config import SearchConfig
from jaxzero.search.nodes import ROOT

MakeLoop = Callable[[mctx.RootActionSelectionFn, mctx.InteriorActionSelectionFn], mctx.LoopFn]
"""A function that returns mctx's `loop_fn`, given the root and the interior selection rules."""


def gumbel_policy(
    params: Params,
    key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    make_loop: MakeLoop,
    config: SearchConfig,
) -> mctx.PolicyOutput:
    """Runs Gumbel search, with Sequential Halving at the root (Danihelka et al., 2022)."""
    legal = root.prior_logits != MASKED
    qtransform = functools.partial(
        mctx.qtransform_completed_by_mix_value,
        value_scale=config.value_scale,
        rescale_values=config.rescale_values,
    )
    settings = {
        "num_simulations": config.simulations,
        "max_num_considered_actions": min(config.considered_actions, legal.shape[1]),
        "qtransform": qtransform,
    }
    at_root = functools.partial(mctx.gumbel_muzero_root_action_selection, **settings)
    interior = functools.partial(
        mctx.gumbel_muzero_interior_action_selection, qtransform=qtransform
    )
    return mctx.gumbel_muzero_policy(
        params,
        key,
        root,
        recurrent_fn,
        invalid_actions=~legal,
        gumbel_scale=config.gumbel_scale,
        loop_fn=make_loop(at_root, interior),
        **settings,
    )


def puct_policy(
    params: Params,
    key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    make_loop: MakeLoop,
    config: SearchConfig,
) -> mctx.PolicyOutput:
    """Runs AlphaZero's PUCT search (Silver et al., 2018), and samples an action by visit count.

    It is the same as `mctx.muzero_policy`, except that the Dirichlet noise goes to legal actions
    only.
    """
    legal = root.prior_logits != MASKED
    noise_key, search_key, action_key = jax.random.split(key, 3)
    if config.dirichlet_fraction > 0:
        noisy_logits = _add_dirichlet_noise(noise_key, root.prior_logits, legal, config)
        root = root.replace(prior_logits=noisy_logits)
    interior = functools.partial(
        mctx.muzero_action_selection,
        pb_c_init=config.exploration,
        qtransform=functools.partial(puct_qtransform, config=config),
    )
    at_root = functools.partial(interior, depth=0)
    tree = mctx.search(
        params,
        search_key,
        root=root,
        recurrent_fn=recurrent_fn,
        root_action_selection_fn=at_root,
        interior_action_selection_fn=interior,
        num_simulations=config.simulations,
        invalid_actions=~legal,
        loop_fn=make_loop(at_root, interior),
    )
    weights = tree.children_visits[:, ROOT] / config.simulations
    action = jax.random.categorical(action_key, jnp.log(weights))
    return mctx.PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def puct_qtransform(tree: mctx.Tree, node: Array, *, config: SearchConfig) -> Array:
    """Returns the Q-values `[A]` that PUCT uses at `node`, as one of mctx's `qtransform`s.

    Unless values are rescaled, an untried action gets the node's value less `first_play_reduction`.
    An illegal action gets minus infinity. mctx masks only the root, and a prior of zero does not
    keep PUCT from an illegal action when every legal one loses.
    """
    if config.rescale_values:
        q = mctx.qtransform_by_parent_and_siblings(tree, node)
    else:
        untried = tree.node_values[node] - config.first_play_reduction
        q = jnp.where(tree.children_visits[node] > 0, tree.qvalues(node), untried)
    return jnp.where(tree.children_prior_logits[node] == MASKED, -jnp.inf, q)


def _add_dirichlet_noise(key: Array, logits: Array, legal: Array, config: SearchConfig) -> Array:
    log_gammas = jax.random.loggamma(key, config.dirichlet_alpha, legal.shape)
    noise = jax.nn.softmax(mask_logits(log_gammas, legal))
    fraction = config.dirichlet_fraction
    prior = (1 - fraction) * jax.nn.softmax(logits) + fraction * noise
    return mask_logits(jnp.log(jnp.maximum(prior, jnp.finfo(prior.dtype).tiny)), legal)
