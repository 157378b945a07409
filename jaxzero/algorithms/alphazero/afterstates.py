"""The targets and the loss by which a network learns the values of afterstates.

An *afterstate* is the position after a move, before chance has had its turn. Its value averages
over all the outcomes, so a search that reads it compares moves without the noise of sampling them.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, Params
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import policy_value_loss
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.common import Examples, Target
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import TimeStep
from jaxzero.networks.base import Network
from jaxzero.search.planner import Plan


def afterstate_targets(env: Env, config: AlphaZeroConfig) -> dict[str, Target]:
    """Returns the observation of the best move's afterstate, and that move's reward."""
    if config.self_play.sampled_moves:
        fault = "an afterstate is learnt from the best move's return; set it to 0"
        raise SettingError("self_play.sampled_moves", fault)

    def reached(now: TimeStep, plan: Plan) -> State:
        unused_key = jax.random.key(0)  # The game lists its outcomes, so a move draws none.
        return jax.vmap(env.step, (0, 0, None))(now.state, plan.best, unused_key)

    def observation(now: TimeStep, plan: Plan, after: TimeStep) -> Observation:
        return jax.vmap(env.observe)(reached(now, plan))

    def reward(now: TimeStep, plan: Plan, after: TimeStep) -> Array:
        return reached(now, plan).rewards[:, 0] / env.max_return

    return {"afterstate": Target(observation, layout="observation"), "move_reward": Target(reward)}


def loss_with_afterstates(
    network: Network, params: Params, examples: Examples, *, value_weight: float
) -> tuple[Array, Metrics]:
    """Adds the squared error of each afterstate's value to `policy_value_loss`."""
    losses, metrics = policy_value_loss(network, params, examples, value_weight=value_weight)
    _, value, *_ = network.apply(params, examples["afterstate"])
    errors = jnp.square(examples["move_reward"] + value - examples["value"])
    return losses + value_weight * errors, metrics | {"afterstate_loss": errors}
