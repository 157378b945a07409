"""What self-play with a search shares: choosing a move from a plan, and the user's own targets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.masks import nth_legal
from jaxzero.algorithms.common.examples import Examples, random_symmetries
from jaxzero.algorithms.common.rollout import Transition
from jaxzero.algorithms.common.targets import Target
from jaxzero.algorithms.config import ActingConfig
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.search.planner import Plan


class Searched(NamedTuple):
    """The `extras` of a move that a search chose."""

    plan: Plan
    explored: Array
    """Where a random move was played in place of the search's, as bool `[B]`."""
    spare_key: Array
    """A random key that nothing has used."""
    spare_draws: Array
    """Uniform numbers `[2, B]` that nothing has used. One draw for all is cheaper than several."""


def search_and_choose(
    search: Callable[[Array], Plan], now: TimeStep, config: ActingConfig, key: Array
) -> tuple[Array, Searched]:
    """Runs `search` with a key, and selects each game's move from its plan or at random."""
    plan_key, spare_key, draws_key = jax.random.split(key, 3)
    plan, draws = search(plan_key), jax.random.uniform(draws_key, (4, len(now.moves)))
    planned = jnp.where(now.moves < config.sampled_moves, plan.action, plan.best)
    opening = now.moves < config.opening_moves
    share = jnp.where(opening, config.random_opening_share, config.random_share)
    action = jnp.where(draws[0] < share, nth_legal(draws[1], now.legal), planned)
    return action, Searched(plan, action != planned, spare_key, draws[2:])


def searched_example(step: Transition, targets: Mapping[str, Target]) -> Examples:
    """Returns the fields of `position_spec` for a searched move, and the user's own `targets`."""
    now, plan = step.now, step.extras.plan._replace(tree=None)
    own = {name: target.compute(now, plan, step.after) for name, target in targets.items()}
    found = {"policy": plan.policy, "value": plan.value}
    return {"observation": now.observation, "legal": now.legal} | found | own


def augment(env: Env, key: Array, examples: Examples, targets: Mapping[str, Target]) -> Examples:
    """Applies random symmetries to `examples`, and to those of their `targets` with a layout."""
    layouts = {name: target.layout for name, target in targets.items()}
    return random_symmetries(env, key, examples, layouts)
