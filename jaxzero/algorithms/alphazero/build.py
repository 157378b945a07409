"""Assembles AlphaZero from a config and any parts of the user's own, which are checked first."""

import functools
from collections.abc import Mapping

import optax

from jaxzero.algorithms import common
from jaxzero.algorithms.alphazero.algorithm import AlphaZero
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import policy_value_loss, settling_span
from jaxzero.algorithms.base import names_of_own
from jaxzero.config.base import SettingError, blaming
from jaxzero.envs.base import Env, require_plannable
from jaxzero.networks.base import Network, check_network
from jaxzero.search.planner import Planner, make_planner

require_fit = functools.partial(require_plannable, planner="AlphaZero")


def alphazero(
    env: Env,
    config: AlphaZeroConfig | None = None,
    *,
    network: Network | None = None,
    loss: common.Loss[Network] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    planner: Planner | None = None,
    targets: Mapping[str, common.Target] | None = None,
) -> AlphaZero:
    """Makes AlphaZero (Silver et al., 2018) for a game. Any part left out is built from `config`.

    By default it departs from the paper in its search (Gumbel, Danihelka et al., 2022), its value
    targets (a lambda return over search values, not the outcome alone), its optimiser (Muon) and
    its networks (no BatchNorm). The first three are settings.

    Args:
        env: A game of perfect information, for one player or zero-sum for two.
        config: The settings; by default, those of `AlphaZeroConfig()`.
        network: A network from observations to logits `[B, A]` and values `[B]`.
        loss: A function like `policy_value_loss`.
        optimizer: An optax optimiser at its peak rate, whose updates the config's schedule scales.
        planner: The search of self-play, like those that `make_planner` makes.
        targets: More arrays to store with each position, by name, for your own `loss`.

    Returns:
        The algorithm, to pass to `train` or to step yourself.

    Example:
        >>> import jaxzero as jz
        >>> import optax
        >>> config = jz.AlphaZeroConfig().replace(search={"simulations": 8})
        >>> jz.alphazero(jz.make_env("tic-tac-toe"), config, optimizer=optax.adam(1e-3)).own_parts
        ('optimizer',)
    """
    require_fit(env)
    config = AlphaZeroConfig.for_game(config, env.name)
    lanes, span = config.self_play.lanes, settling_span(env, config.self_play.moves)
    common.require_capacity(config.replay.capacity, lanes, span, f"a game of {env.name}")
    if config.gating.every and env.num_players == 1:
        raise SettingError("gating.every", f"{env.name} has one player, so no match; set it to 0")
    own_parts = names_of_own(
        env, network=network, loss=loss, optimizer=optimizer, planner=planner, targets=targets
    )
    if network is not None:
        check_network(network, env)
    network, discount = network or common.make_network(env, config.network), config.discount
    with blaming("play"):  # Bad settings for play are refused now, and not after training.
        make_planner(env, network.apply, config.play)
    with blaming("search"):
        planner = planner or make_planner(env, network.apply, config.search, discount=discount)
    loss = loss or functools.partial(policy_value_loss, value_weight=config.learn.value_weight)
    return AlphaZero(env, config, network, loss, optimizer, own_parts, planner, dict(targets or {}))
