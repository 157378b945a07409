"""Putting AlphaZero together from a config and a user's own parts, each checked first."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import mctx
import optax
from jax import Array

from jaxzero.algorithms.alphazero.algorithm import AlphaZero
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import example_spec, settling_span
from jaxzero.algorithms.alphazero.loss import policy_value_loss
from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.common.learning import Loss, check_loss
from jaxzero.algorithms.common.networks import make_network
from jaxzero.algorithms.common.optimizer import make_optimizer
from jaxzero.algorithms.common.targets import Target
from jaxzero.config.base import SettingError, blaming
from jaxzero.envs.base import Env, State, blank_observations, require_plannable
from jaxzero.networks.base import Network, check_network
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.policy_value import cast_for_search
from jaxzero.search.planner import Plan, Planner, check_plan, make_planner


def require_fit(env: Env) -> None:
    require_plannable(env, "AlphaZero")


def alphazero(
    env: Env,
    config: AlphaZeroConfig | None = None,
    *,
    network: Network | None = None,
    loss: Loss | None = None,
    optimizer: optax.GradientTransformation | None = None,
    planner: Planner | None = None,
    targets: Mapping[str, Target] | None = None,
) -> AlphaZero:
    """AlphaZero (Silver et al., 2018) for `env`. Each part left out is built from `config`.

    By default it departs from the paper in its search (Gumbel, Danihelka et al., 2022), its value
    targets (a lambda return over search values, not the outcome alone), its optimiser (Muon) and
    its networks (no BatchNorm). The first three are settings.

    Args:
        optimizer: at its peak rate; `config.optimizer`'s schedule scales its updates.
        planner: the search of self-play.
        targets: more to store with each position, for your own `loss`.
    """
    require_fit(env)
    config = AlphaZeroConfig.for_game(config, env.name)
    least = config.self_play.lanes * settling_span(env, config.self_play.moves)
    if config.replay.capacity < least:
        raise SettingError(
            "replay.capacity",
            f"{config.replay.capacity} is too small for a game of {env.name} in "
            f"each of {config.self_play.lanes} lanes; make it at least {least}",
        )
    if config.gating.every and env.num_players == 1:
        raise SettingError("gating.every", f"{env.name} has one player, so no match; set it to 0")
    if network is not None:
        check_network(network, env)
    own_parts = names_of_own(
        env, network=network, loss=loss, optimizer=optimizer, planner=planner, targets=targets
    )
    network = network or make_network(env, config.network)
    with blaming("play"):  # Now, and not after training.
        make_planner(env, network.apply, config.play)
    with blaming("search"):
        planner = planner or make_planner(
            env, network.apply, config.search, discount=config.discount
        )
    if not {"network", "planner"} & set(own_parts):
        planner = _casting_once(planner, config.network)
    spec = example_spec(env, targets or {})
    if loss is not None:
        params = jax.eval_shape(network.init, jax.random.key(0), blank_observations(env))
        check_loss(loss, network, params, spec)
    algorithm = AlphaZero(
        env=env,
        config=config,
        network=network,
        loss=loss or functools.partial(policy_value_loss, value_weight=config.learn.value_weight),
        optimizer=make_optimizer(config.optimizer, optimizer),
        planner=planner,
        targets=dict(targets or {}),
        own_parts=own_parts,
    )
    if "planner" in own_parts:
        _check_planner(algorithm)
    return algorithm


def _casting_once(planner: Planner, config: NetworkConfig) -> Planner:
    def plan(params: Any, key: Array, state: State, previous: mctx.Tree | None = None) -> Plan:
        return planner(cast_for_search(params, config), key, state, previous)

    return plan


def _check_planner(algorithm: AlphaZero) -> None:
    def first_plan(key: Array) -> object:
        shared, lanes = algorithm.init(key)
        return algorithm.planner(shared.params, key, lanes.games.state, lanes.tree)

    plan, config = jax.eval_shape(first_plan, jax.random.key(0)), algorithm.config
    check_plan(plan, config.self_play.lanes, algorithm.env, config.search)
