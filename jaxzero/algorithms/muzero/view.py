"""A view into the model: what it predicts along a real episode, beside what happened."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.masks import random_legal
from jaxzero._utils.trees import concatenated
from jaxzero.algorithms.common import Transition, make_transition
from jaxzero.algorithms.muzero.config import MuZeroConfig, Unroll
from jaxzero.algorithms.muzero.loss import unroll
from jaxzero.config.base import Whole, checked
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.networks.world_model import WorldModel
from jaxzero.search.learned import make_learned_planner
from jaxzero.viz.model import ModelView

MAX_MOVES = 2000
"""An episode is played for at most this many moves."""


def view_model(
    env: Env,
    network: WorldModel,
    config: MuZeroConfig,
    params: Params,
    depth: int | None,
    seed: int,
    opening_moves: int,
) -> ModelView:
    """Plays one episode with the agent in every seat; see `Player.view_model`."""
    depth = checked("depth", config.learn.unroll if depth is None else depth, Unroll)
    key, batched = jax.random.key(checked("seed", seed, Whole)), BatchedEnv(env)
    opening_moves = checked("opening_moves", opening_moves, Whole)
    search = make_learned_planner(
        env, network, config.play.at_its_best(None), discount=config.discount
    )

    @jax.jit
    def move(params: Params, games: Games) -> tuple[Games, Transition, Array]:
        plan_key, action_key, step_key = jax.random.split(
            jax.random.fold_in(key, games.moves[0]), 3
        )
        now = batched.observe(games)
        plan = search(params, plan_key, now.observation, now.legal)
        action = jnp.where(
            now.moves < opening_moves, random_legal(action_key, now.legal), plan.best
        )
        after = batched.observe(games := batched.advance(games, action, step_key))
        _, value = network.evaluate(params, after.observation)
        return games, make_transition(now, action, plan.policy, after), value[0] * env.max_return

    @jax.jit
    def predict(params: Params, observations: Observation, actions: Array) -> tuple[Array, ...]:
        model = unroll(network, params, observations, actions)
        reward, value = (network.to_number(x) * env.max_return for x in (model.reward, model.value))
        return reward, value, jax.nn.softmax(model.policy)

    games, steps = jax.jit(batched.init, static_argnums=1)(key, 1), list[Transition]()
    while not np.asarray(games.state.finished)[0] and len(steps) < MAX_MOVES:
        games, step, last_value = move(params, games)
        steps.append(step)
    episode: PyTree = concatenated(steps)
    count, ahead = len(steps), np.arange(depth + 1)[:, None]
    returns, value = np.zeros(count), float(last_value)
    for at in reversed(range(count)):
        returns[at] = value = episode.reward[at] + config.discount * episode.sign[at] * value

    def by_depth(from_each: Array) -> np.ndarray:
        """Reindexes `[start, moves ahead, ...]` to `[moves ahead, start + moves ahead, ...]`."""
        rows = np.asarray(from_each)[np.maximum(np.arange(count) - ahead, 0), ahead]
        rows[np.arange(count) < ahead] = np.nan
        return rows

    following = episode.action[np.minimum(np.arange(count) + ahead, count - 1).T]
    rewards, values, policies = map(by_depth, predict(params, episode.now.observation, following))
    return ModelView(
        action=episode.action,
        reward=episode.reward,
        value=returns,
        policy=episode.extras,
        predicted_reward=rewards,
        predicted_value=values,
        predicted_policy=policies,
        action_names=tuple(env.action_names),
    )
