"""Keeps a user's own mctx policy to legal actions, which mctx enforces only at the root.

A prior of zero is not enough, because PUCT prefers an untried illegal action to a legal one that
loses. So during the search, each illegal action plays a legal one in its place. Afterwards, its
visits are credited to the action that it really played.
"""

from collections.abc import Callable

import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero.envs.base import State

MctxPolicy = Callable[..., mctx.PolicyOutput]
"""A function `(params, key, root, recurrent_fn, *, invalid_actions) -> mctx.PolicyOutput`."""


def restrict_to_legal(policy: MctxPolicy) -> MctxPolicy:
    """Wraps `policy` so that it plays only legal actions. The embeddings must be game states."""

    def legal_policy(
        params: Params,
        key: Array,
        root: mctx.RootFnOutput,
        recurrent_fn: mctx.RecurrentFn,
        *,
        invalid_actions: Array,
    ) -> mctx.PolicyOutput:
        def legal_recurrent_fn(
            params: Params, key: Array, action: Array, state: State
        ) -> tuple[mctx.RecurrentFnOutput, State]:
            played = _actions_played(state)[jnp.arange(len(action)), action]
            return recurrent_fn(params, key, played, state)

        output = policy(params, key, root, legal_recurrent_fn, invalid_actions=invalid_actions)
        return output.replace(search_tree=_credit_legal_actions(output.search_tree))

    return legal_policy


def _actions_played(state: State) -> Array:
    """Returns int32 `[..., A]`, mapping a legal action to itself and any other to a legal one."""
    actions = jnp.arange(state.legal.shape[-1])
    legal = state.legal | state.finished[..., None]
    legal_first = jnp.argsort(~legal, axis=-1, stable=True)
    ranks = actions % jnp.maximum(legal.sum(axis=-1, keepdims=True), 1)
    return jnp.where(legal, actions, jnp.take_along_axis(legal_first, ranks, axis=-1))


def _credit_legal_actions(tree: mctx.Tree) -> mctx.Tree:
    """Merges the edges that played the same legal action.

    Their visits are added up, and the child of the most visited edge becomes that action's child.
    """
    played, visits = _actions_played(tree.embeddings), tree.children_visits
    batch, size, num_actions = visits.shape
    lanes = jnp.arange(batch)[:, None]
    edges = lanes[..., None], jnp.arange(size)[:, None], played
    total = jnp.zeros_like(visits).at[edges].add(visits)
    most = jnp.zeros_like(visits).at[edges].max(visits)
    is_most = visits == most[edges]
    source = jnp.zeros_like(visits).at[edges].max(jnp.where(is_most, jnp.arange(num_actions), 0))

    def from_most_visited(field: Array, fill: int = 0) -> Array:
        return jnp.where(total > 0, jnp.take_along_axis(field, source, axis=2), fill)

    taken = played[lanes, tree.parents, tree.action_from_parent]
    return tree.replace(
        children_visits=total,
        children_index=from_most_visited(tree.children_index, mctx.Tree.UNVISITED),
        children_rewards=from_most_visited(tree.children_rewards),
        children_discounts=from_most_visited(tree.children_discounts),
        children_values=from_most_visited(tree.children_values),
        action_from_parent=jnp.where(tree.parents < 0, tree.action_from_parent, taken),
    )
