"""A learned model's predictions along an episode, beside what happened."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxzero.config.base import Count, checked
from jaxzero.viz.figures import new_figure, plain, tidy

MAX_NAMED_ACTIONS = 16
FEW_MOVES = 60


def plot_model(
    *,
    action: np.ndarray,
    reward: np.ndarray,
    value: np.ndarray,
    policy: np.ndarray,
    predicted_reward: np.ndarray,
    predicted_value: np.ndarray,
    predicted_policy: np.ndarray,
    action_names: Sequence[str],
    count: int | None = None,
) -> Any:
    """A figure of a `ModelView`'s first `count` moves, at its least and greatest depth."""
    action, reward, value, policy = (x[:count] for x in (action, reward, value, policy))
    predicted_reward, predicted_value, predicted_policy = (
        x[:, :count] for x in (predicted_reward, predicted_value, predicted_policy)
    )
    moves = np.arange(1, len(action) + 1)
    depths = {0: "from the observation"}
    if deepest := min(len(predicted_value), len(moves)) - 1:
        depths[deepest] = f"{deepest} {'move' if deepest == 1 else 'moves'} after an observation"
    figure = new_figure(9, 8)
    panels = figure.subplots(
        3 + len(depths), sharex=True, height_ratios=[3, 2] + [2] * (1 + len(depths))
    )
    style = {"marker": "o", "ms": 3} if len(moves) <= FEW_MOVES else {"linewidth": 1}
    numbers = {"Value": (value, predicted_value), "Reward": (reward, predicted_reward)}
    for axes, (title, (true, predicted)) in zip(panels, numbers.items(), strict=False):
        axes.plot(moves, true, color="black", label="what happened", zorder=3, **style)
        for depth, label in depths.items():
            axes.plot(moves, predicted[depth], label=f"predicted {label}", **style)
        axes.set_title(f"{title}, for the mover", loc="left")
        tidy(axes)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    policies = {"The search's policy": policy}
    policies |= {f"Policy predicted {label}": predicted_policy[d] for d, label in depths.items()}
    for axes, (title, rows) in zip(panels[2:], policies.items(), strict=True):
        mesh = axes.pcolormesh(*_edges(rows), rows.T, cmap="Blues", vmin=0, vmax=1)
        if len(moves) <= FEW_MOVES:
            axes.plot(moves, action, ".", color="tab:orange")
            title += " (dots are the moves played)" * (rows is policy)
        if len(action_names) <= MAX_NAMED_ACTIONS:
            axes.set_yticks(range(len(action_names)), map(plain, action_names), fontsize=7)
        axes.set_title(title, loc="left")
    figure.colorbar(mesh, ax=panels[2:], aspect=40, pad=0.01)
    panels[-1].set_xlabel("move")
    panels[-1].xaxis.get_major_locator().set_params(integer=True)
    return figure


def _edges(policies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moves, actions = policies.shape
    return np.arange(moves + 1) + 0.5, np.arange(actions + 1) - 0.5


@dataclasses.dataclass(frozen=True)
class ModelView:
    """An episode of `T` moves. Rewards and values are for each mover, in the game's own units.

    Row `d` of a prediction is made from the observation `d` moves earlier, and the moves since.
    It is NaN where the episode has no such observation.
    """

    action: np.ndarray
    """`[T]`."""
    reward: np.ndarray
    """`[T]`: what each move paid."""
    value: np.ndarray
    """`[T]`: the discounted return. After a limit, the network's value stands for the rest."""
    policy: np.ndarray
    """`[T, A]`: the search's."""
    predicted_reward: np.ndarray
    """`[depth + 1, T]`."""
    predicted_value: np.ndarray
    """`[depth + 1, T]`."""
    predicted_policy: np.ndarray
    """`[depth + 1, T, A]`, with no mask for illegal moves."""
    action_names: tuple[str, ...]

    def plot(self, file: str | Path | None = None, moves: int | None = None) -> Any:
        """A matplotlib figure, of only the first `moves` if given, and saved to any `file`."""
        figure = plot_model(**dataclasses.asdict(self), count=checked("moves", moves, Count | None))
        if file is not None:
            figure.savefig(file)
        return figure
