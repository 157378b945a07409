"""Times batched Lost Cities matches against a loop that plays one game at a time."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp

from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds
from jaxzero.envs.batched import BatchedEnv
from jaxzero.evaluation.arena import play_matches
from jaxzero.runs.agents import make_agent
from jaxzero.runs.recipes import make_algorithm

BOTS = ("random", "discard-only", "heuristic")


def bench(games: int = 1000, looped_games: int = 40, **settings: object) -> Iterator[Row]:
    """Yields the games per second of an untrained network against three bots.

    The loop costs the same for every game, so it plays only `looped_games` against each bot.
    """
    algorithm, key = make_algorithm("deep-cfr-lost-cities", **settings), jax.random.key(0)
    env, agent = algorithm.env, algorithm.agent(jax.jit(algorithm.init)(key).shared.params)
    bots, batched = [make_agent(name, env) for name in BOTS], BatchedEnv(env)
    start = jax.jit(lambda number: batched.init(jax.random.fold_in(key, number), 1))
    observe = jax.jit(lambda game, key: (batched.observe(game), *jax.random.split(key, 3)))
    advance = jax.jit(batched.advance)

    def one_at_a_time() -> jax.Array:
        returns, next_key = [], key
        for number in range(looped_games * len(bots)):
            game, seat, episode_return = start(number), number % 2, 0.0
            state = jax.device_get(game.state)
            while not state.finished[0]:
                player = agent if state.player[0] == seat else bots[number % len(bots)]
                now, next_key, act_key, step_key = observe(game, next_key)
                decision, _ = player.act(player.params, None, act_key, now)
                game = advance(game, decision.action, step_key)
                state = jax.device_get(game.state._replace(board=None, legal=None))
                episode_return += state.rewards[0, seat]
            returns.append(episode_return)
        return jnp.array(returns)

    batched_seconds, looped_seconds = median_seconds(
        lambda: play_matches(env, agent, bots, games, key), one_at_a_time, runs=3
    )
    ours, baseline = len(bots) * games / batched_seconds, len(bots) * looped_games / looped_seconds
    yield Row("arena", env.name, ours, baseline, "games/s", ours / baseline)
