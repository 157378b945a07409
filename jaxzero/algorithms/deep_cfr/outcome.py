"""Outcome sampling, with the network's value as its baseline (Schmid et al., 2019)."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.masks import nth_legal
from jaxzero.algorithms.common import discounted_sums, play_to_end
from jaxzero.algorithms.deep_cfr.config import TraversalConfig
from jaxzero.algorithms.deep_cfr.regrets import Guide, Visits
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.envs.faults import faults_in


def sample_outcomes(
    env: Env, guide: Guide, key: Array, traversers: Array, config: TraversalConfig, scale: float
) -> tuple[Visits, Games, Array]:
    """Plays one whole game for each of `traversers` `[count]`, with rewards times `scale`.

    Without `config.importance` the two seats are alike, and each visit goes to both reservoirs.

    Returns:
        The visits, the games at their ends, and player 0's returns.
    """
    start_key, moves_key = jax.random.split(key)

    def act(now: TimeStep, key: Array) -> tuple[Array, PyTree]:
        advice, explores = guide(now), (now.player == traversers) | (not config.importance)
        uniform = now.legal / jnp.maximum(now.legal.sum(axis=1, keepdims=True), 1)
        drawn_by = advice.policy + config.random_share * explores[:, None] * (
            uniform - advice.policy
        )
        action = nth_legal(jax.random.uniform(key, now.player.shape), drawn_by)
        taken = action[:, None] == jnp.arange(env.num_actions)
        seen = now.observation, now.legal, now.player
        return action, (seen, advice, taken, jnp.sum(drawn_by * taken, axis=1))

    played = play_to_end(env, BatchedEnv(env).init(start_key, len(traversers)), act, moves_key)
    made, ((observation, legal, player), advice, taken, chance), paid = played.history
    own, baseline = player == traversers, advice.value
    chance = jnp.where(made & config.importance, chance, 1)
    ratio = jnp.sum(advice.policy * taken, axis=2) / chance if config.importance else chance

    movers, rewards = made[..., None] & (player[..., None] == jnp.arange(2)), scale * paid

    def beyond_baseline(decay: float) -> Array:
        # Each player's return is rebuilt from their baseline wherever they are to move.
        trace = jnp.where(movers, decay * ratio[..., None], 1)
        terms = (1 - trace) * baseline[..., None] + trace * rewards
        later = discounted_sums(terms, trace, jnp.zeros_like(terms[0]))[1:]
        returns = rewards + jnp.pad(later, [(0, 1), (0, 0), (0, 0)])
        return jnp.sum(returns * movers, axis=2) - baseline

    surprise = value_surprise = beyond_baseline(config.trace_decay)
    if config.value_trace_decay is not None:
        value_surprise = beyond_baseline(config.value_trace_decay)
    advantage, known = taken * surprise[..., None], taken
    if config.importance:
        advantage = advantage / chance[..., None] - (ratio * surprise)[..., None]
        known = legal
    own_chance = jnp.where(own, chance, 1)
    visits = Visits(
        observation=observation,
        legal=legal,
        player=player,
        advice=advice,
        advantage=advantage,
        known=known,
        value=baseline + ratio * value_surprise,
        weight=own_chance / jnp.cumprod(own_chance, axis=0),
        teaches_regrets=made & (own | (not config.importance)),
        teaches_strategy=made & (~own | (not config.importance)),
        fault=jax.vmap(faults_in)(observation, legal, paid, made),
    )
    flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), visits)
    return flat, played.games, played.returns[:, 0]
