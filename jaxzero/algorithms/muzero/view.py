"""A view into the model: what it predicts along a real episode, beside what happened."""

import itertools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero._utils.trees import batch_size, concatenated, take_rows
from jaxzero.algorithms.common import discounted_sums, make_transition
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.frames import with_inputs
from jaxzero.algorithms.muzero.unrolling import Outcomes, unroll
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
    config: MuZeroConfig,
) -> ModelView:
    """Predicts up to `depth` moves ahead along an `episode`, as `Game.played_out` yields it.

    A stochastic model is told the outcomes that chance really drew.
    """
    games, chosen = zip(*itertools.islice(episode, MAX_MOVES + 1), strict=True)
    now, after = (concatenated([game.now for game in part]) for part in (games[:-1], games[1:]))
    action, count, ahead = np.array(chosen[:-1]), len(games) - 1, np.arange(depth + 1)[:, None]
    *_, reward, sign = jax.device_get(make_transition(now, jnp.asarray(action), None, after))
    if config.limit_ends_game:
        sign = np.where(after.truncated, 0, sign)
    observations = concatenated([game.now.observation for game in games])
    inputs = _inputs_along(observations, config.network.frames)
    last_value = jax.jit(network.evaluate)(params, take_rows(inputs, slice(-1, None)))[1][0]
    returns = discounted_sums(reward, config.discount * sign, last_value * network.max_return)

    @jax.jit
    def predict(params: Params, inputs: Observation, moves: Array) -> tuple[Array, ...]:
        reached = network.represent(params, jax.tree.map(lambda x: x[1:], inputs))
        steps = action, Outcomes(reached, reward / network.max_return, sign)
        following = jax.tree.map(lambda x: jnp.asarray(x)[moves], steps)
        model = unroll(network, params, jax.tree.map(lambda x: x[:-1], inputs), *following)
        numbers = (network.to_number(x) * network.max_return for x in (model.reward, model.value))
        return *numbers, jax.nn.softmax(model.policy)

    def by_depth(from_each: Array) -> np.ndarray:
        """Reindexes `[start, moves ahead, ...]` to `[moves ahead, start + moves ahead, ...]`."""
        rows = np.asarray(from_each)[np.maximum(np.arange(count) - ahead, 0), ahead]
        rows[np.arange(count) < ahead] = np.nan
        return rows

    moves = np.minimum(np.arange(count) + ahead, count - 1).T
    rewards, values, policies = map(by_depth, predict(params, inputs, moves))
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


def _inputs_along(observations: Observation, frames: int) -> Observation:
    """Returns the model's inputs `[T, ...]` at each of an episode's `observations` `[T, ...]`."""
    slots = {"observation": observations, "last": np.zeros(batch_size(observations), bool)}
    padded = jax.tree.map(lambda x: np.insert(x, [0] * (frames - 1), 0, axis=0)[None], slots)
    return take_rows(with_inputs(padded, frames)["observation"], 0)
