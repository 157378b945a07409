"""What AlphaZero stores for each position, and how its value target is settled.

A value target is a lambda return, `target[t] = value[t] + link[t] * target[t + 1]`. Self-play
stores both terms. When the game ends, the sum is written back over `value`, and `link` becomes 0;
until then the position is not sampled.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.symmetry import Symmetries, rearrange
from jaxzero.replay.ring import Ring

Examples = dict[str, Array]
"""`observation` `[..., *shape]`, `legal` and `policy` `[..., A]`, `value` and `link` `[...]`."""


def example_spec(env: Env) -> dict[str, jax.ShapeDtypeStruct]:
    return {
        "observation": observation_spec(env),
        "legal": jax.ShapeDtypeStruct((env.num_actions,), bool),
        "policy": jax.ShapeDtypeStruct((env.num_actions,), jnp.float16),
        "value": jax.ShapeDtypeStruct((), jnp.float32),
        "link": jax.ShapeDtypeStruct((), jnp.float32),
    }


def return_terms(
    search_value: Array, reward: Array, discount: Array, cut: Array, search_share: float
) -> Examples:
    """The `value` and `link` of a batch of moves.

    Args:
        search_value: of the position, for the mover.
        reward: what the move paid the mover.
        discount: of the next position's value to the mover: signed, and 0 after the game's end.
        cut: where what follows says nothing about the position, as after a random move or at the
            move limit. The target is then the search's value alone.
    """
    share = jnp.where(cut, 1.0, search_share)
    return {"value": share * search_value + (1 - share) * reward, "link": (1 - share) * discount}


def settling_span(env: Env, moves: int) -> int:
    """How far back a write-back may reach: a whole game, and the rest of an iteration's `moves`."""
    return env.max_moves + moves


def settle(ring: Ring, unsettled: Array, span: int) -> Ring:
    """Writes back the value targets of every finished game among the newest `span` items.

    Args:
        unsettled: `[lanes]`: how many of the newest items belong to a game still in progress.
    """
    newest = ring.newest(span)

    def back(later: Array, terms: tuple[Array, Array]) -> tuple[Array, Array]:
        target = terms[0] + terms[1] * later
        return target, target

    terms = newest["value"].T, newest["link"].T
    _, targets = jax.lax.scan(back, jnp.zeros(ring.lanes), terms, reverse=True)
    waiting = jnp.arange(span)[::-1] < unsettled[:, None]
    value = jnp.where(waiting, newest["value"], targets.T)
    return ring.amend({"value": value, "link": jnp.where(waiting, newest["link"], 0)})


def under_random_symmetries(key: Array, examples: Examples, tables: Symmetries) -> Examples:
    which = (jax.random.uniform(key, examples["value"].shape) * len(tables.cells)).astype(int)
    return examples | {
        "observation": rearrange(examples["observation"], tables.cells, which),
        "legal": rearrange(examples["legal"], tables.actions, which),
        "policy": rearrange(examples["policy"], tables.actions, which),
    }
