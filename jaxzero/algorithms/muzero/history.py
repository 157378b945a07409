"""What MuZero adds to each stored slot: what the search made of the position."""

from collections.abc import Mapping

import jax
from jax import Array

from jaxzero.algorithms.common.examples import Examples, position_spec
from jaxzero.algorithms.common.history import move_slot, move_spec
from jaxzero.algorithms.common.targets import Target, named_at_end, target_specs
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.search.planner import Plan

MASKS = ("has_policy", "has_value", "has_move", "has_observation")
"""The names that `returns.unrolled` adds."""


def slot_spec(env: Env, targets: Mapping[str, Target]) -> dict[str, jax.ShapeDtypeStruct]:
    """`explored` is whether a random move displaced the search's."""
    if at_end := named_at_end(targets):
        raise UserError(f"MuZero learns from games in progress; clear at_end for {at_end[0]!r}")
    spec = position_spec(env) | move_spec(env) | {"explored": jax.ShapeDtypeStruct((), bool)}
    return spec | target_specs(env, targets, taken=[*spec, *MASKS])


def searched_slot(env: Env, now: TimeStep, plan: Plan, action: Array, after: TimeStep) -> Examples:
    """A slot but for `explored`, with its reward, like its value, in units of `max_return`."""
    slot = move_slot(now, action, after)
    searched = {"policy": plan.policy, "value": plan.value}
    return slot | searched | {"reward": slot["reward"] / env.max_return}
