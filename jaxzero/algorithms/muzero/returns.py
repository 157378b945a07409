"""From runs of stored slots, `[B, length, ...]`, to the targets of an unrolled model."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.trees import over_sequences, zeroed
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.common.history import n_steps


def n_step_values(
    runs: Examples,
    count: int,
    steps: int,
    discount: float,
    evaluate: Callable[[Array], Array] | None = None,
) -> Array:
    """The value targets `[B, count]` of each run's first positions, each for its own mover.

    A target adds up to `steps` rewards, and then the value of the position reached. It stops
    sooner at a game's last position, and before a random move, which says nothing of the search's
    play.

    Args:
        evaluate: `observations [N, ...] -> values [N]`, in place of the stored values.
    """
    rows = jnp.arange(len(runs["reward"]))[:, None]
    gained, weight, at = n_steps(runs, count, steps, discount, runs["last"] | runs["explored"])
    if evaluate is None:
        return gained + weight * runs["value"][rows, at]
    return gained + weight * over_sequences(evaluate, runs["observation"][rows, at])


def unrolled(key: Array, runs: Examples, values: Array) -> Examples:
    """The first `K + 1` slots of each run, with `values` `[B, K + 1]` as their targets.

    Once the rules have ended a game it stays in an absorbing state, where any move pays nothing.
    What would have followed a limit is unknown. Nothing is left of the next game in either case.

    Returns:
        Also the masks `has_policy`, `has_value`, `has_move` and `has_observation`. `has_move`,
        `action`, `reward` and `sign` are `[B, K]`.
    """
    slots = {name: x[:, : values.shape[1]] for name, x in runs.items()} | {"value": values}
    lasts = jnp.cumsum(slots["last"], axis=1)
    over, beyond = lasts > 0, lasts > slots.pop("last")
    absorbed = over & jnp.any(over & ~beyond & (slots["sign"] == 0), axis=1, keepdims=True)
    slots = zeroed(beyond, slots)
    any_move = (jax.random.uniform(key, over.shape) * slots["policy"].shape[2]).astype(int)
    moves = {
        "action": jnp.where(over, any_move, slots["action"]),
        "reward": zeroed(over, slots["reward"]),
        "sign": zeroed(over, slots["sign"]),
        "has_move": ~over | absorbed,
    }
    return (
        slots
        | {name: x[:, :-1] for name, x in moves.items()}
        | {
            "value": zeroed(absorbed, slots["value"]),
            "has_value": ~beyond | absorbed,
            "has_policy": ~over,
            "has_observation": ~beyond,
        }
    )
