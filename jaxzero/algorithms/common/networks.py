"""The built-in torsos and heads, by the names that a config gives them."""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax

from jaxzero._utils.aliases import Observation, Params
from jaxzero._utils.trees import describe_arrays
from jaxzero.config.base import SettingError, checked
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.planning import value_shape
from jaxzero.games import networks as game_networks
from jaxzero.networks.base import Network
from jaxzero.networks.boards import board_shape
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.grid import GridTorso, GridWithHeads
from jaxzero.networks.heads import HeadName, TorsoWithHeads, value_outputs
from jaxzero.networks.lines import Lines
from jaxzero.networks.screens import SMALLEST_SCREEN, Nature
from jaxzero.networks.torsos import NamedTorso, ResidualMLP, ResNet

TORSOS = game_networks.TORSOS | {
    "mlp": NamedTorso(lambda config: ResidualMLP(config.width, config.blocks)),
    "lines": NamedTorso(
        lambda config: Lines(config.width, config.blocks, config.column_channels),
        needs="bool[rows, columns, 2]",
        fits=lambda spec: spec.shape[2:] == (2,) and spec.dtype == bool,
    ),
    "resnet": NamedTorso(
        lambda config: ResNet(config.width, config.blocks),
        needs="[rows, columns, planes]",
        fits=lambda spec: spec.ndim == 3,
    ),
    "nature": NamedTorso(
        lambda config: Nature(config.width, config.blocks, config.planes_first),
        needs=f"with at least {SMALLEST_SCREEN} rows and columns, where planes_first says",
    ),
    "grid": NamedTorso(GridTorso, needs="with a board, [rows, columns] or [rows, columns, planes]"),
}


def make_network(
    env: Env,
    config: NetworkConfig,
    heads: Sequence[HeadName] = ("policy", "value"),
    *,
    fallback: str | None = None,
) -> Network:
    """Makes a built-in network for a game: a torso, and heads on top of it.

    Args:
        env: The game.
        config: The torso's name and size.
        heads: The outputs, in order. `"policy"` is logits `[B, A]`, `"value"` is `[B]`, and `"q"`
            is action values `[B, A]`. Values run from -1 to 1, in units of the game's `max_return`.
            With more than two players, or two whose rewards do not cancel, `"value"` is `[B, P]`:
            the current player's, and then the following seats'. `"unbounded_value"` `[B]` is the
            current player's with no limits, and `"features"` `[B, F]` is what the heads read.
            A grid torso with `ownership` set also offers `"ownership"`, `[B, rows, columns]`, which
            is +1 where the current player will own a cell.
        fallback: The name of the torso to use if the config's does not suit the game.

    Returns:
        The network, whose `apply(params, observations)` gives a tuple with an array per head.

    Raises:
        UserError: If the torso does not suit the game's observations.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> env = jz.make_env("connect-four")
        >>> network = jz.make_network(env, jz.NetworkConfig(width=16), heads=["policy", "q"])
        >>> observations = jz.blank_observations(env, 5)
        >>> params = jax.eval_shape(network.init, jax.random.key(0), observations)
        >>> [output.shape for output in jax.eval_shape(network.apply, params, observations)]
        [(5, 7), (5, 7)]
    """
    names = checked("heads", heads, tuple[HeadName, ...])
    if fallback is not None and not _suits(env, config):
        config = config.replace(torso=fallback)
    if "ownership" in names and not config.predicts_ownership:
        raise SettingError("heads", "'ownership' needs the grid torso, with ownership set")
    if config.torso not in TORSOS:
        return _network_made_for(env, config, names)
    torso, values = make_torso(env, config), math.prod(value_shape(env))
    if config.torso == "grid":
        return Network.from_linen(GridWithHeads(config, env.num_actions, names, values))
    return Network.from_linen(TorsoWithHeads(torso, env.num_actions, config.dtype, names, values))


def _network_made_for(env: Env, config: NetworkConfig, names: Sequence[HeadName]) -> Network:
    """Returns a game's own network, which has its heads built in."""
    made = game_networks.require_network_for(env, config.torso, "network")
    if "q" in names:
        raise SettingError("heads", f"{config.torso!r} has no head 'q'; use 'mlp'")
    whole = Network.from_linen(made.make(config.width, config.blocks + 1, True))

    def apply(params: Params, observations: Observation) -> tuple[jax.Array, ...]:
        logits, value, features = whole.apply(params, observations)
        outputs = {"policy": logits, "features": features} | value_outputs(value[:, None])
        return tuple(outputs[name] for name in names)

    return whole._replace(apply=apply)


def make_torso(env: Env, config: NetworkConfig) -> nn.Module:
    """Makes a built-in torso for a game, on which to put your own heads.

    Args:
        env: The game.
        config: The torso's name and size.

    Returns:
        A Linen module, which computes in the dtype of its input. It maps observations `[B, ...]`,
        as floats, to a pair: `whole` is features `[B, F]`, and `parts` is `None` or features
        `[B, N, K]` for the board's columns or cells.

    Raises:
        UserError: If the torso does not suit the game's observations.
    """
    if (torso := TORSOS.get(config.torso)) is None:
        raise SettingError("network.torso", f"{config.torso!r} takes no other heads; use 'mlp'")
    if not _suits(env, config):
        raise SettingError(
            "network.torso",
            f"{config.torso!r} needs observations {torso.needs}, "
            f"and {env.name} has {describe_arrays(observation_spec(env))}; use 'mlp'",
        )
    return torso.make(config)


def _suits(env: Env, config: NetworkConfig) -> bool:
    if config.torso not in TORSOS:
        return game_networks.network_made_for(env) is not None
    spec, fits = observation_spec(env), TORSOS[config.torso].fits
    if config.torso == "grid":
        return board_shape(spec, config.planes_first) is not None
    if config.torso == "nature":
        sides = getattr(spec, "shape", ())[config.planes_first :][:2]
        return len(sides) == 2 and min(sides) >= SMALLEST_SCREEN
    return fits is None or (isinstance(spec, jax.ShapeDtypeStruct) and fits(spec))
