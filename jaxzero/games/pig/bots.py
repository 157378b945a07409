"""The exact solution of Pig, by value iteration (Neller and Presser, 2004): `optimal`."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.agents.base import Agent, Decision, memoryless
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.games.pig.rules import FACES, HOLD, ROLL, Pig

TOLERANCE = 5e-7


@functools.cache
@functools.partial(jax.jit, static_argnums=0)
def winning_chances(goal: int) -> Array:
    """`[score, other score, turn's total, action]`: the mover's chance, with best play after."""
    scores = jnp.arange(goal)
    banked = scores[:, None] + jnp.arange(goal + FACES)

    def by_action(chance: Array) -> tuple[Array, Array]:
        passed = 1 - chance[..., 0].T
        ahead = jnp.pad(chance, [(0, 0), (0, 0), (0, FACES)], constant_values=1)
        rolled = sum(ahead[..., face : face + goal + FACES] for face in range(2, FACES + 1))
        roll = (passed[..., None] + rolled) / FACES
        return roll, passed.at[banked].get(mode="fill", fill_value=1).swapaxes(1, 2)

    def sweep(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        roll, hold = by_action(carry[0])
        # Holding with nothing never helps, and would keep the sweeps from settling.
        chance = jnp.maximum(roll, hold * (jnp.arange(goal + FACES) > 0))
        return chance, jnp.max(abs(chance - carry[0]))

    start = jnp.full((goal, goal, goal + FACES), 0.5), jnp.float32(1)
    solved, _ = jax.lax.while_loop(lambda carry: carry[1] > TOLERANCE, sweep, start)
    return jnp.stack(by_action(solved), axis=-1)


def optimal_agent(env: Env) -> Agent:
    if not isinstance(env, Pig):
        raise UserError(f"optimal plays only pig, not {env.name}; try mcts:1000")

    def decide(table: Array, key: Array, now: TimeStep) -> Decision:
        mine, theirs, total, _ = now.state.board.T
        chances = table[mine, theirs, total]
        rolls = now.legal[:, ROLL] & (chances[:, ROLL] >= chances[:, HOLD])
        action = jnp.where(rolls, ROLL, HOLD)
        return Decision(action, jax.nn.one_hot(action, 2), 2 * chances.max(axis=1) - 1)

    return memoryless(decide, winning_chances(env.goal))
