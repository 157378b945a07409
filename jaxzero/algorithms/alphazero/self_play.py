"""The self-play phase: every lane makes a few moves, and the ring takes the positions."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.algorithms.alphazero.config import AlphaZeroConfig, SelfPlayConfig
from jaxzero.algorithms.alphazero.examples import return_terms, settle, settling_span
from jaxzero.algorithms.alphazero.forks import runner_up
from jaxzero.algorithms.alphazero.state import Lanes
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import tally, total
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, TimeStep, nth_legal
from jaxzero.search.model import mover_view
from jaxzero.search.planner import Plan, Planner


def self_play(
    env: Env,
    planner: Planner,
    config: AlphaZeroConfig,
    params: Any,
    lanes: Lanes,
    axis_name: str | None,
) -> tuple[Lanes, Metrics]:
    batched = BatchedEnv(env)

    def move(lanes: Lanes, key: Array) -> tuple[Lanes, Any]:
        plan_key, env_key, draws_key = jax.random.split(key, 3)
        draws = jax.random.uniform(draws_key, (4, len(lanes.key)))
        now, fork = batched.observe(lanes.games), lanes.fork
        plan = planner(params, plan_key, now.state)
        action, explored = choose(plan, now, config.self_play, draws[:2])
        games, after = batched.step(lanes.games, action, env_key)
        if fork is not None:
            branch, weight = runner_up(batched, lanes.games, plan, action, env_key)
            fork = fork.offer(branch, weight * config.self_play.fork_decay**now.moves, draws[2])
            games, fork = fork.take(games, after.finished, draws[3] < config.self_play.fork_share)
        reward, sign = mover_view(now.player, after.state)
        example = {"observation": now.observation, "legal": now.legal, "policy": plan.policy}
        example |= return_terms(
            plan.value,
            reward,
            discount=jnp.where(after.terminated, 0, config.discount * sign),
            cut=explored | after.truncated,
            search_share=config.search_value_share,
        )
        lanes = lanes._replace(
            games=games,
            fork=fork,
            ring=lanes.ring.add(jax.tree.map(lambda x: x[:, None], example)),
            unsettled=jnp.where(after.finished, 0, lanes.unsettled + 1),
        )
        return lanes, (after.moves, after.finished, after.truncated)

    lanes, key = lanes.next_key()
    moves = config.self_play.moves
    lanes, (lengths, finished, truncated) = jax.lax.scan(move, lanes, jax.random.split(key, moves))
    ring = settle(lanes.ring, lanes.unsettled, settling_span(env, moves))
    return lanes._replace(ring=ring), {
        "env_steps": total(jnp.int32(finished.size), axis_name),
        "games": total(finished.sum(), axis_name),
        "truncated_games": total(truncated.sum(), axis_name),
        "game_length": tally(lengths, finished, axis_name),
    }


def choose(plan: Plan, now: TimeStep, config: SelfPlayConfig, draws: Array) -> tuple[Array, Array]:
    """The moves to play `[B]`, and where a random one has displaced the search's.

    Args:
        draws: uniform `[2, B]`.
    """
    planned = jnp.where(now.moves < config.sampled_moves, plan.action, plan.best)
    opening = now.moves < config.opening_moves
    share = jnp.where(opening, config.random_opening_share, config.random_share)
    coin, fraction = draws
    action = jnp.where(coin < share, nth_legal(fraction, now.legal), planned)
    return action, action != planned
