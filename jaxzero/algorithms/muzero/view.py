"""A view into the model: what it predicts along a real episode, beside what happened."""

import itertools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero._utils.trees import concatenated
from jaxzero.algorithms.common import discounted_sums, make_transition
from jaxzero.algorithms.muzero.loss import unroll
from jaxzero.evaluation.game import Game
from jaxzero.networks.world_model import WorldModel
from jaxzero.viz.model import ModelView

MAX_MOVES = 2000
"""An episode is played for at most this many moves."""


def view_model(
    network: WorldModel,
    params: Params,
    episode: Iterator[tuple[Game, int | None]],
    depth: int,
    discount: float,
) -> ModelView:
    """Predicts up to `depth` moves ahead along an `episode`, as `Game.played_out` yields it."""
    games, chosen = zip(*itertools.islice(episode, MAX_MOVES + 1), strict=True)
    now, after = (concatenated([game.now for game in part]) for part in (games[:-1], games[1:]))
    action, count, ahead = np.array(chosen[:-1]), len(games) - 1, np.arange(depth + 1)[:, None]
    *_, reward, sign = jax.device_get(make_transition(now, jnp.asarray(action), None, after))
    last_value = jax.jit(network.evaluate)(params, games[-1].now.observation)[1][0]
    returns = discounted_sums(reward, discount * sign, last_value * network.max_return)

    @jax.jit
    def predict(params: Params, observations: Observation, actions: Array) -> tuple[Array, ...]:
        model = unroll(network, params, observations, actions)
        numbers = (network.to_number(x) * network.max_return for x in (model.reward, model.value))
        return *numbers, jax.nn.softmax(model.policy)

    def by_depth(from_each: Array) -> np.ndarray:
        """Reindexes `[start, moves ahead, ...]` to `[moves ahead, start + moves ahead, ...]`."""
        rows = np.asarray(from_each)[np.maximum(np.arange(count) - ahead, 0), ahead]
        rows[np.arange(count) < ahead] = np.nan
        return rows

    following = action[np.minimum(np.arange(count) + ahead, count - 1).T]
    rewards, values, policies = map(by_depth, predict(params, now.observation, following))
    return ModelView(
        action=action,
        reward=reward,
        value=np.asarray(returns),
        policy=np.stack([game.decision.policy for game in games[:-1]]),
        predicted_reward=rewards,
        predicted_value=values,
        predicted_policy=policies,
        action_names=tuple(games[0].env.action_names),
    )
