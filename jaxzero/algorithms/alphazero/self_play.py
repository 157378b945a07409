"""The self-play phase: every lane makes a few moves, and the ring takes the positions."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import MAX_WAIT, return_terms, settle, settling_span
from jaxzero.algorithms.alphazero.forks import runner_up
from jaxzero.algorithms.alphazero.state import Lanes
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import total
from jaxzero.algorithms.common.acting import Standing, choose
from jaxzero.algorithms.common.targets import Target, named_at_end
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv
from jaxzero.search.faults import faults_in_trees
from jaxzero.search.model import mover_view
from jaxzero.search.planner import Planner
from jaxzero.search.reuse import cleared_trees


def self_play(
    env: Env,
    planner: Planner,
    targets: Mapping[str, Target],
    config: AlphaZeroConfig,
    params: Any,
    lanes: Lanes,
    key: Array,
    axis_name: str | None,
) -> tuple[Lanes, Metrics]:
    batched = BatchedEnv(env)

    def move(lanes: Lanes, key: Array) -> tuple[Lanes, Any]:
        plan_key, env_key, draws_key = jax.random.split(key, 3)
        draws = jax.random.uniform(draws_key, (4, len(lanes.key)))
        now, fork = batched.observe(lanes.games), lanes.fork
        plan = planner(params, plan_key, now.state, lanes.tree)
        tree, plan = plan.tree, plan._replace(tree=None)
        action, explored = choose(plan, now, config.self_play, draws[:2])
        games, after = batched.step(lanes.games, action, env_key)
        standing = Standing.after(env, now, after, lanes.gained, ends_seen=False)
        if standing.fault is not None:
            deeper = faults_in_trees(env, tree, now.moves)
            standing = standing._replace(fault=jnp.where(standing.fault, standing.fault, deeper))
        gained = standing.carried
        if fork is not None:
            branch, weight = runner_up(
                batched, lanes.games, plan, action, jax.random.fold_in(key, 3)
            )
            weight *= config.self_play.fork_decay**now.moves
            fork = fork.offer(branch, lanes.gained, weight, draws[2])
            wanted = draws[3] < config.self_play.fork_share
            games, gained, fork = fork.take(games, gained, after.finished, wanted)
        reward, sign = mover_view(now.player, after.state)
        closed = after.finished | (lanes.unsettled + 1 >= MAX_WAIT)
        example = {"observation": now.observation, "legal": now.legal, "policy": plan.policy}
        example |= return_terms(
            plan.value,
            reward / env.max_return,
            discount=jnp.where(after.terminated, 0, config.discount * sign),
            cut=explored | (closed & ~after.terminated),
            search_share=config.search_value_share,
        )
        example |= {name: target.compute(now, plan, after) for name, target in targets.items()}
        if named_at_end(targets):
            example["last"] = after.finished
        lanes = lanes._replace(
            games=games,
            gained=gained,
            fork=fork,
            tree=cleared_trees(tree, after.finished) if config.search.reuse else None,
            ring=lanes.ring.add(jax.tree.map(lambda x: x[:, None], example)),
            unsettled=jnp.where(closed, 0, lanes.unsettled + 1),
        )
        return lanes, (standing, plan.inherited)

    moves = config.self_play.moves
    lanes, (standings, inherited) = jax.lax.scan(move, lanes, jax.random.split(key, moves))
    metrics = standings.metrics(axis_name)
    if inherited is not None:
        shares = total(jnp.sum(inherited / config.search.simulations), axis_name)
        metrics["inherited_share"] = shares / metrics["env_steps"]
    ring = settle(lanes.ring, lanes.unsettled, settling_span(env, moves), targets)
    return lanes._replace(ring=ring), metrics
