"""A learned model's predictions along an episode, compared with what really happened."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxzero.config.base import Count, checked
from jaxzero.viz.figures import new_figure, plain, tidy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_NAMED_ACTIONS = 16
"""The most actions whose names fit on a policy's axis."""
FEW_MOVES = 60
"""The most moves for which each one is marked with a dot."""


@dataclasses.dataclass(frozen=True)
class ModelView:
    """What a learned model predicted during an episode of `T` moves, and what really happened.

    Rewards and values are for the player who makes each move, in the game's own units. Row `d` of a
    prediction comes from unrolling the model for `d` steps, from the observation `d` moves earlier
    and with the actions played since. It is NaN where the episode has no such observation.
    """

    action: np.ndarray
    """`[T]`: the action that was played at each move."""
    reward: np.ndarray
    """`[T]`: the reward that each move earned."""
    value: np.ndarray
    """`[T]`: the discounted return. A truncated episode bootstraps from the network's value."""
    policy: np.ndarray
    """`[T, A]`: the policy that the search found."""
    predicted_reward: np.ndarray
    """`[depth + 1, T]`: the model's predictions of the reward."""
    predicted_value: np.ndarray
    """`[depth + 1, T]`: the model's predictions of the value."""
    predicted_policy: np.ndarray
    """`[depth + 1, T, A]`: the model's predictions of the policy, with no action masked."""
    action_names: tuple[str, ...]
    """The name of each of the `A` actions."""

    def plot(self, file: str | Path | None = None, moves: int | None = None) -> "Figure":
        """Plots the true values, rewards and policies against the model's predictions.

        It shows the predictions at depth 0 and at the greatest depth.

        Args:
            file: A path at which to save the figure, if it is to be saved.
            moves: The number of moves to show from the start. By default, all are shown.

        Returns:
            The matplotlib figure.
        """
        figure = _plot_predictions(self, checked("moves", moves, Count | None))
        if file is not None:
            figure.savefig(file)
        return figure


def _plot_predictions(view: ModelView, count: int | None) -> "Figure":
    action = view.action[:count]
    moves = np.arange(1, len(action) + 1)
    depths = {0: "from the observation"}
    if deepest := min(len(view.predicted_value), len(moves)) - 1:
        depths[deepest] = f"{deepest} {'move' if deepest == 1 else 'moves'} after an observation"
    figure = new_figure(9, 8)
    panels = figure.subplots(
        3 + len(depths), sharex=True, height_ratios=[3, 2] + [2] * (1 + len(depths))
    )

    style = {"marker": "o", "ms": 3} if len(moves) <= FEW_MOVES else {"linewidth": 1}
    curves = {
        "Value": (view.value, view.predicted_value),
        "Reward": (view.reward, view.predicted_reward),
    }
    for axes, (title, (true, predicted)) in zip(panels, curves.items(), strict=False):
        axes.plot(moves, true[:count], color="black", label="what happened", zorder=3, **style)
        for depth, label in depths.items():
            axes.plot(moves, predicted[depth, :count], label=f"predicted {label}", **style)
        axes.set_title(f"{title}, for the mover", loc="left")
        tidy(axes)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)

    searched = view.policy[:count]
    policies = {"The search's policy": searched}
    for depth, label in depths.items():
        policies[f"Policy predicted {label}"] = view.predicted_policy[depth, :count]
    move_edges, action_edges = np.arange(len(moves) + 1), np.arange(searched.shape[1] + 1)
    names = view.action_names
    for axes, (title, policy) in zip(panels[2:], policies.items(), strict=True):
        mesh = axes.pcolormesh(
            move_edges + 0.5, action_edges - 0.5, policy.T, cmap="Blues", vmin=0, vmax=1
        )
        if len(moves) <= FEW_MOVES:
            axes.plot(moves, action, ".", color="tab:orange")
            if policy is searched:
                title += " (dots are the moves played)"
        if len(names) <= MAX_NAMED_ACTIONS:
            axes.set_yticks(range(len(names)), map(plain, names), fontsize=7)
        axes.set_title(title, loc="left")
    figure.colorbar(mesh, ax=panels[2:], aspect=40, pad=0.01)
    panels[-1].set_xlabel("move")
    panels[-1].xaxis.get_major_locator().set_params(integer=True)
    return figure
