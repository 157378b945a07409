"""Putting MuZero together from a config and a user's own parts, each checked first."""

import functools
import logging
from collections.abc import Mapping

import jax
import optax
from jax import Array

from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.common.learning import Loss, check_prioritised_loss
from jaxzero.algorithms.common.optimizer import make_optimizer
from jaxzero.algorithms.common.targets import Target
from jaxzero.algorithms.muzero.algorithm import MuZero
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.muzero.history import slot_spec
from jaxzero.algorithms.muzero.loss import muzero_loss
from jaxzero.algorithms.muzero.networks import make_world_model
from jaxzero.config.base import SettingError, blaming
from jaxzero.envs.base import Env, has_chance, require_plannable
from jaxzero.envs.batched import BatchedEnv
from jaxzero.networks.world_model import WorldModel, check_world_model
from jaxzero.search.learned import LearnedPlanner, make_learned_planner
from jaxzero.search.planner import check_plan


def require_fit(env: Env) -> None:
    require_plannable(env, "MuZero", sees_state=False)
    if has_chance(env):
        logging.getLogger("jaxzero").warning(
            "warning: %s has chance, and MuZero's model is deterministic, so it plans on an "
            "average of the outcomes; AlphaZero searches them",
            env.name,
        )


def muzero(
    env: Env,
    config: MuZeroConfig | None = None,
    *,
    network: WorldModel | None = None,
    loss: Loss | None = None,
    optimizer: optax.GradientTransformation | None = None,
    planner: LearnedPlanner | None = None,
    targets: Mapping[str, Target] | None = None,
) -> MuZero:
    """MuZero (Schrittwieser et al., 2020) for `env`. Each part left out is built from `config`.

    Its model also learns who moves next and whether the game has ended, so players need not
    alternate. `docs/muzero.md` lists every departure from the papers.

    Args:
        loss: its metrics must include `value_error`, from which priorities are made.
        optimizer: at its peak rate; `config.optimizer`'s schedule scales its updates.
        planner: the search of self-play and reanalysis.
        targets: more to store with each position, for your own `loss`.
    """
    require_fit(env)
    config = MuZeroConfig.for_game(config, env.name)
    _require_room_for_runs(config)
    slot_spec(env, targets or {})
    own_parts = names_of_own(
        env, network=network, loss=loss, optimizer=optimizer, planner=planner, targets=targets
    )
    if network is not None:
        check_world_model(network, env)
    network = network or make_world_model(env, config.network)
    with blaming("play.reuse"):  # Now, and not after training.
        make_learned_planner(env, network, config.play)
    with blaming("search.reuse"):
        usual_planner = make_learned_planner(env, network, config.search, discount=config.discount)
    usual_loss = functools.partial(
        muzero_loss,
        value_weight=config.learn.value_weight,
        consistency_weight=config.learn.consistency_weight,
    )
    algorithm = MuZero(
        env=env,
        config=config,
        network=network,
        loss=loss or usual_loss,
        optimizer=make_optimizer(config.optimizer, optimizer),
        planner=planner or usual_planner,
        targets=dict(targets or {}),
        own_parts=own_parts,
    )
    if loss is not None:
        check_prioritised_loss(algorithm)
    if planner is not None:
        _check_planner(algorithm)
    return algorithm


def _check_planner(algorithm: MuZero) -> None:
    def first_plan(key: Array) -> object:
        shared, lanes = algorithm.init(key)
        now = BatchedEnv(algorithm.env).observe(lanes.games)
        return algorithm.planner(shared.params, key, now.observation, now.legal)

    plan, config = jax.eval_shape(first_plan, jax.random.key(0)), algorithm.config
    check_plan(plan, config.self_play.lanes, algorithm.env, config.search)


def _require_room_for_runs(config: MuZeroConfig) -> None:
    # A move that ends a game takes two slots.
    least = config.self_play.lanes * (2 * config.self_play.moves + config.learn.run_length)
    if config.replay.capacity < least:
        raise SettingError(
            "replay.capacity",
            f"{config.replay.capacity} is too small for an iteration's moves and a run of targets "
            f"in each of {config.self_play.lanes} lanes; make it at least {least}",
        )
