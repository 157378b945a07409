"""The usual way to write self-play in JAX, with a pgx env and mctx's stock Gumbel search."""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero.networks.base import Apply

if TYPE_CHECKING:
    import pgx


def search(
    game: "pgx.Env", apply: Apply, params: Params, key: Array, state: "pgx.State", simulations: int
) -> mctx.PolicyOutput:
    """Runs mctx's Gumbel search from a batch of pgx states, in a game whose players alternate."""

    def evaluate(state: "pgx.State") -> tuple[Array, Array]:
        logits, value = apply(params, state.observation)
        logits = jnp.where(state.legal_action_mask, logits, jnp.finfo(logits.dtype).min)
        return logits, jnp.where(state.terminated, 0, value)

    def recurrent_fn(
        params: Params, key: Array, action: Array, parent: "pgx.State"
    ) -> tuple[mctx.RecurrentFnOutput, "pgx.State"]:
        child = jax.vmap(game.step)(parent, action)
        logits, value = evaluate(child)
        output = mctx.RecurrentFnOutput(
            reward=child.rewards[jnp.arange(len(action)), parent.current_player],
            discount=jnp.where(child.terminated, 0.0, -1.0),
            prior_logits=logits,
            value=value,
        )
        return output, child

    logits, value = evaluate(state)
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
    return mctx.gumbel_muzero_policy(
        params, key, root, recurrent_fn, simulations, ~state.legal_action_mask
    )


def self_play(
    game: "pgx.Env",
    apply: Apply,
    params: Params,
    key: Array,
    state: "pgx.State",
    simulations: int,
    moves: int,
) -> tuple["pgx.State", dict[str, Array]]:
    """Plays `moves` moves. Returns the final states, and a trajectory `[moves, B, ...]`."""
    from pgx.experimental import auto_reset

    step, batch = jax.vmap(auto_reset(game.step, game.init)), len(state.terminated)

    def move(state: "pgx.State", key: Array) -> tuple["pgx.State", dict[str, Array]]:
        search_key, reset_key = jax.random.split(key)
        # `auto_reset` leaves `terminated` set on a new board, from which a search does nothing.
        state = state.replace(terminated=jnp.zeros(batch, bool))
        found = search(game, apply, params, search_key, state, simulations)
        after = step(state, found.action, jax.random.split(reset_key, batch))
        return after, {
            "observation": state.observation,
            "policy": found.action_weights,
            "reward": after.rewards[jnp.arange(batch), state.current_player],
            "terminated": after.terminated,
        }

    return jax.lax.scan(move, state, jax.random.split(key, moves))
