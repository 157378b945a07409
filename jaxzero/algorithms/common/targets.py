"""A user's own targets, which are stored beside the built-in ones."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero.algorithms.common.examples import Examples, Layout
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import BatchedEnv, TimeStep
from jaxzero.envs.planning import needs_value_per_player
from jaxzero.envs.symmetry import cell_table
from jaxzero.errors import UserError
from jaxzero.search.planner import Plan


class Target(NamedTuple):
    """One more array to store with each position, which the loss finds under its name."""

    compute: Callable[[TimeStep, Plan, TimeStep], Array]
    """The function `(now, plan, after) -> [B, ...]` of a position, its search and the next one.

    The plan comes without its tree.
    """
    at_end: bool = False
    """Whether every position of a game gets the value from that game's last move."""
    layout: Layout | None = None
    """What the array is shaped like, if the game's symmetries must rearrange it too.

    It is `"observation"`, `"actions"`, or `"cells"` for the board's `[rows, columns]`.
    """


def named_at_end(targets: Mapping[str, Target]) -> list[str]:
    """Returns the names of the targets that are known only when a game ends."""
    for name, target in targets.items():
        if not isinstance(target, Target):
            raise UserError(f"target {name!r} is a {type(target).__name__}; give a jaxzero.Target")
    return [name for name, target in targets.items() if target.at_end]


def target_specs(env: Env, targets: Mapping[str, Target], taken: Collection[str]) -> Examples:
    """Returns the shape of each target for one position. A name that is `taken` is refused."""
    if clashes := sorted(targets.keys() & taken):
        raise UserError(f"a target is already called {clashes[0]!r}; choose another name")

    def for_one_position(target: Target, key: Array) -> PyTree:
        now = BatchedEnv(env).observe(BatchedEnv(env).init(key, 1))
        each_action = jnp.zeros(now.legal.shape)
        plan = Plan(now.player, now.player, each_action, jnp.zeros(1), each_action)
        plan = plan._replace(values=now.rewards if needs_value_per_player(env) else None)
        return jax.tree.map(lambda x: x[0], target.compute(now, plan, now))

    shapes = {
        "observation": jax.tree.map(jnp.shape, observation_spec(env)),
        "actions": (env.num_actions,),
    }
    specs = {}
    for name, target in targets.items():
        specs[name] = jax.eval_shape(functools.partial(for_one_position, target), jax.random.key(0))
        shape = jax.tree.map(jnp.shape, specs[name])
        if target.layout == "cells":
            cell_table(env, shape)  # This refuses a shape that is not the board's.
        elif target.layout is not None and shape != shapes.get(target.layout):
            raise UserError(
                f"target {name!r} has shape {shape} and layout {target.layout!r}; "
                f"give it no layout, or one whose shape it has: {shapes}"
            )
    return specs
