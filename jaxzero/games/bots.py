"""Lists, by name, the bots that were written for one game. Each refuses any other game."""

from collections.abc import Callable

from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env
from jaxzero.games.lost_cities.bots import discard_only_agent, heuristic_agent
from jaxzero.games.pig.bots import optimal_agent

GAME_BOTS: dict[str, Callable[[Env], Agent]] = {
    "optimal": optimal_agent,
    "discard-only": discard_only_agent,
    "heuristic": heuristic_agent,
}
