"""Playing in a terminal, or through a pipe."""

import rich.console

from jaxzero.playing.human_game import HumanGame
from jaxzero.viz.scene import MARKS, SEATS, as_text

COMMANDS = ("hint", "undo", "quit")


def play_in_terminal(sitting: HumanGame, games: int) -> None:
    """Until `games` games have ended, with the seats swapped after each, or the person leaves."""
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    total = 0.0
    for number in range(1, games + 1):
        if number > 1:
            sitting.seat = 1 - sitting.seat
            sitting.restart()
        if not _play_one(sitting, console):
            return
        total += sitting.game.returns[sitting.seat]
        if games > 1:
            console.print(f"After {number} of {games} games, your total is {total:+g}.\n")


def _play_one(sitting: HumanGame, console: rich.console.Console) -> bool:
    """Whether it was played to its end."""
    env, seat = sitting.game.env, SEATS[sitting.seat]
    mark = f", as {MARKS[seat]}" * sitting.has_stones
    console.print(f"{env.name}: you move {seat}{mark}.", style="bold")
    console.print("Type a move, or hint, undo or quit.", style="dim")
    while True:
        board = as_text(env.scene(sitting.game.state, sitting.seat))
        for part in "", *filter(None, [sitting.news, board, sitting.verdict]):
            console.print(part)
        if sitting.game.finished:
            return True
        if not _take_turn(sitting, console):
            return False


def _command(typed: str, sitting: HumanGame) -> str | None:
    """A first letter will do, unless it could be a mistyped move."""
    word, env = typed.strip().casefold(), sitting.game.env
    moves = {name.casefold() for name in (*env.action_names, *env.move_names(sitting.game.state))}
    return next((each for each in COMMANDS if word in {each} | ({each[0]} - moves)), None)


def _take_turn(sitting: HumanGame, console: rich.console.Console) -> bool:
    """Asks until the position has changed, or the person leaves."""
    while True:
        try:
            typed = input(f"Your move ({' '.join(sitting.moves)}): ")
        except EOFError:
            console.print()
            return False
        if (action := sitting.understood(typed)) is not None:
            sitting.move(action)
            return True
        match _command(typed, sitting):
            case "quit":
                return False
            case "hint":
                console.print(sitting.hint)
            case "undo":
                if sitting.undo():
                    return True
                console.print("There is no move to undo.")
            case _:
                console.print(
                    f"{typed[:20]!r} is not a legal move; try again, or hint, undo or quit."
                )
