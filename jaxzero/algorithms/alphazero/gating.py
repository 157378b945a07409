"""Gating, as in AlphaGo Zero: new weights must win a match before they are used for self-play."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.common import device_count, play_to_end, sum_over_devices
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, TimeStep


class Gate(NamedTuple):
    """The challenger, and how long it has waited for a match."""

    candidate: Params
    """The weights that would play if there were no gate."""
    waited: Array
    """The iterations since the last match, int32 `[]`."""


def challenge(
    env: Env,
    config: AlphaZeroConfig,
    best_moves: Callable[[Params, TimeStep, Array], Array],
    shared: PyTree,
    key: Array,
    axis_name: str | None,
) -> tuple[PyTree, Metrics]:
    """Plays a match if one is due, and promotes a candidate that wins it to `shared.params`."""
    (candidate, waited), gating = shared.gate, config.gating
    waited, (start_key, play_key) = (waited + 1) % gating.every, jax.random.split(key)
    due, pairs = waited == 0, gating.games // 2 // device_count(axis_name)
    openings = BatchedEnv(env).after_random_moves(start_key, pairs, gating.opening_moves)
    games = jax.tree.map(lambda x: jnp.concatenate([x, x]), openings)
    seat = jnp.arange(2 * pairs) // pairs  # The candidate plays each opening from both seats.
    both = jax.tree.map(lambda *weights: jnp.stack(weights), candidate, shared.params)

    def act(now: TimeStep, key: Array) -> tuple[Array, None]:
        # Players need not alternate, so both sides search every game.
        best = jax.lax.map(lambda params: best_moves(params, now, key), both)
        return jnp.where(now.player == seat, best[0], best[1]), None

    returns = play_to_end(env, games, act, play_key, due).returns[jnp.arange(2 * pairs), seat]
    wins, losses = sum_over_devices((jnp.sum(returns > 0), jnp.sum(returns < 0)), axis_name)
    share = wins / (wins + losses)  # This is NaN, and so no promotion, if no game was decided.
    params = optax.tree.where(promoted := share >= gating.win_share, candidate, shared.params)
    metrics = {"gate_win_share": share, "gate_promoted": jnp.where(due, promoted, jnp.nan)}
    return shared._replace(params=params, gate=Gate(candidate, waited)), metrics
