"""Playing in a notebook."""

from pathlib import Path
from typing import Any

from jaxzero.envs.base import Env
from jaxzero.errors import import_extra
from jaxzero.playing.human_game import HumanGame, Seat, Strength
from jaxzero.runs.player import Player


def play(
    agent: str | Path | Player,
    *,
    env: str | Env | None = None,
    seat: Seat = "first",
    strength: Strength = "hard",
    simulations: int | None = None,
    seed: int | None = None,
) -> Any:
    """A board to click in Jupyter, on which you play `agent`. It needs the `notebooks` extra.

    Args:
        agent: a run, or a name as `make_agent` takes them.
        seat: yours.
        strength: at `medium` and `easy`, some of the agent's moves are random.
        seed: for cards, dice and those moves; by default a new one.

    Returns:
        A widget, whose `move(name)`, `undo()`, `hint()` and `restart()` do what clicks do.
    """
    import_extra("anywidget", "notebooks")
    from jaxzero.playing.widget import Board

    options: Any = {"seat": seat, "strength": strength, "simulations": simulations, "seed": seed}
    return Board(HumanGame.against(agent, env=env, **options))
