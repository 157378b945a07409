"""Plays a game against a person who types moves in a terminal, or sends them through a pipe."""

import rich.console

from jaxzero.playing.human_game import HumanGame
from jaxzero.viz.scene import MARKS, STONE_MARKS, as_text, seat_name

COMMANDS = ("hint", "undo", "quit")
MAX_LISTED_MOVES = 32
"""The most legal moves that the prompt lists in full."""


def play_in_terminal(human: HumanGame, games: int) -> None:
    """Plays `games` games, with the next seat in each, or stops sooner if the person quits."""
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    total = 0.0
    for number in range(1, games + 1):
        if number > 1:
            human.seat = (human.seat + 1) % human.game.env.num_players
            human.restart()
        if not _play_one_game(human, console):
            return
        total += human.game.returns[human.seat]
        if games > 1:
            console.print(f"After {number} of {games} games, your total is {total:+g}.\n")


def _play_one_game(human: HumanGame, console: rich.console.Console) -> bool:
    """Plays one game, and returns whether it reached its end."""
    env, seat = human.game.env, seat_name(human.seat)
    in_colour = console.color_system is not None and not console.no_color
    symbols = in_colour and not console.options.ascii_only
    console.print(f"{env.name}: you move {seat}{_own_stones(human, symbols)}.", style="bold")
    console.print("Type a move, or hint, undo or quit.", style="dim")
    while True:
        board = as_text(env.scene(human.game.state, human.seat), symbols=symbols)
        console.print()
        for part in (human.news, board, human.verdict):
            if part:
                console.print(part)
        if human.game.finished:
            return True
        if not _take_turn(human, console):
            return False


def _own_stones(human: HumanGame, symbols: bool) -> str:
    """Returns the words that tell the person which stones or pieces are theirs, if any."""
    if (colour := human.colour) is None:
        return ""
    if colour in MARKS:
        return f", as {MARKS[colour]}"
    scene = human.game.env.scene(human.game.state, human.seat)
    has_pieces = any(cell.glyph for grid in scene for row in grid.rows for cell in row)
    if symbols or has_pieces or colour not in STONE_MARKS:
        return f", as {colour}"
    return f", as {colour} ({STONE_MARKS[colour]})"


def _listed_moves(human: HumanGame) -> str:
    names = list(human.moves)
    return " ".join(names if len(names) <= MAX_LISTED_MOVES else [*names[:3], "...", *names[-2:]])


def _parse_command(typed: str, human: HumanGame) -> str | None:
    """Returns the command typed, if any. Its first letter is enough, unless that names a move."""
    word, env = typed.strip().casefold(), human.game.env
    moves = {name.casefold() for name in (*env.action_names, *env.move_names(human.game.state))}
    for command in COMMANDS:
        if word == command or (word == command[0] and word not in moves):
            return command
    return None


def _take_turn(human: HumanGame, console: rich.console.Console) -> bool:
    """Prompts until the position changes and returns `True`, or `False` if the person quits."""
    while True:
        try:
            typed = input(f"Your move ({_listed_moves(human)}): ")
        except EOFError:
            console.print()
            return False
        if (action := human.understood(typed)) is not None:
            human.move(action)
            return True
        match _parse_command(typed, human):
            case "quit":
                return False
            case "hint":
                console.print(human.hint)
            case "undo":
                if human.undo():
                    return True
                console.print("There is no move to undo.")
            case _:
                console.print(f"{human.refusal(typed)}; try again, or hint, undo or quit.")
