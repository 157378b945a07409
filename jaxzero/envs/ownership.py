"""Who owns each cell when a game ends, and the lead. Both teach more than the result alone."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env, State, observation_spec
from jaxzero.envs.hints import defines

CLEAR_LEAD = 0.3
"""A lead of this share of the cells is worth tanh(1), to a search and to a new network alike."""


def has_ownership(env: Env) -> bool:
    """Returns whether `owners` works for this game."""
    spec = observation_spec(env)
    has_stones = isinstance(spec, jax.ShapeDtypeStruct) and spec.ndim == 3 and spec.shape[2] > 1
    is_duel = env.num_players == 2 and env.zero_sum
    return is_duel and (defines(env, "ownership_map") or has_stones)


def owners(env: Env, state: State) -> Array:
    """Returns one state's `[rows, columns]`, with +1 for player 0's cells and -1 for player 1's.

    A game with no `ownership_map` is taken to show the current player's stones on the first plane
    of its observation, and the opponent's on the second.
    """
    if defines(env, "ownership_map"):
        return env.ownership_map(state).astype(jnp.float32)
    stones = jnp.float32(env.observe(state)[..., :2] != 0)
    return (stones[..., 0] - stones[..., 1]) * jnp.where(state.player == 1, -1, 1)


def lead_of(env: Env, state: State) -> Array:
    """Returns player 0's lead in one state, in cells."""
    return env.score_lead(state) if defines(env, "score_lead") else owners(env, state).sum()


def with_score(env: Env, state: State, share: float) -> State:
    """Returns one state, in which `share` of a final reward follows the margin of victory."""
    clear_lead = CLEAR_LEAD * owners(env, state).size
    margin = env.max_return * jnp.tanh(lead_of(env, state) / clear_lead) * jnp.array([1, -1])
    mixed = (1 - share) * state.rewards + share * margin
    return state._replace(rewards=jnp.where(state.terminated, mixed, state.rewards))
