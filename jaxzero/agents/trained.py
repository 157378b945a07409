"""Agents that play with a policy and value network, or with a learned model of the game."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.masks import mask_logits
from jaxzero.agents.base import Agent, Decision, memoryless_agent
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.batched import TimeStep
from jaxzero.envs.hints import sensible_actions
from jaxzero.envs.planning import needs_value_per_player
from jaxzero.networks.base import Apply
from jaxzero.networks.world_model import WorldModel
from jaxzero.search.config import SearchConfig
from jaxzero.search.learned import make_learned_planner
from jaxzero.search.planner import Plan, blank_trees, make_planner, require_trees_fit


@dataclasses.dataclass(frozen=True, eq=False)
class SearchParts:
    """The parts of a searching agent, from which a `Thinker` builds a search that it can pause."""

    env: Env
    apply: Apply
    config: SearchConfig
    discount: float
    act: object = None
    """The agent's `act`. These parts say nothing of an agent in which that has been replaced."""

    @property
    def can_pause(self) -> bool:
        """Whether the search is PUCT with no noise, in a game with one value and no chance."""
        config = self.config
        is_puct = (config.policy, config.loop) == ("puct", "fast")
        is_plain = not has_chance(self.env) and not needs_value_per_player(self.env)
        return is_puct and config.dirichlet_fraction == 0 and is_plain


def network_agent(env: Env, apply: Apply, params: Params, *, sensible_moves: bool = False) -> Agent:
    """Makes an agent that plays the legal action with the highest logit, with no search.

    Args:
        env: The game to play.
        apply: The network, as a function `(params, observations) -> (logits [B, A], values [B])`.
            The logits need no mask. The values are for the current player, in units of
            `env.max_return`. Of values `[B, P]` the first counts. Further outputs are ignored.
        params: The weights to pass to `apply`.
        sensible_moves: Whether to choose only among the game's `sensible_moves`.

    Returns:
        An agent whose policy is the softmax over the legal actions, and whose values are in the
        game's own units.

    Example:
        >>> import jaxzero as jz
        >>> import jax, jax.numpy as jnp
        >>> def apply(bias, observations):
        ...     return jnp.tile(bias, (len(observations), 1)), jnp.zeros(len(observations))
        >>> env, key = jz.make_env("tic-tac-toe"), jax.random.key(0)
        >>> agent = jz.network_agent(env, apply, params=jax.nn.one_hot(4, 9))
        >>> games = jz.BatchedEnv(env)
        >>> decision, _ = agent.act(agent.params, None, key, games.observe(games.init(key, 2)))
        >>> decision.action.tolist()
        [4, 4]
    """

    def decide(params: Params, key: Array, timestep: TimeStep) -> Decision:
        logits, value, *_ = apply(params, timestep.observation)
        value = value[:, 0] if value.ndim == 2 else value
        is_narrowed = sensible_moves and timestep.state is not None  # An export has no state.
        allowed = sensible_actions(env, timestep.state) if is_narrowed else timestep.legal
        logits = mask_logits(logits, allowed)
        return Decision(jnp.argmax(logits, axis=1), jax.nn.softmax(logits), value * env.max_return)

    return memoryless_agent(decide, params)


def search_agent(
    env: Env, apply: Apply, params: Params, config: SearchConfig, discount: float
) -> Agent:
    """Makes an agent that plays the best action found by a tree search of the game's rules.

    Args:
        env: The game to play.
        apply: The network, as a function `(params, observations) -> (logits [B, A], values [B])`.
        params: The weights to pass to `apply`.
        config: The search's settings. Proofs (MCTS-Solver) are on unless it turns them off.
        discount: The discount per move.

    Returns:
        An agent whose carry is its last search tree if `config.reuse` is set, and otherwise `None`.
    """
    config = config if needs_value_per_player(env) else config.for_an_agent()
    planner = make_planner(env, apply, config, discount=discount)

    def act(
        params: Params, tree: mctx.Tree | None, key: Array, timestep: TimeStep
    ) -> tuple[Decision, mctx.Tree | None]:
        require_trees_fit(env, config, len(timestep.legal))
        plan = planner(params, key, timestep.state, tree)
        return _to_decision(env, plan), plan.tree if config.reuse else None

    agent = Agent(jax.jit(act), params, init=functools.partial(blank_trees, env, config))
    return agent._replace(search=SearchParts(env, apply, config, discount, agent.act))


def learned_search_agent(
    env: Env, network: WorldModel, params: Params, config: SearchConfig, discount: float
) -> Agent:
    """Makes an agent that plays the best action found by a tree search of a learned model.

    Like MuZero, the agent sees the observation and the legal actions, and never the true state.
    """
    planner = make_learned_planner(env, network, config, discount=discount)

    def decide(params: Params, key: Array, timestep: TimeStep) -> Decision:
        one_observation = jax.tree.map(lambda x: x[:1], timestep.observation)
        latent = jax.eval_shape(network.represent, params, one_observation)
        codes = network.chance.codes if network.chance else 0
        require_trees_fit(env, config, len(timestep.legal), latent, codes)
        return _to_decision(env, planner(params, key, timestep.observation, timestep.legal))

    return memoryless_agent(decide, params)


def _to_decision(env: Env, plan: Plan) -> Decision:
    return Decision(plan.best, plan.policy, plan.value * env.max_return, plan.tree)
