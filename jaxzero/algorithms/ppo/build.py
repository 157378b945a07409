"""Assembles PPO from a config and any parts of the user's own, which are checked first."""

import functools

import jax
import jax.numpy as jnp
import optax

from jaxzero._utils.trees import describe_arrays
from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import names_of_own
from jaxzero.algorithms.common import make_network
from jaxzero.algorithms.common.optimizer import require_optimizer
from jaxzero.algorithms.ppo.algorithm import PPO
from jaxzero.algorithms.ppo.best_response import BestResponse
from jaxzero.algorithms.ppo.config import PPOConfig
from jaxzero.algorithms.ppo.networks import ActorCritic, Tower
from jaxzero.config.base import SettingError
from jaxzero.envs.base import Env, observation_spec, state_spec
from jaxzero.envs.batched import BatchedEnv
from jaxzero.errors import UserError
from jaxzero.games.registry import env_of
from jaxzero.networks.base import Network, output_shapes, require_network
from jaxzero.networks.heads import HeadName

HEADS: tuple[HeadName, ...] = ("policy", "unbounded_value", "features")


def ppo(
    env: str | Env,
    config: PPOConfig | None = None,
    *,
    network: Network | None = None,
    critic: Network | None = None,
    optimizer: optax.GradientTransformation | None = None,
) -> PPO:
    """Makes PPO (Schulman et al., 2017) for a game. Any part left out is built from `config`.

    With `regularisation.kl` and a strong entropy bonus, it is magnetic mirror descent (Sokota et
    al., 2023). `docs/ppo.md` describes both.

    Args:
        env: Any game or emulator, for any number of players, with or without hidden information.
        config: The settings; by default, those of `PPOConfig()`.
        network: The actor, from observations to logits `[B, A]` and a value `[B]`. Stacked frames
            are `[B, frames, ...]`. With `network.memory`, it must also give features `[B, F]`.
        critic: A network like that, whose logits are not used, unless `network.critic` is `shared`.
            If that is `true-state`, it is given `Env.observe_all`.
        optimizer: An optax optimiser at its peak rate, whose updates the config's schedule scales.

    Returns:
        The algorithm, to pass to `train` or to step yourself.

    Example:
        >>> import jaxzero as jz
        >>> config = jz.PPOConfig().replace(regularisation={"entropy": 0.2, "kl": 0.05})
        >>> list(jz.ppo(jz.make_env("kuhn(players=3)"), config).phases)
        ['play_and_learn']
    """
    env = env_of(env)
    config = PPOConfig.for_game(config, env.name)
    _require_consistent(config, has_own_network=network is not None)
    require_optimizer(optimizer)
    kind, memory = config.network.critic, config.network.memory
    towers = {"actor": Tower(network or _actor(env, config), memory=memory)}
    if kind == "separate":
        towers["critic"] = towers["actor"]._replace(base=critic or towers["actor"].base)
    elif kind == "true-state":
        towers["critic"] = Tower(critic or _state_critic(env, config), reads="state")
    elif critic is not None:
        raise SettingError("network.critic", "your own critic would go unused; make it 'separate'")
    networks = ActorCritic(env, towers, config.network.frames)
    for name, tower, own in ("network", "actor", network), ("critic", "critic", critic):
        if own is not None:
            require_network(own, name)
            _check_tower(networks, towers[tower], name)
    own_parts = names_of_own(env, network=network, critic=critic, optimizer=optimizer)
    return PPO(env, config, networks, optimizer, own_parts)


def best_response(env: Env, config: PPOConfig, *, opponent: Agent) -> BestResponse:
    """Makes the algorithm that learns to play against a traceable `opponent`, from every seat."""
    if config.self_play.lanes < env.num_players:
        fix = f"make it at least {env.num_players}"
        raise SettingError("self_play.lanes", f"each seat needs a lane; {fix}")
    usual = ppo(env, config)
    return BestResponse(env, usual.config, usual.networks, None, usual.own_parts, opponent)


def _actor(env: Env, config: PPOConfig) -> Network:
    """Returns the built-in network, which reads any stacked frames as further planes."""
    network = make_network(env, config.network, HEADS)
    if config.network.frames == 1:
        return network
    as_planes = functools.partial(jax.tree.map, lambda x: jnp.moveaxis(x, 1, -1))
    return network._replace(
        init=lambda key, stack: network.init(key, as_planes(stack)),
        apply=lambda params, stack: network.apply(params, as_planes(stack)),
    )


def _state_critic(env: Env, config: PPOConfig) -> Network:
    """Returns a network like the actor if the state has an observation's form, and else an MLP."""
    seen = jax.eval_shape(env.observe_all, state_spec(env))
    is_alike = describe_arrays(seen) == describe_arrays(observation_spec(env))
    return make_network(
        env, config.network if is_alike else config.network.replace(torso="mlp"), HEADS
    )


def _require_consistent(config: PPOConfig, *, has_own_network: bool) -> None:
    network = config.network
    if network.frames > 1 and network.torso not in ("mlp", "nature") and not has_own_network:
        fix = "use 'mlp' or 'nature', or give it a memory"
        raise SettingError("network.frames", f"{network.torso!r} reads a single frame; {fix}")
    if config.regularisation.magnet and not config.learn.average:
        fault = "the magnet is the average of the weights; set learn.average, as to 0.999"
        raise SettingError("regularisation.magnet", fault)


def _check_tower(networks: ActorCritic, tower: Tower, name: str) -> None:
    """Raises `UserError` unless a user's own network gives the outputs that `tower` needs."""
    games = BatchedEnv(networks.env)

    def run_network(key: jax.Array) -> object:
        inputs = networks.inputs(networks.blank(3), games.observe(games.init(key, 3)))[tower.reads]
        return tower.base.apply(tower.base.init(key, inputs), inputs)

    found = output_shapes(run_network)
    shapes = [getattr(x, "shape", None) for x in (found if isinstance(found, tuple) else [found])]
    has_features = len(shapes) > 2 and len(shapes[2] or ()) == 2
    if shapes[:2] != (wanted := [(3, games.env.num_actions), (3,)]) or (
        tower.memory and not has_features
    ):
        more = ", and then features [3, F] for the memory" if tower.memory else ""
        raise UserError(
            f"for 3 positions the {name} gives shapes {shapes}; return a tuple of logits and "
            f"values, {wanted}{more}"
        )
