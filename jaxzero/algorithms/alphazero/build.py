"""Assembles AlphaZero from a config and any parts of the user's own, which are checked first."""

import functools
from collections.abc import Callable, Mapping

import jax
import optax
from jax import Array

from jaxzero._utils.aliases import Params
from jaxzero._utils.trees import describe_arrays
from jaxzero.algorithms import common
from jaxzero.algorithms.alphazero.afterstates import afterstate_targets, loss_with_afterstates
from jaxzero.algorithms.alphazero.algorithm import AlphaZero
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.alphazero.examples import (
    MAX_WAIT,
    output_losses,
    policy_value_loss,
    settling_span,
)
from jaxzero.algorithms.alphazero.growth import board_size
from jaxzero.algorithms.alphazero.ownership import (
    ownership_loss,
    ownership_targets,
    require_ownership,
)
from jaxzero.algorithms.base import Metrics, names_of_own
from jaxzero.config.base import SettingError, blaming
from jaxzero.envs.base import Env
from jaxzero.envs.hints import defines
from jaxzero.envs.planning import needs_value_per_player, require_plannable, value_shape
from jaxzero.errors import UserError
from jaxzero.games.registry import env_of, resized_env
from jaxzero.networks.base import Network, check_network
from jaxzero.search.planner import Planner, make_planner

require_fit = functools.partial(require_plannable, planner="AlphaZero", any_players=True)


def alphazero(
    env: str | Env,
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
        env: A game of perfect information, for any number of players.
        config: The settings; by default, those of `AlphaZeroConfig()`.
        network: A network from observations to logits `[B, A]` and values `[B]`. With more than
            two players, or two whose rewards do not cancel, it gives values `[B, P]`: the current
            player's, and then the following seats'.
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
    require_fit(env := env_of(env))
    config = AlphaZeroConfig.for_game(config, env.name)
    lanes, span = config.self_play.lanes, settling_span(env, config.self_play.moves)
    common.require_capacity(config.replay.capacity, lanes, span, f"a game of {env.name}")
    if config.gating.every and env.num_players == 1:
        raise SettingError("gating.every", f"{env.name} has one player, so no match; set it to 0")
    if config.gating.every and needs_value_per_player(env):
        raise SettingError("gating.every", f"{env.name} is not zero-sum for two; set it to 0")
    own_parts = names_of_own(
        env, network=network, loss=loss, optimizer=optimizer, planner=planner, targets=targets
    )
    smaller = {}
    if config.growth.sizes and (network is not None or config.network.torso == "grid"):
        if planner is not None:
            raise SettingError("growth.sizes", "your own planner has one board; give no sizes")
        build = functools.partial(
            alphazero, network=network, loss=loss, optimizer=optimizer, targets=targets
        )
        with blaming("growth.sizes"):
            smaller = _on_smaller_boards(env, config, build)
    targets = dict(targets or {})
    if common.named_at_end(targets) and env.max_moves > MAX_WAIT:
        raise UserError(f"an at_end target needs games of at most {MAX_WAIT} moves; drop it")
    if network is not None:
        check_network(network, env, value_shape(env))
    elif loss is None and config.network.predicts_ownership:
        loss, targets = _loss_with_ownership(env, config), ownership_targets(env) | targets
    network, discount = network or common.make_network(env, config.network), config.discount
    with blaming("play"):  # Bad settings for play are refused now, and not after training.
        make_planner(env, network.apply, config.play)
    with blaming("search"):
        planner = planner or make_planner(env, network.apply, config.search, discount=discount)
    usual_loss = loss_with_afterstates if config.search.afterstates else policy_value_loss
    loss = loss or functools.partial(usual_loss, value_weight=config.learn.value_weight)
    if config.search.afterstates:
        targets = afterstate_targets(env, config) | targets
    elif config.play.afterstates:
        raise SettingError("play.afterstates", "they are not learnt; set search.afterstates too")
    built = AlphaZero(env, config, network, loss, optimizer, own_parts, planner, targets, smaller)
    if smaller and len(set(map(_weight_shapes, [*smaller.values(), built]))) > 1:
        raise SettingError("growth.sizes", "the network's weights fit one size only; give no sizes")
    return built


def _on_smaller_boards(
    env: Env, config: AlphaZeroConfig, build: Callable[[Env, AlphaZeroConfig], AlphaZero]
) -> dict[int, AlphaZero]:
    """Returns the algorithm for each of `growth.sizes`, with a replay buffer to suit its share."""
    if not defines(env, "resized"):
        raise UserError(f"{env.name} has no method `resized`; define it, or give no sizes")
    smaller, lanes, full = {}, config.self_play.lanes, board_size(env, config)
    for size in (size for size in config.growth.sizes if size < full):
        game = resized_env(env, size)
        least = lanes * settling_span(game, config.self_play.moves)
        replay = {"capacity": max(config.replay.capacity * size**2 // full**2, least)}
        smaller[size] = build(game, config.replace(growth={"sizes": ()}, replay=replay))
    return smaller


def _weight_shapes(algorithm: AlphaZero) -> str:
    return describe_arrays(jax.eval_shape(algorithm.new_params, jax.random.key(0)))


def _loss_with_ownership(env: Env, config: AlphaZeroConfig) -> common.Loss[Network]:
    """Returns the loss for a built-in network, whose ownership output only this loss asks for."""
    with_owners = common.make_network(env, config.network, ("policy", "value", "ownership"))
    require_ownership(env, config.network)

    def loss(network: Network, params: Params, examples: common.Examples) -> tuple[Array, Metrics]:
        logits, value, owners = with_owners.apply(params, examples["observation"])
        losses, metrics = output_losses(logits, value, examples, config.learn.value_weight)
        errors = ownership_loss(owners, examples)
        return losses + config.ownership_weight * errors, metrics | {"ownership_loss": errors}

    return loss
