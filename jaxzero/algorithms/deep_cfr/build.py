"""Assembles Deep CFR from a config and any parts of the user's own, which are checked first."""

import functools
import math

import jax
import optax

from jaxzero.algorithms import common
from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.deep_cfr import regrets
from jaxzero.algorithms.deep_cfr.algorithm import DeepCFR, Model
from jaxzero.algorithms.deep_cfr.config import DeepCFRConfig
from jaxzero.algorithms.deep_cfr.networks import make_regret_network
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import env_of
from jaxzero.networks.base import Network, check_network
from jaxzero.replay.reservoir import LAP, MAX_CAPACITY

MOST_LOG_WEIGHT = math.log(1e12)
"""The limit on an importance weight, which multiplies a squared estimate as large, in float32."""


def require_fit(env: Env) -> None:
    """Refuses a game on which Deep CFR would not find an equilibrium."""
    refusal = f"Deep CFR cannot play {env.name}"
    if env.num_players != 2 or not env.zero_sum:
        fault = "least regret gives an equilibrium only in a zero-sum game for two"
        raise UserError(f"{refusal}: {fault}; choose one")
    if env.hidden_information and not env.perfect_recall:
        fault = "its observations leave out earlier moves"
        raise UserError(f"{refusal}: {fault}; choose kuhn or leduc")


def deep_cfr(
    env: str | Env,
    config: DeepCFRConfig | None = None,
    *,
    network: Network | None = None,
    loss: common.Loss[Network] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    strategy_network: Network | None = None,
    strategy_loss: common.Loss[Network] | None = None,
    strategy_optimizer: optax.GradientTransformation | None = None,
) -> DeepCFR:
    """Makes Deep CFR (Brown et al., 2019) for a game. Any part left out is built from `config`.

    `docs/deep-cfr.md` lists the departures from the paper.

    Args:
        env: A zero-sum game for two, whose observations are information states.
        config: The settings; by default, those of `DeepCFRConfig()`.
        network: The advantage network, from observations to regrets `[B, A]` and a value `[B]`.
        loss: A function like `regret_loss`.
        optimizer: An optax optimiser at its peak rate, whose updates the config's schedule scales.
        strategy_network: A network like `network`, with logits for regrets. Its value is not used.
        strategy_loss: A function like `jaxzero.strategy_loss`.
        strategy_optimizer: The optimiser of the strategy network.

    Returns:
        The algorithm, to pass to `train` or to step yourself.
    """
    require_fit(env := env_of(env))
    config = DeepCFRConfig.for_game(config, env.name)
    _require_consistent(env, config)

    def model(
        kind: str,
        own: Network | None,
        loss: common.Loss,
        optimizer: optax.GradientTransformation | None,
    ) -> Model:
        fit = getattr(config, kind)
        if own is not None:
            check_network(own, env)
        network = own or make_regret_network(env, fit.network, f"{kind}.network")
        learner = common.Learner(functools.partial(loss, network), fit.optimizer, 0, optimizer)
        return Model(fit, network, learner)

    usual = functools.partial(regrets.regret_loss, value_weight=config.regrets.value_weight)
    models = {"advantage": model("advantage", network, loss or usual, optimizer)}
    if config.strategy.updates:
        its_loss = strategy_loss or regrets.strategy_loss
        models["strategy"] = model("strategy", strategy_network, its_loss, strategy_optimizer)
    elif strategy_network or strategy_loss or strategy_optimizer:
        raise SettingError("strategy.updates", "your own strategy parts would go unused; give some")
    own_parts = names_of_own(
        env,
        network=network,
        loss=loss,
        optimizer=optimizer,
        strategy_network=strategy_network,
        strategy_loss=strategy_loss,
        strategy_optimizer=strategy_optimizer,
    )
    algorithm = DeepCFR(env, config, models, own_parts)

    def check_losses(key: jax.Array) -> None:
        for kind, reservoir in algorithm.init(key).lanes.reservoirs.items():
            three = reservoir.read(reservoir.places(key, 3, None)).items
            params = algorithm.new_params(kind, key)
            common.require_per_example(models[kind].learner.loss(params, three), 3)

    if loss or strategy_loss:
        jax.eval_shape(check_losses, jax.random.key(0))
    return algorithm


def _require_consistent(env: Env, config: DeepCFRConfig) -> None:
    traversal, external = config.traversal, config.traversal.sampling == "external"
    if not config.advantage.updates:
        raise SettingError("advantage.updates", "nothing would be learnt; give some")
    if config.play.policy == "average" and not config.strategy.updates:
        fault = "the average policy would not be learnt; give some, or set play.policy to 'current'"
        raise SettingError("strategy.updates", fault)
    if not external and traversal.importance:
        if not traversal.random_share:
            fault = "a move that is never tried has no estimate; make it more than 0"
            raise SettingError("traversal.random_share", fault)
        # This is the weight of the unlikeliest game, if the traverser makes half of the moves.
        if env.max_moves / 2 * math.log(env.num_actions / traversal.random_share) > MOST_LOG_WEIGHT:
            fault = f"in {env.max_moves} moves its weights could overflow; turn it off"
            raise SettingError("traversal.importance", fault)
    if external and traversal.frontier > (most := (LAP - 1) // env.num_actions):
        fault = f"a frontier has room for under {LAP:,} moves; make it at most {most}"
        raise SettingError("traversal.frontier", fault)
    moves = traversal.nodes * env.num_actions if external else env.max_moves
    if traversal.count > (most := (LAP - 1) // moves):
        fault = f"an iteration has room for under {LAP:,} moves; make it at most {most}"
        raise SettingError("traversal.count", fault)
    least, most = config.shards, config.shards * MAX_CAPACITY
    for kind in ("advantage", "strategy"):
        if not least <= getattr(config, kind).capacity <= most:
            fix = f"with {least} shards, make it from {least} to {most}"
            raise SettingError(f"{kind}.capacity", fix)
