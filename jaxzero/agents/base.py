"""The `Agent` contract, and the simplest agent."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import random_legal
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError


class Decision(NamedTuple):
    action: Array
    """int32 `[B]`."""
    policy: Array
    """float32 `[B, A]`: how the agent rates the moves, as probabilities."""
    value: Array
    """float32 `[B]`: the return that it expects, for the player to move."""
    tree: Any = None
    """The `mctx.Tree` of an agent that searches."""


class Agent(NamedTuple):
    """A player of a batch of games."""

    act: Callable[[Any, Any, Array, TimeStep], tuple[Decision, Any]]
    """`(params, carry, key, timestep) -> (decision, carry)`, for unfinished games.

    Callers use it as it is, so an agent jits its own.
    """
    params: Any = None
    init: Callable[[int], Any] = lambda batch: None
    """`batch -> carry`: what the agent remembers at the start of a game, each leaf `[B, ...]`."""
    mixes: bool = False
    """Whether it draws its action from its policy, as it must to bluff, and has no one best."""
    estimates: bool = True
    """Whether its values mean anything."""


def memoryless(decide: Callable[[Any, Array, TimeStep], Decision], params: Any = None) -> Agent:
    """The agent for a pure function `(params, key, timestep) -> decision`."""

    def act(params: Any, carry: Any, key: Array, timestep: TimeStep) -> tuple[Decision, Any]:
        return decide(params, key, timestep), carry

    return Agent(jax.jit(act), params)


def legal_actions(decision: Decision, now: TimeStep) -> np.ndarray:
    """The decision's actions on the host, or `UserError` if one is illegal."""
    actions = np.asarray(decision.action, np.int32)
    if not np.asarray(now.legal)[np.arange(len(actions)), actions].all():
        raise UserError("an agent chose an illegal move; mask its choice with timestep.legal")
    return actions


def choose_among(key: Array, candidates: Array, value: Array) -> Decision:
    """The decision for an action drawn from `candidates` `[B, A]`, a mask or weights."""
    policy = candidates / jnp.sum(candidates, axis=1, keepdims=True)
    return Decision(random_legal(key, candidates), policy, value)


def random_agent() -> Agent:
    agent = memoryless(lambda _, key, now: choose_among(key, now.legal, jnp.zeros(len(now.legal))))
    return agent._replace(estimates=False)
