"""The settings of a tree search."""

import dataclasses
from typing import Annotated, Literal, Self

from jaxzero.config.base import Bounds, Config, Count, NonNegative, Positive, SettingError, Share

MAX_SIMULATIONS = 20_000
Simulations = Annotated[
    int, Bounds(1, MAX_SIMULATIONS, f"a whole number from 1 to {MAX_SIMULATIONS}")
]
Leaves = Annotated[int, Bounds(0, 1024, "a whole number from 0 to 1024")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchConfig(Config):
    """The settings of a Monte Carlo tree search (MCTS).

    Example:
        >>> import jaxzero as jz
        >>> config = jz.SearchConfig(policy="puct", simulations=64)
        >>> config.replace(exploration=2.0).exploration
        2.0
    """

    policy: Literal["gumbel", "puct"] = "gumbel"
    """The search algorithm. Gumbel improves the policy even with few simulations, and PUCT is the
    original AlphaZero's."""
    simulations: Simulations = 16
    """Number of simulations per decision. Each is one move and one network evaluation."""
    prior_temperature: Positive = 1.0
    """Softmax temperature of the network's policy at every node. Above 1, it flattens the prior."""
    loop: Literal["fast", "mctx"] = "fast"
    """The implementation that grows the tree: jaxzero's faster one, or mctx's own. Without proofs,
    both grow the same tree."""
    proofs: Literal["auto", "on", "off"] = "auto"
    """Whether to back up proven wins, draws and losses (MCTS-Solver). With auto, trained agents do,
    unless they keep a value for each player, and self-play does not. Not for MuZero."""
    chance_samples: Count = 64
    """Upper bound on the outcomes sampled for each move, in a game that cannot list its chance
    outcomes. Not for MuZero."""
    afterstates: bool = False
    """Whether the network rates the position between a move and its chance outcome (an afterstate),
    in place of one sampled outcome. It needs a one-player game that lists its outcomes, and whose
    observation shows when chance is due. Not for MuZero."""
    rescale_values: bool = False
    """Whether to rescale each node's Q-values to [0, 1] (min-max normalisation), as mctx does by
    default."""
    considered_actions: Count = 16
    """Upper bound on the actions that Gumbel search samples at the root (m in the paper, and
    max_num_considered_actions in mctx)."""
    value_scale: Positive = 0.2
    """Weight of the Q-values against the prior's logits in Gumbel search (c_scale)."""
    gumbel_scale: NonNegative = 1.0
    """Scale of the Gumbel noise at the root in self-play. A trained agent uses no noise."""
    exploration: Positive = 1.5
    """Exploration constant of PUCT search (c_puct), for Q-values in [-1, 1]."""
    first_play_reduction: NonNegative = 0.0
    """How far below its node's value PUCT search rates an untried action (first-play urgency, or
    FPU, reduction). If values are rescaled, an untried action gets the lowest value instead."""
    dirichlet_fraction: Share = 0.25
    """Weight of the Dirichlet noise in the root's prior, in self-play with PUCT search (epsilon). A
    trained agent uses no noise."""
    dirichlet_alpha: Positive = 1.0
    """Concentration of the Dirichlet noise at the root in PUCT search (alpha)."""
    reuse: bool = False
    """Whether PUCT search starts from the last search's subtree (tree reuse). Inherited visits
    count towards the simulations. Not for MuZero."""
    leaves: Leaves = 0
    """Number of leaves of a tree that PUCT search evaluates in each call of the network, by virtual
    loss. With 0, `play` and `engine` choose it, and other searches take one leaf at a time. A game
    with chance, or with a value for each player, always takes one."""
    sensible_moves: bool = False
    """Whether to try only the game's `sensible_moves`, which in Go leave one's own eyes unfilled.
    Not for MuZero."""
    score_share: Share = 0.0
    """The share of a game's result that follows the margin of victory (score utility), and not
    just who won. It needs a game of owned cells, such as Go or Othello. Not for MuZero."""

    @property
    def outcomes_drawn(self) -> int:
        """The number of outcomes at a sampled chance node. No search could try more."""
        return min(self.chance_samples, self.simulations)

    def without_noise(self, simulations: int | None) -> Self:
        """Returns these settings with no exploration noise, and with `simulations` if given."""
        budget = self.simulations if simulations is None else simulations
        return self.replace(gumbel_scale=0, dirichlet_fraction=0, simulations=budget)

    def for_an_agent(self) -> Self:
        """Returns these settings with automatic proofs turned on, if the loop supports them."""
        return self.replace(proofs="on") if (self.proofs, self.loop) == ("auto", "fast") else self

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.proofs == "on" and self.loop != "fast":
            raise SettingError("proofs", "mctx's own loop does not support them; use loop 'fast'")
        if self.reuse and (self.policy, self.loop) != ("puct", "fast"):
            raise SettingError(
                "reuse", "it needs AlphaZero, with policy 'puct' and loop 'fast'; set those too"
            )
        if self.leaves > 1 and (self.policy, self.loop) != ("puct", "fast"):
            raise SettingError(
                "leaves", "more than 1 needs policy 'puct' and loop 'fast'; set those too"
            )
