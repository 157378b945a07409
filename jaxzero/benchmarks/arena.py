"""A network against three bots in Lost Cities, all games at once and one game at a time."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from jaxzero.benchmarks.rows import Row
from jaxzero.benchmarks.timing import median_seconds
from jaxzero.envs.batched import BatchedEnv
from jaxzero.evaluation.arena import play_matches
from jaxzero.runs.agents import make_agent
from jaxzero.runs.recipes import make_algorithm

BOTS = ("random", "discard-only", "heuristic")


def bench(games: int = 1000, looped_games: int = 40, **settings: Any) -> Iterator[Row]:
    """Against each bot. The loop costs the same for every game, so it plays fewer."""
    algorithm, key = make_algorithm("deep-cfr-lost-cities", **settings), jax.random.key(0)
    env, agent = algorithm.env, algorithm.agent(jax.jit(algorithm.init)(key).shared.params)
    bots, batched = [make_agent(name, env) for name in BOTS], BatchedEnv(env)
    start = jax.jit(lambda number: batched.init(jax.random.fold_in(key, number), 1))
    observe = jax.jit(lambda game, key: (batched.observe(game), *jax.random.split(key, 3)))
    advance = jax.jit(batched.advance)

    def one_at_a_time() -> Any:
        returns, next_key = [], key
        for number in range(looped_games * len(bots)):
            game, seat, gained = start(number), number % 2, 0.0
            state = jax.device_get(game.state)
            while not state.finished[0]:
                player = agent if state.player[0] == seat else bots[number % len(bots)]
                now, next_key, act_key, step_key = observe(game, next_key)
                decision, _ = player.act(player.params, None, act_key, now)
                game = advance(game, decision.action, step_key)
                state = jax.device_get(game.state._replace(board=None, legal=None))
                gained += state.rewards[0, seat]
            returns.append(gained)
        return jnp.array(returns)

    rivals = lambda: play_matches(env, agent, bots, games, key), one_at_a_time
    seconds = median_seconds(*rivals, runs=3)
    ours, baseline = (
        len(bots) * n / s for n, s in zip((games, looped_games), seconds, strict=True)
    )
    yield Row("arena", env.name, ours, baseline, "games/s", ours / baseline)
