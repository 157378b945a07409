"""Assembles MuZero from a config and any parts of the user's own, which are checked first."""

import functools
import logging
from collections.abc import Mapping

import optax

from jaxzero.algorithms import common
from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.muzero.algorithm import MuZero
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.loss import muzero_loss
from jaxzero.algorithms.muzero.networks import make_world_model
from jaxzero.config.base import blaming
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.planning import require_plannable
from jaxzero.networks.world_model import WorldModel, check_world_model
from jaxzero.search.learned import LearnedPlanner, make_learned_planner


def require_fit(env: Env) -> None:
    """Refuses a game that MuZero cannot play, and warns of one with chance."""
    require_plannable(env, "MuZero", sees_state=False)
    if has_chance(env):
        logging.getLogger("jaxzero").warning(
            f"warning: {env.name} has chance, and MuZero's model is deterministic, so it plans on "
            "an average of the outcomes; AlphaZero searches them"
        )


def muzero(
    env: Env,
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
    alternate. `docs/muzero.md` lists every departure from the papers.

    Args:
        env: A game for one player, or zero-sum for two with perfect information.
        config: The settings; by default, those of `MuZeroConfig()`.
        network: The representation, dynamics and prediction networks.
        loss: A function like `muzero_loss`. Its metric `value_error` gives the priorities.
        optimizer: An optax optimiser at its peak rate, whose updates the config's schedule scales.
        planner: The search of self-play and reanalysis, like those of `make_learned_planner`.
        targets: More arrays to store with each position, by name, for your own `loss`.

    Returns:
        The algorithm, to pass to `train` or to step yourself.
    """
    require_fit(env)
    config = MuZeroConfig.for_game(config, env.name)
    # A move that ends a game takes two slots.
    lanes, slots = config.self_play.lanes, 2 * config.self_play.moves + config.learn.sequence_slots
    common.require_capacity(config.replay.capacity, lanes, slots, "an iteration and a sequence")
    own_parts = names_of_own(
        env, network=network, loss=loss, optimizer=optimizer, planner=planner, targets=targets
    )
    if network is not None:
        check_world_model(network, env)
    network, targets = network or make_world_model(env, config.network), dict(targets or {})
    with blaming("play.reuse"):  # Bad settings for play are refused now, and not after training.
        make_learned_planner(env, network, config.play)
    with blaming("search.reuse"):
        search = make_learned_planner(env, network, config.search, discount=config.discount)
    loss = loss or functools.partial(
        muzero_loss,
        value_weight=config.learn.value_weight,
        consistency_weight=config.learn.consistency_weight,
    )
    return MuZero(env, config, network, loss, optimizer, own_parts, planner or search, targets)
