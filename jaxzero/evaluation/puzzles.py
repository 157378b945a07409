"""Lets an agent solve a one-player game from a given start."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.trees import select, stacked, take_rows
from jaxzero.agents.base import Agent, Decision, legal_actions
from jaxzero.envs.base import Env, State, has_chance
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError
from jaxzero.evaluation.analysis import timestep_of
from jaxzero.evaluation.decisions import best_actions

MAX_ATTEMPTS, MAX_MOVES = 4096, 100_000


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """The best game that an agent played from a given start, as `Player.solve` returns it."""

    moves: str
    """The names of the actions, joined by dashes. `analyse` and `solve` can replay them from the
    usual start, if the game has no chance and only one start."""
    actions: tuple[int, ...]
    """The number of each action, for `env.step`."""
    total_reward: float
    """The sum of the rewards."""
    terminated: bool
    """Whether the rules ended the game, and not a move limit. It may still have been lost."""
    state: State = dataclasses.field(repr=False)
    """The last state, on the host and with no batch axis."""


def solve(env: Env, agent: Agent, start: str | State, attempts: int, seed: int) -> Solution:
    """Plays `attempts` games from a state, some moves or else a new game, and returns the best.

    The first takes the agent's best moves, and the others sample theirs from its policy. Of equal
    rewards, a game that the rules ended comes first, and then the shortest.
    """
    if env.num_players > 1 or env.emulated:
        raise UserError(f"{env.name} is not a one-player game in JAX; use analyse, or eval")
    if attempts > 1 and (has_chance(env) or env.hidden_information):
        raise UserError(
            f"{env.name} has chance or hidden information, so the best of several attempts would "
            "only be the luckiest; make one attempt"
        )
    if attempts > MAX_ATTEMPTS:
        raise UserError(f"the limit is {MAX_ATTEMPTS} attempts; ask for fewer")
    if isinstance(start, State) or start:
        position = timestep_of(env, start)
    else:
        position = BatchedEnv(env).observe(BatchedEnv(env).init(jax.random.key(seed), 1))
    first = now = last = take_rows(position, np.zeros(attempts, int))
    carry, history, scores = agent.init(attempts), list[Array](), np.zeros(attempts)
    while not np.all(last.finished) and len(history) < MAX_MOVES:
        act_key, move_key = jax.random.split(jax.random.fold_in(jax.random.key(seed), len(history)))
        decision, carry = agent.act(agent.params, carry, act_key, now)
        legal_actions(decision, now)
        playing = ~np.asarray(last.finished)
        decision = decision._replace(action=jnp.asarray(best_actions(agent, decision)), tree=None)
        actions, last, now = _move(env, decision, first, last, move_key)
        history.append(actions)
        scores += playing * np.asarray(last.rewards)[:, 0]
    lengths, terminated = np.asarray(last.moves) - first.moves, np.asarray(last.terminated)
    best = np.lexsort((lengths, ~terminated, -scores))[0]
    actions = tuple(stacked(history)[: lengths[best], best].tolist())
    names = env.action_names
    return Solution(
        moves="-".join(names[action] for action in actions),
        actions=actions,
        total_reward=float(scores[best]),
        terminated=bool(terminated[best]),
        state=take_rows(last.state, best),
    )


@jax.jit(static_argnums=0)
def _move(
    env: Env, decision: Decision, first: TimeStep, last: TimeStep, key: Array
) -> tuple[Array, TimeStep, TimeStep]:
    """Returns the actions, each game's latest position, and the positions to show the agent.

    An agent needs unfinished games, so in place of a finished one it is shown the `first` position.
    """
    batched, (sample_key, step_key) = BatchedEnv(env), jax.random.split(key)
    sampled = jax.random.categorical(sample_key, jnp.log(decision.policy * last.legal))
    actions = sampled.at[0].set(decision.action[0])
    reached = batched.observe(batched.advance(Games(last.state, last.moves), actions, step_key))
    last = select(last.finished, last, reached)
    return actions, last, select(last.finished, first, last)
