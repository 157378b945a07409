"""A user's own targets, stored beside the built-in ones."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import BatchedEnv, TimeStep
from jaxzero.errors import UserError
from jaxzero.search.planner import Plan


class Target(NamedTuple):
    """One more array to store with each position, which the loss finds under its name."""

    compute: Callable[[TimeStep, Plan, TimeStep], Array]
    """`(now, plan, after) -> [B, ...]`: from a position, its search, and where the move led.

    The plan comes without its tree.
    """
    at_end: bool = False
    """Give every position of a game the value from that game's last move."""
    layout: Literal["observation", "actions"] | None = None
    """What it is shaped like, if the game's symmetries must rearrange it too."""


def named_at_end(targets: Mapping[str, Target]) -> list[str]:
    return [name for name, target in targets.items() if target.at_end]


def target_specs(
    env: Env, targets: Mapping[str, Target], taken: Collection[str]
) -> dict[str, jax.ShapeDtypeStruct]:
    """The shape and dtype of one position's value of each target, whose name is not `taken`."""
    if clashes := sorted(targets.keys() & taken):
        raise UserError(f"a target is already called {clashes[0]!r}; choose another name")

    def of_one(target: Target, key: Array) -> Array:
        now = BatchedEnv(env).observe(BatchedEnv(env).init(key, 1))
        each_action = jnp.zeros(now.legal.shape)
        plan = Plan(now.player, now.player, each_action, jnp.zeros(1), each_action)
        return target.compute(now, plan, now)[0]

    shapes = {"observation": observation_spec(env).shape, "actions": (env.num_actions,)}
    specs = {}
    for name, target in targets.items():
        specs[name] = spec = jax.eval_shape(functools.partial(of_one, target), jax.random.key(0))
        if target.layout is not None and spec.shape != shapes.get(target.layout):
            raise UserError(
                f"target {name!r} has shape {spec.shape} and layout {target.layout!r}; "
                f"give it no layout, or one whose shape it has: {shapes}"
            )
    return specs
