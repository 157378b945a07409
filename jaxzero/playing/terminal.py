"""Plays a game against a person who types moves in a terminal, or sends them through a pipe."""

import rich.console

from jaxzero.playing.human_game import HumanGame
from jaxzero.viz.scene import MARKS, SEATS, as_text

COMMANDS = ("hint", "undo", "quit")


def play_in_terminal(session: HumanGame, games: int) -> None:
    """Plays `games` games, swapping the seats after each, or stops sooner if the person quits."""
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    total = 0.0
    for number in range(1, games + 1):
        if number > 1:
            session.seat = 1 - session.seat
            session.restart()
        if not _play_one_game(session, console):
            return
        total += session.game.returns[session.seat]
        if games > 1:
            console.print(f"After {number} of {games} games, your total is {total:+g}.\n")


def _play_one_game(session: HumanGame, console: rich.console.Console) -> bool:
    """Plays one game, and returns whether it reached its end."""
    env, seat = session.game.env, SEATS[session.seat]
    mark = f", as {MARKS[seat]}" if session.has_stones else ""
    console.print(f"{env.name}: you move {seat}{mark}.", style="bold")
    console.print("Type a move, or hint, undo or quit.", style="dim")
    while True:
        board = as_text(env.scene(session.game.state, session.seat))
        console.print()
        for part in (session.news, board, session.verdict):
            if part:
                console.print(part)
        if session.game.finished:
            return True
        if not _take_turn(session, console):
            return False


def _parse_command(typed: str, session: HumanGame) -> str | None:
    """Returns the command typed, if any. Its first letter is enough, unless that names a move."""
    word, env = typed.strip().casefold(), session.game.env
    moves = {name.casefold() for name in (*env.action_names, *env.move_names(session.game.state))}
    for command in COMMANDS:
        if word == command or (word == command[0] and word not in moves):
            return command
    return None


def _take_turn(session: HumanGame, console: rich.console.Console) -> bool:
    """Prompts until the position changes and returns `True`, or `False` if the person quits."""
    while True:
        try:
            typed = input(f"Your move ({' '.join(session.moves)}): ")
        except EOFError:
            console.print()
            return False
        if (action := session.understood(typed)) is not None:
            session.move(action)
            return True
        match _parse_command(typed, session):
            case "quit":
                return False
            case "hint":
                console.print(session.hint)
            case "undo":
                if session.undo():
                    return True
                console.print("There is no move to undo.")
            case _:
                console.print(
                    f"{typed[:20]!r} is not a legal move; try again, or hint, undo or quit."
                )
