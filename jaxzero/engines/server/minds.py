"""An agent that thinks within the limits of the command line and of a game's clock."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxzero.agents.base import Agent
from jaxzero.agents.thinking import Thinker, Thought
from jaxzero.engines.server.clocks import MARGIN, Allowance, fixed_allowance
from jaxzero.envs.base import Env, State

NEGLIGIBLE_SECONDS = MARGIN / 4
"""An agent that can answer as quickly as this needs no stand-in when time is short."""
FORGETTING = 0.8
"""The share of a slow answer's time that is still expected one move later."""


class ServedAgent(NamedTuple):
    """The agent that an engine serves, and the user's settings for it."""

    name: str
    env: Env
    """The game that the engine starts with."""
    agent_for: Callable[[Env], Agent]
    """Returns the agent for that game with any size or komi, or raises `UserError`."""
    stand_in_for: Callable[[Env], Agent]
    """Returns an agent that answers at once, for when the clock cannot afford the real one."""
    simulations: int | None = None
    """The most simulations for a move."""
    seconds: float | None = None
    """The most time for a move."""
    resign_below: float = 0
    """The chance of winning below which it resigns."""
    seed: int = 0


class Mind:
    """The served agent for one game, which is compiled when that is first needed.

    Args:
        served: The agent and its settings.
        env: The game, which may have another size or komi than the agent's own.
        now: The clock, in seconds.

    Raises:
        UserError: If the agent cannot play that game.
    """

    def __init__(self, served: ServedAgent, env: Env, now: Callable[[], float]) -> None:
        self._served, self._env, self._now = served, env, now
        self._thinker = Thinker(env, served.agent_for(env), served.seed)
        self._stand_in: Thinker | None = None
        self._is_compiled = False
        self._shortest = self._recent_overrun = 0.0

    def prepare(self, state: State) -> None:
        """Compiles the agent, and times its quickest answer in the unfinished position `state`."""
        if self._is_compiled:
            return
        self._thinker.warm_up()
        started = self._now()
        self._thinker.think(state, simulations=1)
        self._shortest = self._now() - started
        self._thinker.new_game()
        if self._shortest > NEGLIGIBLE_SECONDS:
            self._prepared_stand_in()
        self._is_compiled = True

    def new_game(self) -> None:
        """Forgets all earlier positions."""
        self._thinker.new_game()

    def win_chance(self, value: float) -> float:
        """Returns the expected score, from 0 to 1, that one of the agent's values stands for."""
        return min(max((1 + value / self._env.max_return) / 2, 0), 1)

    def resigns(self, thought: Thought) -> bool:
        """Returns whether the user has asked the agent to resign with this opinion of its game."""
        is_hopeless = self.win_chance(thought.value) < self._served.resign_below
        return is_hopeless and self._thinker.agent.estimates

    def capped(self, allowance: Allowance | None) -> Allowance | None:
        """Returns a clock's allowance, or none, within the user's own limit on a move's time."""
        if self._served.seconds is None:
            return allowance
        own = fixed_allowance(self._served.seconds)
        return own if allowance is None else Allowance(*map(min, own, allowance))

    def think(
        self,
        state: State,
        *,
        moves: int,
        simulations: int | None = None,
        allowance: Allowance | None = None,
        asked_at: float = 0,
        allowed: np.ndarray | None = None,
        should_stop: Callable[[], bool] | None = None,
        report: Callable[[Thought], None] | None = None,
    ) -> Thought:
        """Thinks as `Thinker.think` does, within an `allowance` that began at the time `asked_at`.

        An agent that cannot be interrupted may be slower than the clock can afford. Its stand-in
        then chooses the move, since any move is better than a loss on time.
        """
        thinker, started, seconds = self._thinker, self._now(), None
        if allowance is not None:
            waited = started - asked_at
            seconds = max(allowance.target - waited, 0)
            needed = max(self._shortest, self._recent_overrun)
            if needed > max(allowance.limit - waited, NEGLIGIBLE_SECONDS):
                logging.getLogger("jaxzero").warning("warning: short of time, so not thinking")
                thinker = self._prepared_stand_in()
        thought = thinker.think(
            state,
            simulations=simulations,
            seconds=seconds,
            should_stop=should_stop,
            report=report,
            allowed=allowed,
            moves=moves,
        )
        took = self._now() - started
        is_late = self._is_compiled and took > (math.inf if seconds is None else seconds) + MARGIN
        # A search that was merely late, as on a busy machine, can still be cut short next time.
        overrun = took - (seconds or 0) if is_late else 0
        self._recent_overrun = max(overrun, FORGETTING * self._recent_overrun)
        return thought

    def _prepared_stand_in(self) -> Thinker:
        if self._stand_in is None:
            agent = self._served.stand_in_for(self._env)
            self._stand_in = Thinker(self._env, agent, self._served.seed)
            self._stand_in.warm_up()
        return self._stand_in
