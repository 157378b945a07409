"""Assembles MuZero from a config and any parts of the user's own, which are checked first."""

import functools
import logging
from collections.abc import Mapping

import optax

from jaxzero.algorithms import common
from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.common.frames import require_one_player
from jaxzero.algorithms.muzero.algorithm import MuZero
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.frames import blank_inputs
from jaxzero.algorithms.muzero.loss import muzero_loss
from jaxzero.algorithms.muzero.networks import make_world_model
from jaxzero.config.base import SettingError, blaming
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.planning import require_plannable
from jaxzero.games.registry import env_of
from jaxzero.networks.world_model import WorldModel, check_world_model
from jaxzero.search.learned import LearnedPlanner, make_learned_planner

require_fit = functools.partial(require_plannable, planner="MuZero", sees_state=False)
STACKING_TORSOS = ("mlp", "resnet", "grid", "nature")
"""The torsos that can read further frames as further planes."""


def muzero(
    env: str | Env,
    config: MuZeroConfig | None = None,
    *,
    network: WorldModel | None = None,
    loss: common.Loss[WorldModel] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    planner: LearnedPlanner | None = None,
    targets: Mapping[str, common.Target] | None = None,
) -> MuZero:
    """Makes MuZero (Schrittwieser et al., 2020) for a game. Any part left out comes from `config`.

    Its model also learns who moves next and whether the game has ended, so players need not
    alternate. With `network.chance_codes` it is Stochastic MuZero (Antonoglou et al., 2022).
    `docs/muzero.md` lists every departure from the papers.

    Args:
        env: A game for one player, an emulator, or zero-sum for two with perfect information.
        config: The settings; by default, those of `MuZeroConfig()`.
        network: The representation, dynamics and prediction networks.
        loss: A function like `muzero_loss`. Its metric `value_error` gives the priorities.
        optimizer: An optax optimiser at its peak rate, whose updates the config's schedule scales.
        planner: The search of self-play and reanalysis, like those of `make_learned_planner`.
        targets: More arrays to store with each position, by name, for your own `loss`.

    Returns:
        The algorithm, to pass to `train` or to step yourself.
    """
    require_fit(env := env_of(env))
    config = MuZeroConfig.for_game(config, env.name)
    # A move that ends a game takes two slots.
    lanes, slots = config.self_play.lanes, 2 * config.self_play.moves + config.learn.sequence_slots
    slots += (frames := config.network.frames) - 1
    common.require_capacity(config.replay.capacity, lanes, slots, "an iteration and a sequence")
    if frames > 1:
        require_one_player(env, "network.frames")
        if network is None and config.network.torso not in STACKING_TORSOS:
            raise SettingError("network.frames", f"{config.network.torso!r} reads one; use 'mlp'")
    own_parts = names_of_own(
        env, network=network, loss=loss, optimizer=optimizer, planner=planner, targets=targets
    )
    if network is not None:
        check_world_model(network, env, blank_inputs(env, frames, 3))
    network, targets = network or make_world_model(env, config.network), dict(targets or {})
    _warn_of_a_poor_fit(env, network)
    # Bad settings for play are refused now, and not after training.
    with blaming("play.reuse" if config.play.reuse else "play"):
        make_learned_planner(env, network, config.play)
    with blaming("search.reuse" if config.search.reuse else "search"):
        search = make_learned_planner(env, network, config.search, discount=config.discount)
    loss = loss or functools.partial(
        muzero_loss,
        value_weight=config.learn.value_weight,
        consistency_weight=config.learn.consistency_weight,
    )
    return MuZero(env, config, network, loss, optimizer, own_parts, planner or search, targets)


def _warn_of_a_poor_fit(env: Env, network: WorldModel) -> None:
    warn = logging.getLogger("jaxzero").warning
    if has_chance(env) and network.chance is None:
        warn(
            f"warning: {env.name} has chance, and MuZero's model is deterministic, so it plans on "
            "an average of the outcomes; set network.chance_codes, or your model's `chance`"
        )
    if env.emulated and network.limit is None and env.max_return == Env.max_return:
        warn(
            f"warning: {env.name} declares no max_return, so MuZero's values stop at 1; "
            "set network.value_limit, or your model's `limit`"
        )
