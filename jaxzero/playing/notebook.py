"""Playing against an agent in a Jupyter notebook."""

from pathlib import Path
from typing import TYPE_CHECKING

from jaxzero.envs.base import Env
from jaxzero.errors import import_extra
from jaxzero.playing.human_game import HumanGame, Seat, Strength
from jaxzero.runs.player import Player
from jaxzero.runs.user_algorithms import GivenAlgorithms

if TYPE_CHECKING:
    from jaxzero.playing.widget import Board


def play(
    agent: str | Path | Player,
    *,
    env: str | Env | None = None,
    seat: Seat = "first",
    strength: Strength = "hard",
    simulations: int | None = None,
    seed: int | None = None,
    algorithm: GivenAlgorithms | None = None,
) -> "Board":
    """Returns a clickable board for Jupyter, on which you play against `agent`.

    It needs jaxzero's `notebooks` extra.

    Args:
        agent: A `Run` or `Player`, or a name as `make_agent` takes them.
        env: The game. It is needed if it is your own, or if the agent is a bot.
        seat: Whether you move `"first"`, `"second"` or later, up to `"sixth"`.
        strength: At `"hard"` the agent plays its best. At `"medium"` 15% of its moves are random,
            and at `"easy"` 40% are.
        simulations: The search budget of a trained agent. By default it is the one in its config,
            and with 0 the raw network plays.
        seed: The seed of the cards, the dice and the random moves. By default it is a new one.
        algorithm: Your own algorithm as `load` takes it, if `agent` names a run that needs it.

    Returns:
        A widget, whose `move(name)`, `undo()`, `hint()` and `restart()` do what clicks do.

    Raises:
        UserError: If the game has one player or no such seat, or the extra is not installed.
    """
    import_extra("anywidget", "notebooks")
    from jaxzero.playing.widget import Board

    game = HumanGame.against(
        agent,
        env=env,
        seat=seat,
        strength=strength,
        simulations=simulations,
        seed=seed,
        algorithm=algorithm,
    )
    return Board(game)
