"""The self-play phase: every lane makes a few moves, and the ring takes the positions."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.algorithms.alphazero.config import AlphaZeroConfig, SelfPlayConfig
from jaxzero.algorithms.alphazero.examples import return_terms, settle
from jaxzero.algorithms.alphazero.state import Lanes
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import tally, total
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, TimeStep, nth_legal, select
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
    c = config.self_play

    def move(lanes: Lanes, key: Array) -> tuple[Lanes, Any]:
        plan_key, choice_key, env_key, fk, gk = jax.random.split(key, 5)
        now = batched.observe(lanes.games)
        plan = planner(params, plan_key, now.state)
        action, explored = choose(choice_key, plan, now, config.self_play)
        if c.cut == "nonbest":
            explored = action != plan.best
        games, after = batched.step(lanes.games, action, env_key)
        fork = lanes.fork
        if c.restart_share:
            u = jax.random.uniform(fk, (3, len(action)))
            raw = plan.tree.raw_values[:, 0]
            q = jax.vmap(lambda t: t.qvalues(0))(plan.tree)
            if c.restart_mode == "value":
                w = jnp.abs(plan.value - raw)
            elif c.restart_mode == "balance":
                w = 1 - plan.value**2
            else:
                w = (1 - plan.value**2) * 0.9 ** now.moves
            w = w ** c.restart_power + 1e-9
            others = now.legal & (jnp.arange(env.num_actions) != action[:, None])
            if c.restart_move == "uniform":
                alt = nth_legal(u[0], others)
            else:
                alt = jax.random.categorical(gk, jnp.where(others, q * float(c.restart_move) - 10*(plan.tree.children_visits[:, 0] == 0), -1e9))
            cand = batched.advance(lanes.games, alt, env_key)
            w = jnp.where(cand.state.finished | ~others.any(1), 0, w)
            tot = fork[1] + w
            saved = select(u[1] * tot < w, cand, fork[0])
            go = after.finished & (u[2] < c.restart_share) & (tot > 0)
            games = select(go, saved, games)
            fork = (saved, jnp.where(after.finished, 0, tot))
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
    ring = settle(lanes.ring, lanes.unsettled, span=env.max_moves + moves)
    return lanes._replace(ring=ring), {
        "env_steps": total(jnp.int32(finished.size), axis_name),
        "games": total(finished.sum(), axis_name),
        "truncated_games": total(truncated.sum(), axis_name),
        "game_length": tally(lengths, finished, axis_name),
    }


def choose(key: Array, plan: Plan, now: TimeStep, config: SelfPlayConfig) -> tuple[Array, Array]:
    """The moves to play `[B]`, and where a random one has displaced the search's."""
    planned = jnp.where(now.moves < config.sampled_moves, plan.action, plan.best)
    opening = now.moves < config.opening_moves
    share = jnp.where(opening, config.random_opening_share, config.random_share)
    coin, fraction = jax.random.uniform(key, (2, len(planned)))
    action = jnp.where(coin < share, nth_legal(fraction, now.legal), planned)
    return action, action != planned
