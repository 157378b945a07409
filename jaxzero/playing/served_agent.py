"""Opens an agent for `jaxzero engine`, whose controller may change the board's size and komi."""

import functools
import math
from collections.abc import Callable
from pathlib import Path

from jaxzero.agents.base import Agent, random_agent
from jaxzero.algorithms.base import Algorithm
from jaxzero.engines.named import names_engine
from jaxzero.engines.server.minds import ServedAgent
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import given_env
from jaxzero.runs.agents import is_trained, make_agent, require_env
from jaxzero.runs.player import Player, state_shapes
from jaxzero.runs.run import load_to_play
from jaxzero.runs.user_algorithms import GivenAlgorithms, resolve_algorithms
from jaxzero.storage.tables import MismatchError, fitted, flattened
from jaxzero.training.rebuilding import rebuild


def open_served_agent(
    name: str,
    env: str | Env | None = None,
    simulations: int | None = None,
    algorithm: GivenAlgorithms | None = None,
) -> ServedAgent:
    """Returns the agent that `make_agent` would, with a way to make it for other boards."""
    if names_engine(name):
        raise UserError(f"{name!r} is an engine already; give its command to the GUI instead")
    if not is_trained(name):
        return ServedAgent(
            name=Path(name).name,
            env=require_env(env, name),
            agent_for=functools.partial(make_agent, name),
            stand_in_for=lambda env: random_agent(),
        )
    player = load_to_play(name, given_env(env), resolve_algorithms(algorithm))

    def with_budget(budget: int | None) -> Callable[[Env], Agent]:
        return lambda env: _trained_agent(player, env, budget)

    return ServedAgent(
        name=Path(name).name,
        env=player.env,
        agent_for=with_budget(simulations),
        stand_in_for=with_budget(0),
        simulations=simulations or None,
    )


def _trained_agent(player: Player, env: Env, simulations: int | None) -> Agent:
    """Returns an agent with the player's weights for `env`, or refuses a game that they misfit."""
    if env is player.env:
        return player.agent(simulations)
    algorithm = _rebuilt_for(player.algorithm, env)
    try:
        fitted(flattened(player.params), state_shapes(algorithm).shared.params, player.path)
    except MismatchError:
        raise UserError(
            f"the network of {player.path} fits {player.env.name}, and not {env.name}; train one "
            "on that board, or with the grid torso, whose weights fit any board"
        ) from None
    return algorithm.agent(player.params, simulations)


@functools.lru_cache(1)
def _rebuilt_for(algorithm: Algorithm, env: Env) -> Algorithm:
    config = algorithm.config.replace(env=env.name)
    growth = math.ceil(env.max_moves / algorithm.env.max_moves)
    if growth > 1 and (capacity := getattr(getattr(config, "replay", None), "capacity", None)):
        # No replay buffer is made, but an algorithm refuses one too small for its longest game.
        config = config.replace(replay={"capacity": growth * capacity})
    return rebuild(algorithm, config, env)
