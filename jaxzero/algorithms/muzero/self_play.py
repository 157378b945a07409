"""The self-play phase: every lane makes a few moves, and the replay takes the positions."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.loops import any_lane
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.common.acting import Standing, choose
from jaxzero.algorithms.common.history import as_learnt, last_slot, with_moves
from jaxzero.algorithms.common.targets import Target
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.history import searched_slot
from jaxzero.algorithms.muzero.state import Lanes
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.networks.world_model import WorldModel
from jaxzero.search.learned import LearnedPlanner


def self_play(
    env: Env,
    network: WorldModel,
    planner: LearnedPlanner,
    targets: Mapping[str, Target],
    config: MuZeroConfig,
    params: Any,
    lanes: Lanes,
    key: Array,
    axis_name: str | None,
) -> tuple[Lanes, Metrics]:
    batched, count = BatchedEnv(env), len(lanes.key)

    def move(carry: tuple[Games, Array], key: Array) -> tuple[tuple[Games, Array], Any]:
        games, gained = carry
        plan_key, env_key, draws_key = jax.random.split(key, 3)
        now = batched.observe(games)
        plan = planner(params, plan_key, now.observation, now.legal)._replace(tree=None)
        draws = jax.random.uniform(draws_key, (2, count))
        action, explored = choose(plan, now, config.self_play, draws)
        games, after = batched.step(games, action, env_key)
        learnt = as_learnt(after, config)
        slot = searched_slot(env, now, plan, action, learnt) | {"explored": explored}
        slot |= {name: target.compute(now, plan, after) for name, target in targets.items()}
        standing = Standing.after(env, now, after, gained, ends_seen=True)
        return (games, standing.carried), (slot, last_slot(slot, learnt), standing)

    (games, gained), (moves, lasts, standings) = jax.lax.scan(
        move, (lanes.games, lanes.gained), jax.random.split(key, config.self_play.moves)
    )
    # A game that a limit cut short ends on the network's value. One test serves all the moves.
    values = jax.lax.cond(
        any_lane(standings.truncated),
        lambda: jax.lax.map(lambda seen: network.evaluate(params, seen)[1], lasts["observation"]),
        lambda: jnp.zeros((config.self_play.moves, count)),
    )
    lasts["value"] = jnp.where(lasts["sign"] == 0, 0, values)
    replay = with_moves(lanes.replay, moves, lasts, standings.finished)
    return Lanes(lanes.key, games, gained, replay), standings.metrics(axis_name)
