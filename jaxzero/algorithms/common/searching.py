"""What the algorithms share whose self-play chooses its moves with a tree search."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.masks import nth_legal
from jaxzero.algorithms.common.examples import Examples, random_symmetries
from jaxzero.algorithms.common.replay_algorithm import NetworkT, ReplayAlgorithm
from jaxzero.algorithms.common.rollout import Transition
from jaxzero.algorithms.common.targets import Target
from jaxzero.envs.base import blank_observations
from jaxzero.envs.batched import BatchedEnv, TimeStep
from jaxzero.envs.hints import sensible_actions
from jaxzero.search.planner import Plan, check_plan


class Searched(NamedTuple):
    """The `extras` of a move that a search chose."""

    plan: Plan
    explored: Array
    """Where a random move was played in place of the search's, as bool `[B]`."""
    gained: Array
    """The rewards of player 0 in each game before the move, `[B]`."""
    spare_key: Array | None = None
    """A random key that nothing has used."""
    spare_draws: Array | None = None
    """Uniform numbers `[2, B]` that nothing has used. One draw for all is cheaper than several."""


@dataclasses.dataclass(frozen=True)
class SearchAlgorithm(ReplayAlgorithm[NetworkT]):
    """An algorithm that learns from its own search. Its `self_play` group is an `ActingConfig`."""

    planner: Callable[..., Plan]
    targets: Mapping[str, Target]
    agent_settings = "env", "network", "play", "discount"

    def __post_init__(self) -> None:
        def first_plan(key: Array) -> Plan | None:
            shared, lanes = self.init(key)  # This refuses bad targets.
            now = BatchedEnv(self.env).observe(lanes.games)
            return self.search(shared.params, lanes, now, key) if own_planner else None

        if (own_planner := "planner" in self.own_parts) or self.targets:
            plan = jax.eval_shape(first_plan, jax.random.key(0))
            if own_planner:
                check_plan(plan, self.config.self_play.lanes, self.env, self.config.search)
        super().__post_init__()

    @abc.abstractmethod
    def search(self, params: Params, lanes: PyTree, now: TimeStep, key: Array) -> Plan:
        """Runs the planner on the position in each lane."""

    def new_params(self, key: Array) -> Params:
        return self.network.init(key, blank_observations(self.env))

    def choose(
        self, shared: PyTree, lanes: PyTree, now: TimeStep, key: Array
    ) -> tuple[Array, Searched]:
        config, (plan_key, spare_key, draws_key) = self.config.self_play, jax.random.split(key, 3)
        plan = self.search(shared.params, lanes, now, plan_key)
        draws = jax.random.uniform(draws_key, (4, len(now.moves)))
        planned = jnp.where(now.moves < config.sampled_moves, plan.action, plan.best)
        opening = now.moves < config.opening_moves
        share = jnp.where(opening, config.random_opening_share, config.random_share)
        action = jnp.where(draws[0] < share, nth_legal(draws[1], self.allowed(now)), planned)
        return action, Searched(plan, action != planned, lanes.gained, spare_key, draws[2:])

    def allowed(self, now: TimeStep) -> Array:
        """Returns the actions that self-play chooses among, bool `[B, A]`."""
        is_narrowed = self.config.search.sensible_moves
        return sensible_actions(self.env, now.state) if is_narrowed else now.legal

    def searched_example(self, step: Transition) -> Examples:
        """Returns the fields of `position_spec` for a move, and the user's own targets."""
        now, plan = step.now, step.extras.plan._replace(tree=None)
        own = {name: target.compute(now, plan, step.after) for name, target in self.targets.items()}
        found = {"policy": plan.policy, "value": plan.value}
        return {"observation": now.observation, "legal": self.allowed(now)} | found | own

    def augment(self, key: Array, examples: Examples) -> Examples:
        """Applies random symmetries to `examples`, if the config asks for them."""
        if not self.config.learn.symmetries:
            return examples
        layouts = {name: target.layout for name, target in self.targets.items()}
        return random_symmetries(self.env, key, examples, layouts)
