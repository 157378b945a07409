"""Putting DQN together from a config and a user's own parts, each checked first."""

import functools

import optax

from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.common.learning import Loss, check_prioritised_loss
from jaxzero.algorithms.common.optimizer import make_optimizer
from jaxzero.algorithms.dqn.algorithm import DQN
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.loss import q_loss
from jaxzero.algorithms.dqn.networks import QNetwork, check_torso
from jaxzero.algorithms.dqn.torsos import make_frame_torso
from jaxzero.config.base import raise_first_fault
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.networks.base import Network


def require_fit(env: Env) -> None:
    if env.num_players > 1 and (env.num_players > 2 or not env.zero_sum or env.hidden_information):
        raise UserError(
            f"DQN cannot play {env.name}: it takes the next player's best move to be the mover's "
            "loss; choose a game for one player, or zero-sum for two with perfect information"
        )


def dqn(
    env: Env,
    config: DQNConfig | None = None,
    *,
    network: Network | None = None,
    loss: Loss | None = None,
    optimizer: optax.GradientTransformation | None = None,
) -> DQN:
    """DQN (Mnih et al., 2015) and its successors, for `env`; `config` chooses among them.

    `docs/dqn.md` lists the departures from the papers.

    Args:
        network: a torso, from `[B, frames, ...]` to features `[B, F]`. Any memory, and the head,
            are added to it.
        loss: its metrics must include `value_error`, from which priorities are made.
        optimizer: at its peak rate; `config.optimizer`'s schedule scales its updates.
    """
    require_fit(env)
    config = DQNConfig.for_game(config, env.name)
    _require_consistent(env, config)
    if network is not None:
        check_torso(network, env, config.network)
    torso = network or Network.from_linen(make_frame_torso(env, config.network))
    algorithm = DQN(
        env=env,
        config=config,
        network=QNetwork(torso, env.num_actions, config.network),
        loss=loss or functools.partial(q_loss, huber=config.learn.huber),
        optimizer=make_optimizer(config.optimizer, optimizer),
        own_parts=names_of_own(env, network=network, loss=loss, optimizer=optimizer),
    )
    if loss is not None:
        check_prioritised_loss(algorithm)
    return algorithm


def _require_consistent(env: Env, config: DQNConfig) -> None:
    network, learn, capacity = config.network, config.learn, config.replay.capacity
    lanes, moves = config.self_play.lanes, config.self_play.moves
    least, most = lanes * config.least_slots, capacity // lanes * lanes
    faults = [
        (
            0 < capacity < least,
            "replay.capacity",
            f"{capacity} is too small for an iteration's moves and a run in each of {lanes} lanes; "
            f"make it at least {least}",
        ),
        (
            config.replay.start > most,
            "replay.start",
            f"the replay never holds {config.replay.start}; make it at most {most}",
        ),
        (
            not capacity and 0 < learn.batch * learn.updates < lanes,
            "learn.updates",
            f"with no replay, each lane needs a turn; make it at least {-(-lanes // learn.batch)}",
        ),
        (
            learn.burn_in and not network.memory,
            "learn.burn_in",
            "there is no memory to bring up to date; set network.memory, or make it 0",
        ),
        (
            learn.trace_decay and network.atoms > 1,
            "learn.trace_decay",
            "a lambda return is one number; make it 0, or network.atoms 1",
        ),
        (
            learn.trace_decay and config.sequence == 1,
            "learn.trace_decay",
            "a lambda return needs a run of several moves; raise learn.sequence",
        ),
        (
            learn.target_steps * learn.updates + lanes * moves >= 2**31,
            "learn.target_steps",
            f"times learn.updates, it must stay below {2**31}; lower one of them",
        ),
        (
            env.num_players > 1 and (network.frames > 1 or network.memory),
            "network.memory" if network.memory else "network.frames",
            "an agent sees only its own turns of a match; use one frame and no memory",
        ),
    ]
    raise_first_fault(faults)
