"""Outcome sampling, with the network's value as its baseline (Schmid et al., 2019)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero._utils.loops import any_lane, long_loop
from jaxzero._utils.masks import nth_legal
from jaxzero._utils.trees import select
from jaxzero.algorithms.common import discounted_sums
from jaxzero.algorithms.deep_cfr.config import TraversalConfig
from jaxzero.algorithms.deep_cfr.regrets import Advice, Guide, Visits
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.envs.faults import faults_in


class Moves(NamedTuple):
    """The moves of whole games, each field `[max_moves, count, ...]` with zeros after the end."""

    made: Array
    observation: Observation
    legal: Array
    player: Array
    advice: Advice
    taken: Array
    """The move that was played, as a one-hot bool `[..., A]`."""
    chance: Array
    """The probability with which that move was drawn."""
    rewards: Array


def sample_outcomes(
    env: Env, guide: Guide, key: Array, traversers: Array, config: TraversalConfig, scale: float
) -> tuple[Visits, Games, Array]:
    """Plays one whole game for each of `traversers` `[count]`, with rewards times `scale`.

    Without `config.importance` the two seats are alike, and each visit goes to both reservoirs.

    Returns:
        The visits, the games at their ends, and player 0's returns.
    """
    games, moves = _play_games(env, guide, key, traversers, config)
    own, policy, baseline = moves.player == traversers, moves.advice.policy, moves.advice.value
    chance = jnp.where(moves.made & config.importance, moves.chance, 1)
    ratio = jnp.sum(policy * moves.taken, axis=2) / chance if config.importance else chance

    # Each player's return is rebuilt from their baseline wherever they are to move.
    movers = moves.made[..., None] & (moves.player[..., None] == jnp.arange(2))
    rewards, trace = (
        scale * moves.rewards,
        jnp.where(movers, config.trace_decay * ratio[..., None], 1),
    )
    terms = (1 - trace) * baseline[..., None] + trace * rewards
    later = discounted_sums(terms, trace, jnp.zeros_like(terms[0]))[1:]
    returns = rewards + jnp.pad(later, [(0, 1), (0, 0), (0, 0)])
    surprise = jnp.sum(returns * movers, axis=2) - baseline
    advantage, known = moves.taken * surprise[..., None], moves.taken
    if config.importance:
        advantage = advantage / chance[..., None] - (ratio * surprise)[..., None]
        known = moves.legal
    own_chance = jnp.where(own, chance, 1)
    visits = Visits(
        observation=moves.observation,
        legal=moves.legal,
        player=moves.player,
        advice=moves.advice,
        advantage=advantage,
        known=known,
        value=baseline + ratio * surprise,
        weight=own_chance / jnp.cumprod(own_chance, axis=0),
        teaches_regrets=moves.made & (own | (not config.importance)),
        teaches_strategy=moves.made & (~own | (not config.importance)),
        fault=jax.vmap(faults_in)(moves.observation, moves.legal, moves.rewards, moves.made),
    )
    flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), visits)
    return flat, games, moves.rewards[..., 0].sum(axis=0)


def _play_games(
    env: Env, guide: Guide, key: Array, traversers: Array, config: TraversalConfig
) -> tuple[Games, Moves]:
    batched, (start_key, moves_key) = BatchedEnv(env), jax.random.split(key)

    def move(games: Games, key: Array) -> tuple[Games, Moves]:
        now, (draw_key, step_key) = batched.observe(games), jax.random.split(key)
        advice, made = guide(now), ~now.finished
        rate = config.random_share * ((now.player == traversers) | (not config.importance))
        uniform = now.legal / jnp.maximum(now.legal.sum(axis=1, keepdims=True), 1)
        drawn_by = advice.policy + rate[:, None] * (uniform - advice.policy)
        action = nth_legal(jax.random.uniform(draw_key, made.shape), drawn_by)
        taken = action[:, None] == jnp.arange(env.num_actions)
        after, chance = batched.advance(games, action, step_key), jnp.sum(drawn_by * taken, axis=1)
        paid = after.state.rewards
        moves = Moves(made, now.observation, now.legal, now.player, advice, taken, chance, paid)
        return select(made, (after, moves), (games, jax.tree.map(jnp.zeros_like, moves)))

    def record(carry: tuple[Array, Games, Moves]) -> tuple[Array, Games, Moves]:
        number, games, moves = carry
        games, new = move(games, jax.random.fold_in(moves_key, number))
        moves = jax.tree.map(lambda x, y: x.at[number].set(y, mode="drop"), moves, new)
        return number + 1, games, moves

    def unfinished(carry: tuple[Array, Games, Moves]) -> Array:
        _, games, _ = carry
        return any_lane(~games.state.finished)

    games = batched.init(start_key, len(traversers))
    _, one = jax.eval_shape(move, games, key)
    moves = jax.tree.map(lambda x: jnp.zeros((env.max_moves, *x.shape), x.dtype), one)
    return long_loop(unfinished, record, (jnp.int32(0), games, moves))[1:]
