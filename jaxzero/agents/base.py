"""The `Agent` contract, and helpers for writing agents."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.masks import random_legal
from jaxzero.agents.outside import Engine
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError

if TYPE_CHECKING:
    import mctx

    from jaxzero.agents.trained import SearchParts


class Decision(NamedTuple):
    """An agent's choice in each of a batch of `B` games that have `A` actions."""

    action: Array
    """int32 `[B]`: the action to play, which must be legal."""
    policy: Array
    """float32 `[B, A]`: the agent's preferences among the actions, as probabilities."""
    value: Array
    """float32 `[B]`: the return that the current player can expect, in the game's own units."""
    tree: "mctx.Tree | None" = None
    """The batch of search trees, if the agent searched."""


class Agent(NamedTuple):
    """A player of a batch of games, which matches, tournaments and analysis all accept.

    An agent may remember things between the moves of a game, such as a recurrent network's state or
    a search tree. That memory is its *carry*. For an agent that needs none, `memoryless_agent` is
    simpler.

    Example:
        This agent counts its own moves, and alternates between the lowest and the highest legal
        action.

        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> def act(params, count, key, timestep):
        ...     scores = jnp.where(count[:, None] % 2, 1, -1) * jnp.arange(9)
        ...     logits = jz.mask_logits(scores, timestep.legal)
        ...     value = jnp.zeros(len(count))
        ...     return jz.Decision(logits.argmax(1), jax.nn.softmax(logits), value), count + 1
        >>> agent = jz.Agent(jax.jit(act), init=lambda batch: jnp.zeros(batch, int))
        >>> games, key = jz.BatchedEnv(jz.make_env("tic-tac-toe")), jax.random.key(0)
        >>> timestep = games.observe(games.init(key, 2))
        >>> decision, carry = agent.act(agent.params, agent.init(2), key, timestep)
        >>> decision.action.tolist(), carry.tolist()
        ([0, 0], [1, 1])
    """

    act: Callable[[Params, PyTree, Array, TimeStep], tuple[Decision, PyTree]]
    """The function `(params, carry, key, timestep) -> (decision, carry)` that selects actions.

    It is given a batch of unfinished games. Callers do not compile it, so it may run Python code,
    and an agent that is written in JAX should wrap it in `jax.jit`.
    """
    params: Params = None
    """The weights that are passed to `act`."""
    init: Callable[[int], PyTree] = lambda batch: None
    """The function `batch -> carry` that gives the memory for new games, with leaves `[B, ...]`."""
    mixes: bool = False
    """Whether the agent plays a mixed strategy, by sampling from its policy, as bluffing needs."""
    estimates: bool = True
    """Whether the values in the agent's decisions are real estimates, and not just filler."""
    engine: Engine | None = None
    """The outside program that plays, if any. It needs whole games, so `act` is then not used."""
    search: "SearchParts | None" = None
    """The parts of an AlphaZero agent's search, with which `play` and `engine` can pause it."""


def memoryless_agent(
    decide: Callable[[Params, Array, TimeStep], Decision], params: Params = None
) -> Agent:
    """Makes an agent from a function that needs no memory of earlier moves.

    Args:
        decide: A pure function `(params, key, timestep) -> Decision`, for a batch of unfinished
            games. It is compiled with `jax.jit`.
        params: The weights to pass to `decide`, as any pytree of arrays.

    Returns:
        An agent whose carry is `None`.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> def highest_legal_action(params, key, timestep):
        ...     logits = jz.mask_logits(jnp.arange(9.0), timestep.legal)
        ...     value = jnp.zeros(len(logits))
        ...     return jz.Decision(logits.argmax(axis=1), jax.nn.softmax(logits), value)
        >>> agent = jz.memoryless_agent(highest_legal_action)
        >>> games, key = jz.BatchedEnv(jz.make_env("tic-tac-toe")), jax.random.key(0)
        >>> decision, _ = agent.act(agent.params, None, key, games.observe(games.init(key, 2)))
        >>> decision.action.tolist()
        [8, 8]
    """

    def act(
        params: Params, carry: PyTree, key: Array, timestep: TimeStep
    ) -> tuple[Decision, PyTree]:
        return decide(params, key, timestep), carry

    return Agent(jax.jit(act), params)


def legal_actions(decision: Decision, now: TimeStep) -> np.ndarray:
    """Returns a decision's actions `[B]` on the host, or raises `UserError` if one is illegal."""
    require_legal(actions := np.asarray(decision.action, np.int32), now, "an agent")
    return actions


def require_legal(actions: np.ndarray, now: TimeStep, chooser: str) -> None:
    """Refuses `actions` `[B]` of which one is illegal or out of range, and names the `chooser`."""
    legal = np.asarray(now.legal)
    is_legal = (legal & (actions[:, None] == np.arange(legal.shape[1]))).any(axis=1)
    if not is_legal.all():
        raise UserError(
            f"{chooser} chose the illegal action {actions[is_legal.argmin()]}; actions "
            "count from 0, so choose an index at which timestep.legal is true"
        )


def choose_among(key: Array, candidates: Array, value: Array) -> Decision:
    """Returns a decision whose action is sampled from `candidates` `[B, A]`, a mask or weights."""
    policy = candidates / jnp.sum(candidates, axis=1, keepdims=True)
    return Decision(random_legal(key, candidates), policy, value)


def random_agent() -> Agent:
    """Makes an agent that plays a uniformly random legal action."""

    def decide(params: None, key: Array, timestep: TimeStep) -> Decision:
        return choose_among(key, timestep.legal, jnp.zeros(len(timestep.legal)))

    return memoryless_agent(decide)._replace(estimates=False)
