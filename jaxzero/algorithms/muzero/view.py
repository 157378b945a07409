"""A view into the model: what it predicts along a real episode, beside what happened."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import random_legal
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.muzero.config import MuZeroConfig, Unroll
from jaxzero.algorithms.muzero.history import searched_slot
from jaxzero.algorithms.muzero.loss import unroll
from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.networks.world_model import WorldModel
from jaxzero.search.learned import make_learned_planner
from jaxzero.viz.model import ModelView

MAX_MOVES = 2000
"""An episode is played for at most this many."""


def view_model(
    env: Env,
    network: WorldModel,
    config: MuZeroConfig,
    params: Any,
    depth: int | None,
    seed: int,
    opening_moves: int,
) -> ModelView:
    """Plays one episode with the agent in every seat; see `Run.view_model`."""
    depth = checked("depth", config.learn.unroll if depth is None else depth, Unroll)
    key = jax.random.key(checked("seed", seed, Whole))
    slots, value = _episode(
        env, network, config, params, key, checked("opening_moves", opening_moves, Whole)
    )
    returns = np.zeros(count := len(slots["action"]))
    for at in reversed(range(count)):
        returns[at] = value = slots["reward"][at] + config.discount * slots["sign"][at] * value

    @jax.jit
    def predictions(params: Any, observations: Array, actions: Array) -> tuple[Array, ...]:
        model = unroll(network, params, observations, actions)
        reward, value = (network.to_number(x) * env.max_return for x in (model.reward, model.value))
        return reward, value, jax.nn.softmax(model.policy)

    def by_depth(from_each: Array) -> np.ndarray:
        """From `[start, moves ahead, ...]` to `[moves ahead, start + moves ahead, ...]`."""
        ahead = np.arange(depth + 1)[:, None]
        rows = np.asarray(from_each)[np.maximum(np.arange(count) - ahead, 0), ahead]
        rows[np.arange(count) < ahead] = np.nan
        return rows

    following = np.minimum(np.arange(count)[:, None] + np.arange(depth + 1), count - 1)
    rewards, values, policies = predictions(
        params, slots["observation"], slots["action"][following]
    )
    return ModelView(
        action=slots["action"],
        reward=slots["reward"] * env.max_return,
        value=returns * env.max_return,
        policy=slots["policy"],
        predicted_reward=by_depth(rewards),
        predicted_value=by_depth(values),
        predicted_policy=by_depth(policies),
        action_names=tuple(env.action_names),
    )


def _episode(
    env: Env, network: WorldModel, config: MuZeroConfig, params: Any, key: Array, opening_moves: int
) -> tuple[Examples, float]:
    """Its slots, `[T, ...]`, and the network's value for where it stopped."""
    batched = BatchedEnv(env)
    planner = make_learned_planner(
        env, network, config.play.at_its_best(None), discount=config.discount
    )

    @jax.jit
    def move(params: Any, games: Games, key: Array) -> tuple[Games, Examples, Array]:
        plan_key, action_key, step_key = jax.random.split(
            jax.random.fold_in(key, games.moves[0]), 3
        )
        now = batched.observe(games)
        plan = planner(params, plan_key, now.observation, now.legal)
        action = jnp.where(
            now.moves < opening_moves, random_legal(action_key, now.legal), plan.best
        )
        after = batched.observe(games := batched.advance(games, action, step_key))
        _, value = network.evaluate(params, after.observation)
        return games, searched_slot(env, now, plan, action, after), value

    games = jax.jit(batched.init, static_argnums=1)(key, 1)
    slots: list[Examples] = []
    while not np.asarray(games.state.finished)[0] and len(slots) < MAX_MOVES:
        games, slot, value = move(params, games, key)
        slots.append(slot)
    return jax.tree.map(lambda *each: np.concatenate(each), *slots), float(value[0])
