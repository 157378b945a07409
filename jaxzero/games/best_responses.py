"""The exact best responses that were written for one game, which is too large to enumerate."""

from collections.abc import Callable

import numpy as np

from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env
from jaxzero.games.phantom.best_response import best_response_values
from jaxzero.games.phantom.rules import PhantomTicTacToe


def best_response_made_for(env: Env) -> Callable[[Env, Agent], np.ndarray] | None:
    """Returns the function that gives a best response's return in each seat of a zero-sum game."""
    return best_response_values if type(env) is PhantomTicTacToe else None
