"""The bot `optimal`, which solves Pig by value iteration (Neller and Presser, 2004)."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.agents.base import Agent, Decision, memoryless_agent
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.games.pig.rules import FACES, HOLD, ROLL, Pig

TOLERANCE = 5e-7
MAX_SOLVED_GOAL = 200
"""The largest goal that is solved. The table grows with the cube of the goal."""


@functools.cache
@functools.partial(jax.jit, static_argnums=0)
def winning_chances(goal: int) -> Array:
    """Returns the current player's probability of winning after each action, with optimal play.

    The table's axes are `[score, opponent's score, turn's total, action]`.
    """
    scores = jnp.arange(goal)
    banked = scores[:, None] + jnp.arange(goal + FACES)

    def by_action(chance: Array) -> tuple[Array, Array]:
        passed = 1 - chance[..., 0].T
        ahead = jnp.pad(chance, [(0, 0), (0, 0), (0, FACES)], constant_values=1)
        rolled = sum(ahead[..., face : face + goal + FACES] for face in range(2, FACES + 1))
        roll = (passed[..., None] + rolled) / FACES
        return roll, passed.at[banked].get(mode="fill", fill_value=1).swapaxes(1, 2)

    def sweep(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        previous, _ = carry
        roll, hold = by_action(previous)
        # Holding with nothing never helps, and would keep the iteration from converging.
        chance = jnp.maximum(roll, hold * (jnp.arange(goal + FACES) > 0))
        return chance, jnp.max(abs(chance - previous))

    def unsettled(carry: tuple[Array, Array]) -> Array:
        _, change = carry
        return change > TOLERANCE

    start = jnp.full((goal, goal, goal + FACES), 0.5), jnp.float32(1)
    solved, _ = jax.lax.while_loop(unsettled, sweep, start)
    return jnp.stack(by_action(solved), axis=-1)


def optimal_agent(env: Env) -> Agent:
    """Returns an agent that plays Pig perfectly, and reports the exact value of each state."""
    if not isinstance(env, Pig):
        raise UserError(f"optimal plays only pig, not {env.name}; try mcts:1000")
    if env.goal > MAX_SOLVED_GOAL:
        raise UserError(
            f"optimal solves pig only up to goal={MAX_SOLVED_GOAL}, not {env.goal}; try mcts:1000"
        )

    def decide(table: Array, key: Array, now: TimeStep) -> Decision:
        mine, theirs, total, _ = now.state.board.T
        chances = table[mine, theirs, total]
        rolls = now.legal[:, ROLL] & (chances[:, ROLL] >= chances[:, HOLD])
        action = jnp.where(rolls, ROLL, HOLD)
        return Decision(action, jax.nn.one_hot(action, 2), 2 * chances.max(axis=1) - 1)

    return memoryless_agent(decide, winning_chances(env.goal))
