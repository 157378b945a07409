"""Gating, as in AlphaGo Zero: new weights must win a match before they play."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.loops import any_lane
from jaxzero._utils.trees import select
from jaxzero.algorithms.alphazero.config import GatingConfig
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import device_count, total
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.search.planner import Planner


class Gate(NamedTuple):
    candidate: Any
    """The weights that would play if there were no gate."""
    waited: Array
    """int32 `[]`: iterations since the last match."""


def challenge(
    env: Env,
    planner: Planner,
    config: GatingConfig,
    gate: Gate,
    champion: Any,
    key: Array,
    axis_name: str | None,
) -> tuple[Gate, Any, Metrics]:
    """One iteration at the gate, with a match if one is due. Also gives the weights to play."""
    waited = (gate.waited + 1) % config.every
    due, pairs = waited == 0, config.games // 2 // device_count(axis_name)
    start_key, play_key = jax.random.split(key)
    openings = BatchedEnv(env).after_random_moves(start_key, pairs, config.opening_moves)
    returns = _duel(env, planner, (gate.candidate, champion), openings, play_key, due)
    wins, losses = total((jnp.sum(returns > 0), jnp.sum(returns < 0)), axis_name)
    share = wins / (wins + losses)  # NaN, and so no promotion, if no game was decided.
    promoted = share >= config.win_share
    params = jax.tree.map(lambda new, old: jnp.where(promoted, new, old), gate.candidate, champion)
    metrics = {"gate_win_share": share, "gate_promoted": jnp.where(due, promoted, jnp.nan)}
    return gate._replace(waited=waited), params, metrics


def _duel(
    env: Env, planner: Planner, sides: tuple[Any, Any], openings: Games, key: Array, due: Array
) -> Array:
    """The first side's returns `[2 * B]` from each opening in each seat; zeros if not `due`."""
    start = jax.tree.map(lambda x: jnp.concatenate([x, x]), openings)
    lanes = jnp.arange(len(start.moves))
    seat = lanes // len(openings.moves)
    both = jax.tree.map(lambda *weights: jnp.stack(weights), *sides)

    def move(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        key, games, returns, going = carry
        key, plan_key, step_key = jax.random.split(key, 3)
        # Players need not alternate, so both sides search every game.
        best = jax.lax.map(lambda params: planner(params, plan_key, games.state, None).best, both)
        action = jnp.where(games.state.player == seat, best[0], best[1])
        after = BatchedEnv(env).advance(games, action, step_key)
        returns += jnp.where(going, after.state.rewards[lanes, seat], 0)
        going &= ~after.state.finished
        return key, select(going, after, games), returns, going

    # A loop of no turns, since under `vmap` a `cond` would play the match every time.
    carry = key, start, jnp.zeros(len(lanes)), jnp.full(len(lanes), due)
    return jax.lax.while_loop(lambda carry: any_lane(carry[3]), move, carry)[2]
