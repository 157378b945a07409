"""What MuZero stores, and how sequences of those slots `[B, length, ...]` become its targets."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero._utils.trees import over_sequences, select, zero_where
from jaxzero.algorithms import common
from jaxzero.algorithms.common import Examples
from jaxzero.algorithms.muzero.config import LearnConfig
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.search.learned import LearnedPlanner

MASKS = ("has_policy", "has_value", "has_move", "has_observation")
"""The names that `unroll_targets` adds."""


def slot_spec(env: Env, targets: Mapping[str, common.Target]) -> Examples:
    """Returns the shapes of a slot, whose reward and value are in units of `max_return`.

    `explored` says whether a random move was played in place of the search's.
    """
    if at_end := common.named_at_end(targets):
        raise UserError(f"MuZero learns from games in progress; clear at_end for {at_end[0]!r}")
    spec = (
        common.position_spec(env) | common.move_spec(env) | {"explored": common.scalar_spec(bool)}
    )
    return spec | common.target_specs(env, targets, taken=[*spec, *MASKS])


def reanalysed_shape(config: LearnConfig, batch: int) -> tuple[int, int]:
    """Returns how many of `batch` sequences are searched again, and how many positions of each."""
    count = max(round(config.reanalyse_share * batch), 1) if config.reanalyse_share else 0
    return count, config.unroll + 1 if config.bootstrap == "network" else config.sequence_slots


def reanalyse(
    planner: LearnedPlanner, params: Params, key: Array, slots: Examples, config: LearnConfig
) -> Examples:
    """Searches the first sequences again, for fresh targets (Schrittwieser et al., 2021)."""
    count, length = reanalysed_shape(config, len(slots["value"]))
    if not count:
        return slots

    def search(slots: Examples) -> Examples:
        last = slots["last"]  # It has no legal move, so what the search makes of it is dropped.
        plan = planner(params, key, slots["observation"], slots["legal"] | last[:, None])
        kept = {name: slots[name] for name in ("policy", "value")}
        return select(last, kept, {"policy": plan.policy, "value": plan.value})

    fresh = over_sequences(search, jax.tree.map(lambda x: x[:count, :length], slots))
    return slots | {
        name: slots[name].at[:count, :length].set(x.astype(slots[name].dtype))
        for name, x in fresh.items()
    }


def n_step_values(
    slots: Examples,
    count: int,
    steps: int,
    discount: float,
    evaluate: Callable[[Observation], Array] | None = None,
) -> Array:
    """Returns the n-step returns `[B, count]` of each sequence's first `count` positions.

    A return adds up to `steps` rewards, and then the value of the position reached: the stored one,
    or what `evaluate` makes of its observation. It stops sooner at a game's last position, and
    before a random move, which says nothing of the search's play.
    """
    rows, stops = jnp.arange(len(slots["reward"]))[:, None], slots["last"] | slots["explored"]
    sums, weight, at = common.n_step_sums(
        slots["reward"], discount * slots["sign"], stops, count, steps
    )
    if evaluate is None:
        return sums + weight * slots["value"][rows, at]
    reached = jax.tree.map(lambda x: x[rows, at], slots["observation"])
    return sums + weight * over_sequences(evaluate, reached)


def unroll_targets(key: Array, slots: Examples, values: Array) -> Examples:
    """Returns the first `K + 1` slots of each sequence, with `values` `[B, K + 1]` as targets.

    Once the rules have ended a game it stays in an absorbing state, where any move pays nothing.
    What would have followed a move limit is unknown. Nothing of the next game is left in either
    case. The result also has the `MASKS`. `has_move`, `action`, `reward` and `sign` are `[B, K]`.
    """
    slots = jax.tree.map(lambda x: x[:, : values.shape[1]], slots) | {"value": values}
    lasts = jnp.cumsum(slots["last"], axis=1)
    over, beyond = lasts > 0, lasts > slots.pop("last")
    absorbed = over & jnp.any(over & ~beyond & (slots["sign"] == 0), axis=1, keepdims=True)
    slots = zero_where(beyond, slots)
    any_move = (jax.random.uniform(key, over.shape) * slots["policy"].shape[2]).astype(int)
    return slots | {
        "action": jnp.where(over, any_move, slots["action"])[:, :-1],
        "reward": zero_where(over, slots["reward"])[:, :-1],
        "sign": zero_where(over, slots["sign"])[:, :-1],
        "has_move": (~over | absorbed)[:, :-1],
        "value": zero_where(absorbed, slots["value"]),
        "has_value": ~beyond | absorbed,
        "has_policy": ~over,
        "has_observation": ~beyond,
    }


def with_action_values(examples: Examples, discount: float) -> Examples:
    """Adds `action_value` `[B, K]` to the result of `unroll_targets`: each afterstate's target."""
    later = discount * examples["sign"] * examples["value"][:, 1:]
    return examples | {"action_value": examples["reward"] + later}
