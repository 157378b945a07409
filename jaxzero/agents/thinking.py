"""Lets any agent think about one position at a time, as a program that plays people must."""

import functools
import math
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxzero._utils.trees import take_rows
from jaxzero.agents.base import Agent, Decision, legal_actions
from jaxzero.agents.sliced_search import SlicedSearch
from jaxzero.agents.thoughts import Candidate, Thought, TreeSummary, summarise, thought_of
from jaxzero.agents.trained import SearchParts
from jaxzero.envs.base import Env, State, moves_left
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError

__all__ = ["Candidate", "Thinker", "Thought", "thinking_agent"]

REPORT_SECONDS = 0.2
"""The time between two reports of a search that is under way."""


class Thinker:
    """An agent that thinks about one position at a time. Only one thread may use it at once.

    A trained agent that plays by PUCT on the rules of a game with no chance gets a search that can
    stop at any time, evaluates several leaves at once, and keeps its tree from move to move. Any
    other agent makes its usual decision, whatever the limits.

    Args:
        env: The game.
        agent: Any agent for that game.
        seed: The seed of the agent's random choices.
    """

    def __init__(self, env: Env, agent: Agent, seed: int = 0) -> None:
        self.env, self.agent = env, agent
        self._search = SlicedSearch(parts, agent.params) if (parts := _pausable(agent)) else None
        self._seed, self._decisions = seed, 0
        self.new_game()

    def warm_up(self) -> None:
        """Compiles all that `think` needs, so that the first move costs no more than the others."""
        start = take_rows(_start_of(BatchedEnv(self.env)), 0)
        self.think(start, simulations=1)
        if self._search is not None:
            self._search.warm_up()
        self.new_game()

    def new_game(self) -> None:
        """Forgets all earlier positions."""
        self._carry = None if self._search else self.agent.init(1)
        self._may_reuse = False

    def think(
        self,
        state: State,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        should_stop: Callable[[], bool] | None = None,
        report: Callable[[Thought], None] | None = None,
        allowed: ArrayLike | None = None,
        moves: int = 0,
    ) -> Thought:
        """Thinks until the first of the given limits is reached, and always finds a legal action.

        With neither `simulations` nor `seconds`, the agent's own number of simulations applies. A
        search also ends when its tree is full or its position is solved.

        Args:
            state: One unfinished position with a player to move, and no batch axis.
            simulations: The most simulations, counting those kept from earlier moves.
            seconds: The most time. It may be `math.inf`, to think until `should_stop`.
            should_stop: A function that is asked every few milliseconds whether to stop.
            report: A function that is given the opinion so far, now and then and at the end.
            allowed: bool `[A]`: the actions to choose among. The default is all legal ones.
            moves: The number of moves played so far, for an agent that reads `TimeStep.moves`.

        Returns:
            The action, its value, and the other candidates.

        Raises:
            UserError: If no allowed action is legal.
        """
        began, limit = time.monotonic(), math.inf if seconds is None else seconds
        legal = moves_left(state) & (True if allowed is None else np.asarray(allowed, bool))
        if not legal.any():
            raise UserError("there is no move to think about; allow a legal move of a live game")
        if (search := self._search) is None:
            thought = self._decide(_timestep(BatchedEnv(self.env), state, legal, moves))
        else:
            if simulations is None:
                simulations = search.usual_simulations if seconds is None else search.capacity
            search.start(take_rows(state._replace(legal=legal), None), reuse=self._may_reuse)
            self._may_reuse, reported = True, began
            for _ in search.slices(max(simulations, 1), deadline=began + limit):
                if should_stop is not None and should_stop():
                    break
                if report is not None and time.monotonic() > reported + REPORT_SECONDS:
                    report(search.thought())
                    reported = time.monotonic()
            thought = search.thought()
        if report is not None:
            report(thought)
        return thought

    def _decide(self, now: TimeStep) -> Thought:
        """Asks an agent whose decision cannot be interrupted."""
        key = jax.random.fold_in(jax.random.key(self._seed), self._decisions)
        self._decisions += 1
        decision, self._carry = self.agent.act(self.agent.params, self._carry, key, now)
        legal_actions(decision, now)
        summary = None if decision.tree is None else _summarise_first(decision.tree)
        return thought_of(self.env, decision, summary)


def thinking_agent(env: Env, agent: Agent) -> Agent:
    """Returns a form of `agent` for a single game, which uses a `Thinker` where that is faster.

    One tree serves every seat in which the result plays. Its decisions hold no tree.
    """
    if _pausable(agent) is None:
        return agent
    thinker = Thinker(env, agent)

    def act(params: None, carry: None, key: Array, timestep: TimeStep) -> tuple[Decision, None]:
        thought = thinker.think(take_rows(timestep.state, 0))
        choice = take_rows((thought.action, thought.policy, thought.value), None)
        return Decision(*jax.device_put(choice)), None

    return Agent(act)


def _pausable(agent: Agent) -> SearchParts | None:
    """Returns the parts of the agent's search, if a `SlicedSearch` can take the place of it."""
    parts = agent.search
    return parts if parts is not None and parts.act is agent.act and parts.can_pause else None


@functools.partial(jax.jit, static_argnums=0)
def _start_of(batched: BatchedEnv) -> State:
    return batched.init(jax.random.key(0), 1).state


@functools.partial(jax.jit, static_argnums=0)
def _timestep(batched: BatchedEnv, state: State, legal: Array, moves: Array) -> TimeStep:
    now = batched.observe(jax.tree.map(lambda x: x[None], Games(state, jnp.int32(moves))))
    return now._replace(legal=legal[None], state=now.state._replace(legal=legal[None]))


@jax.jit
def _summarise_first(trees: mctx.Tree) -> TreeSummary:
    return summarise(jax.tree.map(lambda x: x[0], trees))
