"""Algorithms by name."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from jaxzero.agents.base import Agent
from jaxzero.algorithms.alphazero import build as alphazero_build
from jaxzero.algorithms.alphazero import sizing as alphazero_sizing
from jaxzero.algorithms.alphazero.config import AlphaZeroConfig
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.deep_cfr import build as deep_cfr_build
from jaxzero.algorithms.deep_cfr import sizing as deep_cfr_sizing
from jaxzero.algorithms.deep_cfr.config import DeepCFRConfig
from jaxzero.algorithms.dqn import build as dqn_build
from jaxzero.algorithms.dqn import sizing as dqn_sizing
from jaxzero.algorithms.dqn.config import DQNConfig
from jaxzero.algorithms.muzero import build as muzero_build
from jaxzero.algorithms.muzero import sizing as muzero_sizing
from jaxzero.algorithms.muzero.config import MuZeroConfig
from jaxzero.algorithms.ppo import build as ppo_build
from jaxzero.algorithms.ppo import sizing as ppo_sizing
from jaxzero.algorithms.ppo.config import PPOConfig
from jaxzero.envs.base import Env


class Family(NamedTuple):
    """What the command line needs to know about an algorithm, before it has built one."""

    config_type: type[RunConfig]
    build: Callable[..., Algorithm]
    """Makes the algorithm from a game and a config of that type."""
    sized_for: Callable[[Env], RunConfig] = lambda env: RunConfig(env=env.name)
    """Returns untuned settings that suit a game's size. Only a sized preset asks for them."""
    for_accelerators: Callable[..., RunConfig] = lambda env, config, devices: config
    """Scales a config that suits a CPU to fill a number of accelerators."""
    require_fit: Callable[[Env], None] = lambda env: None
    """Raises `UserError` for a game on which the algorithm would cheat or be wrong."""
    adapted: Callable[..., RunConfig] = lambda preset, asked: preset
    """Drops from a preset's config what ill suits `asked`, which has the user's settings too."""


ALGORITHMS = {
    "alphazero": Family(
        AlphaZeroConfig,
        alphazero_build.alphazero,
        alphazero_sizing.sized_for,
        alphazero_sizing.for_accelerators,
        alphazero_build.require_fit,
        alphazero_sizing.adapted,
    ),
    "muzero": Family(
        MuZeroConfig,
        muzero_build.muzero,
        muzero_sizing.sized_for,
        muzero_sizing.for_accelerators,
        muzero_build.require_fit,
        muzero_sizing.adapted,
    ),
    "dqn": Family(
        DQNConfig,
        dqn_build.dqn,
        dqn_sizing.sized_for,
        dqn_sizing.for_accelerators,
        dqn_build.require_fit,
    ),
    "deep-cfr": Family(
        DeepCFRConfig,
        deep_cfr_build.deep_cfr,
        deep_cfr_sizing.sized_for,
        deep_cfr_sizing.for_accelerators,
        deep_cfr_build.require_fit,
    ),
    "ppo": Family(PPOConfig, ppo_build.ppo, ppo_sizing.sized_for, ppo_sizing.for_accelerators),
}


def best_response_family(opponent: Agent) -> Family:
    """Returns the algorithm that learns a best response to `opponent`, with PPO's settings."""
    build = functools.partial(ppo_build.best_response, opponent=opponent)
    return ALGORITHMS["ppo"]._replace(build=build, sized_for=ppo_sizing.for_a_best_response)
