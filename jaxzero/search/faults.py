"""Finds faults in a game's rules among the positions that a search has visited."""

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.envs.faults import faults_in
from jaxzero.search.chance import PendingMove, SampledChanceEnv
from jaxzero.search.nodes import ROOT


def faults_in_trees(env: Env, trees: mctx.Tree | None, moves: Array) -> Array:
    """Checks every position in a batch of search trees for the faults in `envs/faults.py`.

    An observation that is not finite shows up in its node's value, so only the one suspect node of
    each tree has to be observed again.

    Args:
        env: The game that was searched.
        trees: The trees. Those that hold no game states, such as a learned model's, have no faults.
        moves: int32 `[B]`: the number of moves played before each root. A search continues past the
            game's move limit, where the rules need not hold, so those nodes are not checked.

    Returns:
        The code of a fault in each tree, int32 `[B]` or a scalar, which is 0 if there is none.
    """
    states = getattr(trees, "embeddings", None)
    if trees is None or not isinstance(states, State):
        return jnp.int32(0)
    if isinstance(states.board, PendingMove):
        states = SampledChanceEnv.unwrap(states)
    moves_left = env.max_moves - moves[:, None] - _node_depths(trees.parents)
    used = (trees.node_visits > 0) & (moves_left >= 0)
    to_move = used & (moves_left > 0) & ~states.finished & (states.player != CHANCE)
    states = states._replace(rewards=jnp.where(used[..., None], states.rewards, 0))
    faulty = to_move & (~states.legal.any(axis=2) | ~jnp.isfinite(trees.raw_values))
    suspect = jnp.argmax(faulty | ~jnp.isfinite(states.rewards).all(axis=2), axis=1)
    state, to_move = jax.tree.map(lambda x: x[jnp.arange(len(x)), suspect], (states, to_move))
    return faults_in(jax.vmap(env.observe)(state), state.legal, state.rewards, to_move)


def _node_depths(parents: Array) -> Array:
    """Returns each node's distance `[B, N]` from its root, by pointer jumping."""
    depths, ancestor = (parents >= 0).astype(jnp.int32), jnp.maximum(parents, ROOT)
    for _ in range(parents.shape[1].bit_length()):
        depths += jnp.take_along_axis(depths, ancestor, axis=1)
        ancestor = jnp.take_along_axis(ancestor, ancestor, axis=1)
    return depths
