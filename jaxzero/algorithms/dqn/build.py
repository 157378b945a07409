"""Assembles DQN from a config and any parts of the user's own, which are checked first."""

import functools

import optax

from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.common import Loss, require_capacity
from jaxzero.algorithms.common.frames import require_one_player
from jaxzero.algorithms.dqn.algorithm import DQN
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.dqn.networks import QNetwork, check_torso
from jaxzero.algorithms.dqn.targets import q_loss
from jaxzero.algorithms.dqn.torsos import make_frame_torso
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import env_of
from jaxzero.networks.base import Network


def require_fit(env: Env) -> None:
    """Refuses a game that DQN cannot play."""
    if env.num_players > 1 and (env.num_players > 2 or not env.zero_sum or env.hidden_information):
        raise UserError(
            f"DQN cannot play {env.name}: it takes the next player's best move to be the mover's "
            "loss; choose a game for one player, or zero-sum for two with perfect information"
        )


def dqn(
    env: str | Env,
    config: DQNConfig | None = None,
    *,
    network: Network | None = None,
    loss: Loss[QNetwork] | None = None,
    optimizer: optax.GradientTransformation | None = None,
) -> DQN:
    """Makes DQN (Mnih et al., 2015) or one of its successors for a game, as `config` chooses.

    `docs/dqn.md` lists the departures from the papers.

    Args:
        env: A game for one player, an emulator, or zero-sum for two with perfect information.
        config: The settings; by default, those of `DQNConfig()`.
        network: A torso, from stacked frames `[B, frames, ...]` to features `[B, F]`. Any
            recurrent layer, and the head, are added to it.
        loss: A function like `q_loss`. Its metric `value_error` gives the priorities.
        optimizer: An optax optimiser at its peak rate, whose updates the config's schedule scales.

    Returns:
        The algorithm, to pass to `train` or to step yourself.
    """
    require_fit(env := env_of(env))
    config = DQNConfig.for_game(config, env.name)
    _require_consistent(env, config)
    own_parts = names_of_own(env, network=network, loss=loss, optimizer=optimizer)
    if network is not None:
        check_torso(network, env, config.network)
    torso = network or Network.from_linen(make_frame_torso(env, config.network))
    q_network = QNetwork(torso, env.num_actions, config.network)
    loss = loss or functools.partial(q_loss, huber=config.learn.huber)
    return DQN(env, config, q_network, loss, optimizer, own_parts)


def _require_consistent(env: Env, config: DQNConfig) -> None:
    network, learn, capacity = config.network, config.learn, config.replay.capacity
    lanes, moves = config.self_play.lanes, config.self_play.moves
    if capacity:
        require_capacity(capacity, lanes, config.least_slots, "an iteration and a sequence")
    if config.replay.start > (most := capacity // lanes * lanes):
        fault = f"the replay never holds {config.replay.start}; make it at most {most}"
        raise SettingError("replay.start", fault)
    if not capacity and 0 < learn.batch * learn.updates < lanes:
        fix = f"make it at least {-(-lanes // learn.batch)}"
        raise SettingError("learn.updates", f"with no replay, each lane needs a turn; {fix}")
    if learn.burn_in and not network.memory:
        fault = "there is no memory to bring up to date; set network.memory, or make it 0"
        raise SettingError("learn.burn_in", fault)
    if learn.trace_decay and network.atoms > 1:
        fault = "a lambda return is one number; make it 0, or network.atoms 1"
        raise SettingError("learn.trace_decay", fault)
    if learn.trace_decay and config.sequence == 1:
        fault = "a lambda return needs a sequence of several moves; raise learn.sequence"
        raise SettingError("learn.trace_decay", fault)
    if learn.target_steps * learn.updates + lanes * moves >= 2**31:
        fault = f"times learn.updates, it must stay below {2**31}; lower one of them"
        raise SettingError("learn.target_steps", fault)
    if network.frames > 1 or network.memory:
        require_one_player(env, "network.memory" if network.memory else "network.frames")
