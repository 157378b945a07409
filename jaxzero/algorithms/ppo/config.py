"""PPO's settings."""

import dataclasses
from typing import Annotated, Literal

from jaxzero.algorithms.config import BootstrappingConfig, LanesConfig, OptimizerConfig
from jaxzero.config.base import Bounds, Config, Count, Decay, NonNegative, Positive, Share, Whole
from jaxzero.networks.config import NetworkConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(NetworkConfig):
    """The kind and size of the policy network (the actor) and of the value network (the critic)."""

    frames: Annotated[int, Bounds(1, 64, "a whole number from 1 to 64")] = 1
    """Frame stacking: how many of a player's newest observations the network sees together."""
    memory: Whole = 0
    """Units in a recurrent layer (a GRU), of which each player has their own state; 0 has none."""
    critic: Literal["shared", "separate", "true-state"] = "shared"
    """Whether the values come from a head of the actor, from a second network, or from a second
    network that sees the game's hidden state. That one is used only in training."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicyUpdateConfig(Config):
    """The gradient updates on an iteration's moves."""

    epochs: Count = 4
    """Passes over an iteration's moves."""
    minibatches: Count = 4
    """Gradient updates in each pass."""
    clip: Positive = 0.2
    """How far an action's probability ratio may move from 1 before its gradient stops (epsilon)."""
    trace_decay: Share = 0.95
    """The lambda of generalised advantage estimation (GAE), for each of a player's own moves."""
    reward_scale: Positive = 1.0
    """The factor on rewards. The regularisation's weights are in units of the scaled rewards."""
    normalise_advantages: bool = False
    """Standardise each iteration's advantages. The regularisation is then in their units."""
    value_weight: NonNegative = 0.5
    """The weight of the value loss, relative to the policy loss."""
    average: Decay = 0.0
    """Decay per update of the moving average (EMA) of the weights, which the trained agent uses."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RegularisationConfig(Config):
    """The terms that keep the policy mixed and its steps small. With `kl`, PPO becomes MMD."""

    entropy: NonNegative = 0.01
    """The first weight of the entropy bonus. In MMD it is the pull of a uniform magnet (alpha)."""
    final_entropy: NonNegative = 0.01
    """The last weight of the entropy bonus, to which it moves geometrically over the budget.
    If either weight is 0, it moves linearly."""
    kl: NonNegative = 0.0
    """The weight of the KL divergence from the policy that played (1 / eta in MMD)."""
    magnet: NonNegative = 0.0
    """The weight of the KL divergence from a moving magnet: the policy of `learn.average`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlayConfig(Config):
    """How the trained agent chooses its moves."""

    greedy: bool = False
    """Play the likeliest move. Otherwise sample from the policy, as bluffing needs."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPOConfig(BootstrappingConfig):
    """The settings of PPO. `jaxzero train ppo --help` describes each one."""

    discount: Share = 0.99
    """The discount factor (gamma) for each of a player's own moves."""
    network: ActorCriticConfig = ActorCriticConfig(width=64, blocks=1)
    self_play: LanesConfig = LanesConfig(lanes=64, moves=64)
    learn: PolicyUpdateConfig = PolicyUpdateConfig()
    regularisation: RegularisationConfig = RegularisationConfig()
    play: PlayConfig = PlayConfig()
    optimizer: OptimizerConfig = OptimizerConfig(
        name="adamw", learning_rate=1e-3, weight_decay=0, max_gradient_norm=0.5, decay_start=0
    )
