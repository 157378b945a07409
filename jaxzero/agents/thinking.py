"""Lets any agent think about one position at a time, as a program that plays people must."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxzero._utils.trees import take_rows
from jaxzero.agents.base import Agent, legal_actions
from jaxzero.agents.thoughts import Candidate, Thought, thought_of
from jaxzero.envs.base import Env, State, moves_left
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError

__all__ = ["Candidate", "Thinker", "Thought"]


class Thinker:
    """An agent that thinks about one position at a time. Only one thread may use it at once.

    Args:
        env: The game.
        agent: Any agent for that game.
        seed: The seed of the agent's random choices.
    """

    def __init__(self, env: Env, agent: Agent, seed: int = 0) -> None:
        self.env, self.agent = env, agent
        self._key = jax.random.key(seed)
        self._carry = agent.init(1)

    def warm_up(self) -> None:
        """Compiles all that `think` needs, so that the first move costs no more than the others."""
        start = BatchedEnv(self.env).init(self._key, 1).state
        self.think(take_rows(start, 0), simulations=1)
        self.new_game()

    def new_game(self) -> None:
        """Forgets all earlier positions."""
        self._carry = self.agent.init(1)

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

        With neither `simulations` nor `seconds`, the agent's own number of simulations applies. An
        agent whose search cannot be interrupted makes its usual decision.

        Args:
            state: One unfinished position with a player to move, and no batch axis.
            simulations: The most simulations, counting those kept from earlier moves.
            seconds: The most time. With `math.inf`, it thinks until `should_stop`, or until the
                tree is full or the position is solved.
            should_stop: A function that is asked every few milliseconds whether to stop.
            report: A function that is given the opinion so far, a few times a second and at the end.
            allowed: bool `[A]`: the actions to choose among. The default is all legal ones.
            moves: The number of moves played so far, for an agent that reads `TimeStep.moves`.

        Returns:
            The action, its value, and the other candidates.

        Raises:
            UserError: If no allowed action is legal.
        """
        legal = moves_left(state) & (True if allowed is None else np.asarray(allowed, bool))
        if not legal.any():
            raise UserError("there is no move to think about; allow a legal move of a live game")
        now = _timestep(BatchedEnv(self.env), state, legal, np.int32(moves))
        self._key, key = jax.random.split(self._key)
        decision, self._carry = self.agent.act(self.agent.params, self._carry, key, now)
        legal_actions(decision, now)
        thought = thought_of(self.env, take_rows(decision, 0), legal)
        if report is not None:
            report(thought)
        return thought


@functools.partial(jax.jit, static_argnums=0)
def _timestep(batched: BatchedEnv, state: State, legal: np.ndarray, moves: np.int32) -> TimeStep:
    now = batched.observe(jax.tree.map(lambda x: x[None], Games(state, moves)))
    return now._replace(legal=legal[None], state=now.state._replace(legal=legal[None]))
