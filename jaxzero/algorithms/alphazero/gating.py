"""Gating, as in AlphaGo Zero: new weights must win a match before they are used for self-play."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.loops import any_lane
from jaxzero._utils.trees import select
from jaxzero.algorithms.alphazero.config import GatingConfig
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.common import device_count, sum_over_devices
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.search.planner import Planner


class Gate(NamedTuple):
    """The challenger, and how long it has waited for a match."""

    candidate: Params
    """The weights that would play if there were no gate."""
    waited: Array
    """The iterations since the last match, int32 `[]`."""


class _Match(NamedTuple):
    key: Array
    games: Games
    returns: Array
    going: Array


def challenge(
    env: Env,
    planner: Planner,
    config: GatingConfig,
    gate: Gate,
    champion: Params,
    key: Array,
    axis_name: str | None,
) -> tuple[Gate, Params, Metrics]:
    """Plays a match if one is due. Returns the gate, the weights that now play, and metrics."""
    waited, (start_key, play_key) = (gate.waited + 1) % config.every, jax.random.split(key)
    due, pairs = waited == 0, config.games // 2 // device_count(axis_name)
    openings = BatchedEnv(env).after_random_moves(start_key, pairs, config.opening_moves)
    lanes = jnp.arange(2 * pairs)
    seat = lanes // pairs  # The candidate plays each opening from both seats.
    both = jax.tree.map(lambda *weights: jnp.stack(weights), gate.candidate, champion)

    def move(match: _Match) -> _Match:
        key, plan_key, step_key = jax.random.split(match.key, 3)
        state = match.games.state
        # Players need not alternate, so both sides search every game.
        best = jax.lax.map(lambda params: planner(params, plan_key, state, None).best, both)
        action = jnp.where(state.player == seat, best[0], best[1])
        after = BatchedEnv(env).advance(match.games, action, step_key)
        returns = match.returns + jnp.where(match.going, after.state.rewards[lanes, seat], 0)
        going = match.going & ~after.state.finished
        return _Match(key, select(going, after, match.games), returns, going)

    # With no match due the loop makes no turn. Under `vmap`, a `cond` would play it every time.
    games = jax.tree.map(lambda x: jnp.concatenate([x, x]), openings)
    start = _Match(play_key, games, jnp.zeros(len(lanes)), jnp.full(len(lanes), due))
    returns = jax.lax.while_loop(lambda match: any_lane(match.going), move, start).returns
    wins, losses = sum_over_devices((jnp.sum(returns > 0), jnp.sum(returns < 0)), axis_name)
    share = wins / (wins + losses)  # This is NaN, and so no promotion, if no game was decided.
    promoted = share >= config.win_share
    metrics = {"gate_win_share": share, "gate_promoted": jnp.where(due, promoted, jnp.nan)}
    return (
        Gate(gate.candidate, waited),
        optax.tree.where(promoted, gate.candidate, champion),
        metrics,
    )
