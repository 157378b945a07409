"""Putting Deep CFR together from a config and a user's own parts, each checked first."""

import functools
import math

import jax
import optax

from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.common.learning import Loss, check_loss
from jaxzero.algorithms.common.optimizer import make_optimizer
from jaxzero.algorithms.deep_cfr import regrets
from jaxzero.algorithms.deep_cfr.algorithm import DeepCFR
from jaxzero.algorithms.deep_cfr.config import DeepCFRConfig, FitConfig, TraversalConfig
from jaxzero.algorithms.deep_cfr.fitting import Learner
from jaxzero.algorithms.deep_cfr.networks import make_regret_network
from jaxzero.config.base import SettingError, raise_first_fault
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.networks.base import Network, check_network
from jaxzero.replay.reservoir import LAP, MAX_CAPACITY

MOST_LOG_WEIGHT = math.log(1e12)
"""A weight multiplies the square of an estimate about as large, in float32."""


def require_fit(env: Env) -> None:
    if env.num_players != 2 or not env.zero_sum:
        raise UserError(
            f"Deep CFR cannot play {env.name}: least regret gives an equilibrium only in a "
            "zero-sum game for two; choose one"
        )
    if env.hidden_information and not env.perfect_recall:
        raise UserError(
            f"Deep CFR cannot play {env.name}: its observations leave out earlier moves; "
            "choose kuhn or leduc"
        )


def deep_cfr(
    env: Env,
    config: DeepCFRConfig | None = None,
    *,
    network: Network | None = None,
    loss: Loss | None = None,
    optimizer: optax.GradientTransformation | None = None,
    strategy_network: Network | None = None,
    strategy_loss: Loss | None = None,
    strategy_optimizer: optax.GradientTransformation | None = None,
) -> DeepCFR:
    """Deep CFR (Brown et al., 2019) for `env`, whose observations must be information states.

    `docs/deep-cfr.md` lists the departures from the paper.

    Args:
        network: from observations to regrets `[B, A]` and a value `[B]`.
        strategy_network: the same, with logits for regrets; its value is not used.
        optimizer, strategy_optimizer: at their peak rates, which the config's schedules scale.
    """
    require_fit(env)
    config = DeepCFRConfig.for_game(config, env.name)
    _require_consistent(env, config)
    usual = functools.partial(regrets.regret_loss, value_weight=config.regrets.value_weight)
    parts = {"advantage": (network, loss or usual, optimizer)}
    if config.strategy.updates:
        parts["strategy"] = (
            strategy_network,
            strategy_loss or regrets.strategy_loss,
            strategy_optimizer,
        )
    elif strategy_network or strategy_loss or strategy_optimizer:
        raise SettingError(
            "strategy.updates", "your own strategy's parts would go unused; give some"
        )
    learners = {kind: _learner(env, kind, getattr(config, kind), *parts[kind]) for kind in parts}
    own_parts = names_of_own(
        env,
        network=network,
        loss=loss,
        optimizer=optimizer,
        strategy_network=strategy_network,
        strategy_loss=strategy_loss,
        strategy_optimizer=strategy_optimizer,
    )
    algorithm = DeepCFR(env, config, learners, own_parts)
    if loss or strategy_loss:
        _check_losses(algorithm)
    return algorithm


def _learner(
    env: Env,
    kind: str,
    config: FitConfig,
    network: Network | None,
    loss: Loss,
    optimizer: optax.GradientTransformation | None,
) -> Learner:
    if network is not None:
        check_network(network, env)
    network = network or make_regret_network(env, config.network, f"{kind}.network")
    return Learner(env, config, network, loss, make_optimizer(config.optimizer, optimizer))


def _check_losses(algorithm: DeepCFR) -> None:
    def params_and_example(kind: str, key: jax.Array) -> tuple[object, object]:
        shared, lanes = algorithm.init(key)
        reservoir = lanes.reservoirs[kind]
        params = jax.tree.map(lambda x: x[0], shared.params[kind])
        return params, reservoir.layout.unpack(reservoir.rows[0, 0, 0])

    for kind, learner in algorithm.learners.items():
        shapes = jax.eval_shape(functools.partial(params_and_example, kind), jax.random.key(0))
        check_loss(learner.loss, learner.network, *shapes)


def _log_weight(env: Env, config: TraversalConfig) -> float:
    """Of the unlikeliest game, if the traverser makes half of the moves."""
    return env.max_moves / 2 * math.log(env.num_actions / max(config.random_share, 1e-9))


def _require_consistent(env: Env, config: DeepCFRConfig) -> None:
    traversal, external = config.traversal, config.traversal.sampling == "external"
    each = traversal.nodes * env.num_actions if external else env.max_moves
    faults = [
        (not config.advantage.updates, "advantage.updates", "nothing would be learnt; give some"),
        (
            config.play.policy == "average" and not config.strategy.updates,
            "strategy.updates",
            "the average policy would not be learnt; give some, or set play.policy to 'current'",
        ),
        (
            not external and traversal.importance and not traversal.random_share,
            "traversal.random_share",
            "a move that is never tried has no estimate; make it more than 0",
        ),
        (
            not external and traversal.importance and _log_weight(env, traversal) > MOST_LOG_WEIGHT,
            "traversal.importance",
            f"in {env.max_moves} moves its weights could overflow; turn it off",
        ),
        (
            external and traversal.frontier * env.num_actions >= LAP,
            "traversal.frontier",
            f"a frontier has room for under {LAP:,} moves; "
            f"make it at most {(LAP - 1) // env.num_actions}",
        ),
        (
            traversal.count * each >= LAP,
            "traversal.count",
            f"an iteration has room for under {LAP:,} moves; make it at most {(LAP - 1) // each}",
        ),
    ]
    for kind in ("advantage", "strategy"):
        fit, least, most = getattr(config, kind), config.shards, config.shards * MAX_CAPACITY
        advice = f"with {least} shards, make it from {least} to {most}"
        faults.append((not least <= fit.capacity <= most, f"{kind}.capacity", advice))
    raise_first_fault(faults)
